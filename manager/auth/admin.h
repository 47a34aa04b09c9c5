/* The administrator's credential. */
#pragma once

#include "manager/store/store.h"

#define ADMIN_KUBECONFIG "admin.kubeconfig"
#define OFFLINE_KUBECONFIG "offline.kubeconfig"
#define ADMIN_USER "admin"

/* Writes DATA_FOLDER/admin.kubeconfig for the server at `url`, embedding `authority` (PEM) unless
 * that is NULL. The token in an existing file is kept if it is valid. Otherwise a new one replaces
 * the old, and is committed before the file appears. */
int admin_write_kubeconfig(struct store *store, const char *data_folder, const char *url,
                           const char *authority, struct error *error);

/* A backup's admin.kubeconfig is good for the live manager. This writes OFFLINE_KUBECONFIG beside
 * it, with a new admin's token that only this store knows. */
int admin_write_offline(struct store *store, const char *data_folder, const char *url,
                        const char *authority, struct error *error);
/* Removes that file and its token. */
int admin_remove_offline(struct store *store, const char *data_folder, struct error *error);

/* The steps of admin_write_kubeconfig(), for replicas, which share the token. The caller frees a
 * token. */
char *admin_read_token(const char *data_folder, struct error *error);
/* Returns 1 if the token, which may be NULL, is an admin's, and 0 with the reason if not. */
int admin_check_token(struct store *store, const char *token, struct error *error);
char *admin_replace_token(struct store *store, struct error *error);
int admin_write_token(const char *data_folder, const char *url, const char *authority,
                      const char *token, struct error *error);
