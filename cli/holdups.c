#include "cli/holdups.h"

#include "cli/terminal.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"

json_t *holdups_fetch(struct client *client, const struct holdups_filter *filter,
                      struct error *error)
{
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, FERRY_API_VERSION, "holdups", filter->namespace, NULL);
    kube_path_query(&path, "name", filter->name);
    kube_path_query(&path, "cluster", filter->cluster);
    kube_path_query(&path, "queue", filter->queue);
    return client_list(client, path.bytes, error);
}

void holdups_print(const json_t *holdup, const char *indent)
{
    if (!holdup)
        return;
    const char *since = tree_string(holdup, "since");
    terminal_print("%s%s%s%s: %s", indent, tree_string(holdup, "reason"), *since ? " since " : "",
                   since, tree_string(holdup, "message"));
    SCOPED_FREE char *charged = amounts_describe(tree_get(holdup, "charged"));
    if (*charged)
        terminal_print("%sIt is still charged %s.", indent, charged);
}
