#include "cli/node_search.h"

#include <stdlib.h>

#include "cli/cluster.h"
#include "common/base/text.h"

/* A node whose standing changes between two pages may come in both. */
static void take_page(void *context, json_t *page)
{
    TREE_EACH_ITEM (node, tree_get(page, "items")) {
        SCOPED_FREE char *key =
            text_format("%s %s", tree_string(node, "cluster"), tree_string(node, "name"));
        json_object_set(context, key, node);
    }
}

json_t *node_search_run(struct client *client, const struct node_search *search,
                        struct error *error)
{
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, FERRY_API_VERSION, "workernodes", NULL, NULL);
    kube_path_query(&path, "cluster", search->cluster);
    kube_path_query(&path, "search", search->part_of_name);
    kube_path_query(&path, "troubled", search->only_troubled ? "true" : NULL);
    kube_path_query(&path, "reports", search->with_reports ? "true" : NULL);
    json_auto_t *found = json_object();
    if (client_list_pages(client, path.bytes, NULL, take_page, found, error) < 0)
        return NULL;
    json_t *nodes = json_array();
    SCOPED_FREE const char **keys = tree_sorted_keys(found);
    for (const char **key = keys; *key; key++)
        json_array_append(nodes, json_object_get(found, *key));
    return nodes;
}

void node_search_suggest_cluster(struct client *client, const char *cluster, struct error *error)
{
    if (!cluster || error->kind != ERROR_NOT_FOUND)
        return;
    struct error absence;
    json_auto_t *found = cluster_fetch(client, cluster, &absence);
    if (!found && absence.kind == ERROR_NOT_FOUND)
        *error = absence;
}
