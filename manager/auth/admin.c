#include "manager/auth/admin.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/kube/kubeconfig.h"
#include "manager/auth/tokens.h"

#define CONTEXT_NAME "ferry"

/* Sets `token` to the file's token if that is still the administrator's. */
static int find_token(struct store *store, const char *path, char **token, struct error *error)
{
    if (!file_exists(path))
        return 0;
    struct kubeconfig_options options = {.path = path, .context = CONTEXT_NAME};
    SCOPED(kubeconfig_release) struct kubeconfig *config = kubeconfig_load(&options, error);
    struct token_row owner;
    if (config && tokens_identify(store, config->token, &owner, error) == 0) {
        if (text_equal(owner.role, ROLE_ADMIN))
            *token = text_copy(config->token);
        return 0;
    }
    if (config && error->kind != ERROR_UNAUTHORIZED)
        return -1;
    log_warning("writing %s afresh, with a new token: %s", path, error->message);
    return 0;
}

static char *replace_token(struct store *store, struct error *error)
{
    if (token_table_delete(store, ROLE_ADMIN, ADMIN_USER, error) < 0)
        return NULL;
    struct token_row row = {.role = ROLE_ADMIN, .subject = ADMIN_USER, .expires_at = CLOCK_NEVER};
    SCOPED_FREE char *token = tokens_issue(store, &row, error);
    return token && store_commit(store, error) == 0 ? TAKE(token) : NULL;
}

int admin_write_kubeconfig(struct store *store, const char *data_folder, const char *url,
                           const char *authority, struct error *error)
{
    SCOPED_FREE char *path = text_format("%s/" ADMIN_KUBECONFIG, data_folder);
    SCOPED_FREE char *token = NULL;
    if (find_token(store, path, &token, error) < 0)
        return -1;
    if (!token)
        token = replace_token(store, error);
    if (!token)
        return -1;
    SCOPED_FREE char *text = kubeconfig_render(CONTEXT_NAME, url, authority, ADMIN_USER, token);
    return file_write(path, text, strlen(text), 0600, error);
}
