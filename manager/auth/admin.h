/* The administrator's credential. */
#pragma once

#include "manager/store/store.h"

#define ADMIN_KUBECONFIG "admin.kubeconfig"
#define ADMIN_USER "admin"

/* Writes DATA_FOLDER/admin.kubeconfig for the server at `url`, embedding `authority` (PEM) unless
 * that is NULL. The token in an existing file is kept if it is valid. Otherwise a new one replaces
 * the old, and is committed before the file appears. */
int admin_write_kubeconfig(struct store *store, const char *data_folder, const char *url,
                           const char *authority, struct error *error);
