/* A seat names one data folder, at one path on one host, behind one replica URL. Two processes that
 * have the same seat cannot both be alive, because the second would not get the folder's lock. */
#pragma once

#include "common/base/error.h"

/* The folder's seat, for the caller to free(). A folder that was moved or copied gets a new one.
 * The caller must hold the folder's lock. `url` may be NULL. */
char *seat_find(const char *folder, const char *url, struct error *error);

/* This machine's name, for the caller to free(). */
char *seat_host_name(void);
