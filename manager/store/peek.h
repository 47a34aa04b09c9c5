/* A look into a data folder that changes nothing, and takes no lock. */
#pragma once

#include "common/base/error.h"

/* As store_get_setting(), for a database of any format. ERROR_NOT_FOUND if there is no database. */
int store_peek_setting(const char *folder, const char *name, char **value, struct error *error);
