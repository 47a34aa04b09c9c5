#include "manager/auth/admin.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/kube/kubeconfig.h"
#include "manager/auth/tokens.h"

#define CONTEXT_NAME "ferry"
/* No token that an admin makes can have this name. */
#define OFFLINE_USER "ferry:offline"

char *admin_read_token(const char *data_folder, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/" ADMIN_KUBECONFIG, data_folder);
    struct kubeconfig_options options = {.path = path, .context = CONTEXT_NAME};
    SCOPED(kubeconfig_release) struct kubeconfig *config = kubeconfig_load(&options, error);
    return config ? text_copy(config->token ? config->token : "") : NULL;
}

int admin_check_token(struct store *store, const char *token, struct error *error)
{
    struct token_row owner;
    if (tokens_identify(store, token, &owner, error) < 0)
        return error->kind == ERROR_UNAUTHORIZED ? 0 : -1;
    if (text_equal(owner.role, ROLE_ADMIN))
        return 1;
    error_record(error, ERROR_UNAUTHORIZED, "its token is not an admin's");
    return 0;
}

char *admin_replace_token(struct store *store, struct error *error)
{
    if (token_table_delete(store, ROLE_ADMIN, ADMIN_USER, error) < 0)
        return NULL;
    struct token_row row = {.role = ROLE_ADMIN, .subject = ADMIN_USER, .expires_at = CLOCK_NEVER};
    SCOPED_FREE char *token = tokens_issue(store, &row, error);
    return token && store_commit(store, error) == 0 ? TAKE(token) : NULL;
}

int admin_write_token(const char *data_folder, const char *url, const char *authority,
                      const char *token, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/" ADMIN_KUBECONFIG, data_folder);
    SCOPED_FREE char *text = kubeconfig_render(CONTEXT_NAME, url, authority, ADMIN_USER, token);
    return file_write(path, text, strlen(text), 0600, error);
}

int admin_write_kubeconfig(struct store *store, const char *data_folder, const char *url,
                           const char *authority, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/" ADMIN_KUBECONFIG, data_folder);
    SCOPED_FREE char *token = admin_read_token(data_folder, error);
    int is_good = token ? admin_check_token(store, token, error) : 0;
    if (is_good < 0)
        return -1;
    if (!is_good) {
        if (file_exists(path))
            log_warning("writing %s afresh, with a new token: %s", path, error->message);
        free(token);
        token = admin_replace_token(store, error);
    }
    return token ? admin_write_token(data_folder, url, authority, token, error) : -1;
}

int admin_remove_offline(struct store *store, const char *data_folder, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/" OFFLINE_KUBECONFIG, data_folder);
    if ((file_exists(path) && file_remove_tree(path, error) < 0) ||
        token_table_delete(store, ROLE_ADMIN, OFFLINE_USER, error) < 0)
        return -1;
    return store_commit(store, error);
}

int admin_write_offline(struct store *store, const char *data_folder, const char *url,
                        const char *authority, struct error *error)
{
    struct token_row row = {.role = ROLE_ADMIN, .subject = OFFLINE_USER, .expires_at = CLOCK_NEVER};
    SCOPED_FREE char *token = tokens_issue(store, &row, error);
    if (!token || store_commit(store, error) < 0)
        return -1;
    SCOPED_FREE char *path = text_format("%s/" OFFLINE_KUBECONFIG, data_folder);
    SCOPED_FREE char *text = kubeconfig_render(CONTEXT_NAME, url, authority, OFFLINE_USER, token);
    return file_write(path, text, strlen(text), 0600, error);
}
