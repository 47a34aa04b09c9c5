/* The flags of `ferry simulate` that give or change the objects and the fleet. */
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"
#include "cli/commands/simulate.h"
#include "cli/documents.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "worker-agent/backend/node_options.h"

static int add_object(struct setup *setup, const struct manifest *manifest,
                      const struct arguments *arguments, struct error *error)
{
    const char *validate = arguments_text(arguments, "validate");
    const char *namespace = arguments_text(arguments, "namespace");
    if (namespace && !tree_get(manifest->object, "metadata", "namespace"))
        tree_set_string(manifest->object, namespace, "metadata", "namespace");
    SCOPED(findings_release) struct findings findings = {0};
    int result = setup_add_object(setup, manifest->object, &findings, error);
    /* A misspelt field is often why a required one is missing, so it comes first. */
    if (findings.unknown_fields && (!validate || text_equal(validate, "strict")))
        result = error_set(error, ERROR_INVALID, "%s",
                           tree_as_string(json_array_get(findings.unknown_fields, 0)));
    if (result < 0)
        return documents_blame(manifest, error);
    if (text_equal(validate, "warn"))
        documents_warn(manifest, findings.unknown_fields);
    documents_warn(manifest, findings.warnings);
    return 0;
}

int simulate_read_objects(struct setup *setup, const struct arguments *arguments,
                          struct error *error)
{
    if (!arguments_text(arguments, "filename"))
        return 0;
    SCOPED(manifest_list_release) struct manifest_list manifests = {0};
    int result = documents_read(&manifests, arguments, error);
    for (size_t index = 0; result == 0 && index < manifests.count; index++)
        result = add_object(setup, &manifests.items[index], arguments, error);
    return result;
}

/* NAME:NODES[:RESOURCES[:LABELS[:TAINTS]]] */
struct pool {
    char *cluster;
    int64_t count;
    bool has_node;
    struct node_report node;
};

static void pool_release(struct pool *pool)
{
    free(pool->cluster);
    node_report_release(&pool->node);
}

/* The agent's readers blame its own flags. */
static int drop_agent_flag(struct error *error)
{
    SCOPED_FREE char *cause = text_copy(error->message + strcspn(error->message, " ") + 1);
    return error_set(error, ERROR_BAD_REQUEST, "%s", cause);
}

static int read_pool(struct pool *pool, const char *text, struct error *error)
{
    char *rest = pool->cluster = text_copy(text);
    strsep(&rest, ":");
    const char *count = strsep(&rest, ":");
    const char *resources = strsep(&rest, ":");
    const char *labels = strsep(&rest, ":");
    if (!count || !text_to_integer(count, &pool->count) || pool->count < 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "a colon and a number of nodes must follow the cluster's name");
    json_auto_t *node = json_pack("{s{} s{} s[]}", "allocatable", "labels", "taints");
    if (node_options_resources(resources, tree_get(node, "allocatable"), error) < 0 ||
        node_options_labels(labels, tree_get(node, "labels"), error) < 0 ||
        node_options_taints(rest, tree_get(node, "taints"), error) < 0)
        return drop_agent_flag(error);
    pool->node = node_report_decode(node);
    pool->has_node = resources != NULL;
    if (pool->has_node && pool->node.allocatable.count == 0)
        return error_set(error, ERROR_BAD_REQUEST, "the nodes have no resources");
    return 0;
}

static struct setup_cluster *require_cluster(const struct setup *setup, const char *name,
                                             struct error *error)
{
    struct setup_cluster *found = map_get(setup->clusters, name);
    if (found)
        return found;
    struct suggestion suggestion = {.word = name};
    MAP_EACH (struct setup_cluster, cluster, setup->clusters)
        suggest_consider(&suggestion, cluster_cursor.key);
    if (suggestion.best)
        error_set(error, ERROR_NOT_FOUND, "there is no such cluster (did you mean \"%s\"?)",
                  suggestion.best);
    else
        error_set(error, ERROR_NOT_FOUND, "there is no such cluster");
    return NULL;
}

static int clear_cluster(struct setup *setup, const char *text, struct error *error)
{
    SCOPED(pool_release) struct pool pool = {0};
    if (read_pool(&pool, text, error) < 0)
        return -1;
    if (!pool.has_node)
        return error_set(error, ERROR_BAD_REQUEST,
                         "a node's resources must follow, as in %s:nvidia.com/gpu=8", text);
    setup_empty_cluster(setup, pool.cluster);
    return 0;
}

static int add_nodes(struct setup *setup, const char *text, struct error *error)
{
    SCOPED(pool_release) struct pool pool = {0};
    if (read_pool(&pool, text, error) < 0)
        return -1;
    if (pool.has_node)
        return setup_add_nodes(setup, pool.cluster, &pool.node, pool.count, error);
    const struct setup_cluster *cluster = require_cluster(setup, pool.cluster, error);
    if (!cluster)
        return -1;
    const struct node_report *typical = setup_typical_node(cluster);
    if (!typical)
        return error_set(error, ERROR_INVALID,
                         "the cluster has no node to copy, so a node's resources must follow");
    return setup_add_nodes(setup, pool.cluster, typical, pool.count, error);
}

static int remove_nodes(struct setup *setup, const char *text, struct error *error)
{
    SCOPED(pool_release) struct pool pool = {0};
    if (read_pool(&pool, text, error) < 0)
        return -1;
    if (pool.has_node)
        return error_set(error, ERROR_BAD_REQUEST, "nothing may follow the number of nodes");
    struct setup_cluster *cluster = require_cluster(setup, pool.cluster, error);
    return cluster ? setup_remove_nodes(cluster, pool.count, error) : -1;
}

static int remove_cluster(struct setup *setup, const char *name, struct error *error)
{
    if (!require_cluster(setup, name, error))
        return -1;
    setup_empty_cluster(setup, name);
    return 0;
}

static int apply_each(struct setup *setup, const struct arguments *arguments, const char *flag,
                      int (*apply)(struct setup *setup, const char *text, struct error *error),
                      struct error *error)
{
    SCOPED_FREE const char **values = arguments_list(arguments, flag);
    for (const char **value = values; *value; value++) {
        if (apply(setup, *value, error) < 0) {
            error_wrap(error, "--%s %s", flag, *value);
            return COMMAND_MISUSED;
        }
    }
    return 0;
}

int simulate_set_clusters(struct setup *setup, const struct arguments *arguments,
                          struct error *error)
{
    int result = apply_each(setup, arguments, "cluster", clear_cluster, error);
    return result ? result : apply_each(setup, arguments, "cluster", add_nodes, error);
}

int simulate_change_fleet(struct setup *setup, const struct arguments *arguments,
                          struct error *error)
{
    int result = apply_each(setup, arguments, "remove-cluster", remove_cluster, error);
    if (result == 0)
        result = apply_each(setup, arguments, "remove-nodes", remove_nodes, error);
    return result ? result : apply_each(setup, arguments, "add-nodes", add_nodes, error);
}
