#include "manager/what_if/setup.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/kube/names.h"
#include "manager/resources/resource.h"
#include "manager/what_if/trace.h"

#define LABEL_HOSTNAME "kubernetes.io/hostname"

struct setup setup_create(void)
{
    return (struct setup){json_object(), .clusters = map_create()};
}

static void destroy_cluster(void *value)
{
    struct setup_cluster *cluster = value;
    for (size_t index = 0; index < cluster->node_count; index++)
        node_report_release(&cluster->nodes[index]);
    free(cluster->nodes);
    free(cluster);
}

void setup_release(struct setup *setup)
{
    json_decref(setup->objects);
    map_destroy(setup->clusters, destroy_cluster);
    *setup = (struct setup){0};
}

static void add_node(struct setup_cluster *cluster, const struct node_report *like,
                     const char *name)
{
    cluster->nodes = memory_reserve(cluster->nodes, &cluster->capacity, cluster->node_count + 1,
                                    sizeof *cluster->nodes);
    struct node_report *node = &cluster->nodes[cluster->node_count++];
    *node = (struct node_report){.name = text_copy(name),
                                 .labels = like->labels ? json_copy(like->labels) : json_object(),
                                 .taints = json_incref(like->taints),
                                 .allocatable = requests_copy(&like->allocatable),
                                 .free = requests_copy(&like->free),
                                 .ready = true};
    host_ports_add(&node->host_ports, &like->host_ports);
    if (!text_equal(name, like->name) || !tree_get(node->labels, LABEL_HOSTNAME))
        tree_set_string(node->labels, name, LABEL_HOSTNAME);
}

static struct setup_cluster *ensure_cluster(struct setup *setup, const char *name)
{
    if (!map_get(setup->clusters, name))
        map_put(setup->clusters, name, memory_allocate(sizeof(struct setup_cluster)));
    return map_get(setup->clusters, name);
}

struct setup setup_copy(const struct setup *setup)
{
    struct setup copy = *setup;
    copy.objects = json_deep_copy(setup->objects);
    copy.clusters = map_create();
    MAP_EACH (struct setup_cluster, cluster, setup->clusters) {
        struct setup_cluster *twin = ensure_cluster(&copy, cluster_cursor.key);
        for (size_t index = 0; index < cluster->node_count; index++)
            add_node(twin, &cluster->nodes[index], cluster->nodes[index].name);
    }
    return copy;
}

json_t *setup_find_object(const struct setup *setup, const char *kind, const char *namespace,
                          const char *name)
{
    SCOPED_FREE char *key = text_format("%s/%s/%s", kind, namespace, name);
    return tree_get(setup->objects, key);
}

static int admit(struct setup *setup, const struct resource *resource, json_t *object,
                 struct findings *findings, struct error *error)
{
    if (resource_admit(resource, object, NULL, findings, error) < 0)
        return -1;
    SCOPED_FREE char *key =
        text_format("%s/%s/%s", resource->kind, tree_string(object, "metadata", "namespace"),
                    tree_string(object, "metadata", "name"));
    tree_set(setup->objects, json_incref(object), key);
    return 0;
}

static int ensure_object(struct setup *setup, const char *kind, const char *name,
                         struct error *error)
{
    if (setup_find_object(setup, kind, "", name))
        return 0;
    json_auto_t *object = json_pack("{s{so}}", "metadata", "name", tree_new_string(name));
    return admit(setup, resource_by_kind(NULL, kind), object, NULL, error);
}

int setup_add_object(struct setup *setup, json_t *object, struct findings *findings,
                     struct error *error)
{
    const char *api_version = tree_string(object, "apiVersion");
    const char *kind = tree_string(object, "kind");
    const struct resource *resource = resource_by_kind(api_version, kind);
    if (!resource)
        return error_field(error, "kind", "Ferry has no kind \"%.100s\" in \"%.100s\"", kind,
                           api_version);
    if (resource->adapter) {
        findings_warn(findings, "this %s is left out, since only the trace gives jobs", kind);
        return 0;
    }
    if (!*tree_string(object, "metadata", "name"))
        return error_field(error, "metadata.name", "is required");
    const json_t *namespace = tree_get(object, "metadata", "namespace");
    if (!resource->namespaced)
        tree_remove(object, "metadata", "namespace");
    else if (!namespace || json_is_null(namespace) || text_equal(json_string_value(namespace), ""))
        tree_set_string(object, "default", "metadata", "namespace");
    if (admit(setup, resource, object, findings, error) < 0)
        return -1;
    return resource->namespaced ? ensure_object(setup, "Namespace",
                                                tree_string(object, "metadata", "namespace"), error)
                                : 0;
}

/* As a simulated agent names its nodes, but past any of a real cluster's that are named so. */
static int64_t next_node_number(const struct setup_cluster *cluster)
{
    static const char prefix[] = "node-";
    int64_t next = 0;
    for (size_t index = 0; index < cluster->node_count; index++) {
        const char *name = cluster->nodes[index].name;
        int64_t number = 0;
        if (text_starts_with(name, prefix) && text_to_integer(name + sizeof prefix - 1, &number) &&
            number >= next && number < INT32_MAX)
            next = number + 1;
    }
    return next;
}

/* NULL if it cannot have so many more nodes. */
static struct setup_cluster *make_room(struct setup *setup, const char *cluster, int64_t count,
                                       struct error *error)
{
    if (count > SETUP_NODE_LIMIT - (int64_t)setup_count_nodes(setup)) {
        error_set(error, ERROR_TOO_LARGE, "the fleet may have at most %d nodes", SETUP_NODE_LIMIT);
        return NULL;
    }
    if (name_check(NAME_DNS_SUBDOMAIN, cluster, "the cluster's name", error) < 0 ||
        ensure_object(setup, "WorkerCluster", cluster, error) < 0)
        return NULL;
    return ensure_cluster(setup, cluster);
}

int setup_add_node(struct setup *setup, const char *cluster, const struct node_report *node,
                   struct error *error)
{
    struct setup_cluster *members = make_room(setup, cluster, 1, error);
    if (!members)
        return -1;
    add_node(members, node, node->name);
    return 0;
}

int setup_add_nodes(struct setup *setup, const char *cluster, const struct node_report *like,
                    int64_t count, struct error *error)
{
    struct setup_cluster *members = make_room(setup, cluster, count, error);
    if (!members)
        return -1;
    /* `like` may be one of the nodes that are about to be moved. */
    struct node_report model = *like;
    model.name = NULL;
    int64_t first = next_node_number(members);
    for (int64_t number = first; number < first + count; number++) {
        SCOPED_FREE char *name = text_format("node-%lld", (long long)number);
        add_node(members, &model, name);
    }
    return 0;
}

const struct node_report *setup_typical_node(const struct setup_cluster *cluster)
{
    json_auto_t *counts = json_object();
    const struct node_report *best = NULL;
    int64_t best_score = 0;
    for (size_t index = 0; index < cluster->node_count; index++) {
        const struct node_report *node = &cluster->nodes[index];
        json_auto_t *amounts = requests_encode(&node->allocatable);
        SCOPED_FREE char *key = amounts_describe(amounts);
        int64_t count = tree_integer(counts, 0, key) + 1;
        int64_t score = count + (trace_count_gpus(&node->allocatable) > 0 ? SETUP_NODE_LIMIT : 0);
        tree_set(counts, json_integer(count), key);
        if (score > best_score) {
            best = node;
            best_score = score;
        }
    }
    return best;
}

int setup_remove_nodes(struct setup_cluster *cluster, int64_t count, struct error *error)
{
    const struct node_report *typical = setup_typical_node(cluster);
    if (!typical)
        return error_set(error, ERROR_INVALID, "the cluster has no nodes");
    SCOPED(requests_release) struct requests resources = requests_copy(&typical->allocatable);
    int64_t alike = 0;
    for (size_t index = 0; index < cluster->node_count; index++)
        alike += requests_equal(&cluster->nodes[index].allocatable, &resources);
    if (count > alike)
        return error_set(error, ERROR_INVALID,
                         "the cluster has only %lld nodes of its commonest size", (long long)alike);
    size_t kept = 0;
    int64_t to_keep = alike - count;
    for (size_t index = 0; index < cluster->node_count; index++) {
        struct node_report *node = &cluster->nodes[index];
        if (requests_equal(&node->allocatable, &resources) && to_keep-- <= 0)
            node_report_release(node);
        else
            cluster->nodes[kept++] = *node;
    }
    cluster->node_count = kept;
    return 0;
}

void setup_empty_cluster(struct setup *setup, const char *cluster)
{
    struct setup_cluster *emptied = map_get(setup->clusters, cluster);
    while (emptied && emptied->node_count > 0)
        node_report_release(&emptied->nodes[--emptied->node_count]);
}

size_t setup_count_clusters(const struct setup *setup)
{
    size_t count = 0;
    MAP_EACH (struct setup_cluster, cluster, setup->clusters)
        count += cluster->node_count > 0;
    return count;
}

size_t setup_count_nodes(const struct setup *setup)
{
    size_t count = 0;
    MAP_EACH (struct setup_cluster, cluster, setup->clusters)
        count += cluster->node_count;
    return count;
}

static bool has_labels(const struct node_report *node, const json_t *labels)
{
    TREE_EACH_MEMBER (key, value, labels)
        if (!tree_equal(value, tree_get(node->labels, key)))
            return false;
    return true;
}

json_t *setup_sum_resources(const struct setup *setup, const json_t *labels)
{
    json_t *total = json_object();
    MAP_EACH (struct setup_cluster, cluster, setup->clusters) {
        for (size_t index = 0; index < cluster->node_count; index++) {
            if (!has_labels(&cluster->nodes[index], labels))
                continue;
            json_auto_t *amounts = requests_encode(&cluster->nodes[index].allocatable);
            amounts_add(total, amounts, 1);
        }
    }
    return total;
}

int64_t setup_count_gpus(const struct setup *setup)
{
    json_auto_t *total = setup_sum_resources(setup, NULL);
    SCOPED(requests_release) struct requests amounts = requests_decode(total);
    return trace_count_gpus(&amounts);
}
