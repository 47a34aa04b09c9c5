/* The reports on a cluster as a whole, and on its nodes. */
#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/members.h"
#include "common/model/report.h"

void node_report_release(struct node_report *node)
{
    free(node->name);
    json_decref(node->labels);
    json_decref(node->taints);
    requests_release(&node->allocatable);
    requests_release(&node->free);
    requests_release(&node->free_of_placeholders);
    host_ports_release(&node->host_ports);
    *node = (struct node_report){0};
}

json_t *node_report_encode(const struct node_report *node)
{
    json_t *encoded = json_object();
    member_put_name(encoded, "name", node->name);
    member_put(encoded, "labels", json_incref(node->labels));
    member_put(encoded, "taints", json_incref(node->taints));
    member_put(encoded, "ready", json_boolean(node->ready));
    member_put(encoded, "unschedulable", json_boolean(node->unschedulable));
    member_put(encoded, "allocatable", requests_encode(&node->allocatable));
    member_put(encoded, "free", requests_encode(&node->free));
    member_put(encoded, "hostPorts", host_ports_encode(&node->host_ports));
    if (node->has_placeholders)
        member_put(encoded, "placeholders",
                   json_pack("{si so}", "priority", node->placeholder_priority, "free",
                             requests_encode(&node->free_of_placeholders)));
    return encoded;
}

struct node_report node_report_decode(const json_t *encoded)
{
    const json_t *allocatable = tree_get(encoded, "allocatable");
    const json_t *unused = tree_get(encoded, "free");
    struct node_report node = {.name = member_name(encoded, "name"),
                               .labels = member_document(encoded, "labels", JSON_OBJECT),
                               .taints = member_document(encoded, "taints", JSON_ARRAY),
                               .ready = tree_is_true(encoded, "ready"),
                               .unschedulable = tree_is_true(encoded, "unschedulable"),
                               .allocatable = requests_decode(allocatable),
                               .free = requests_decode(unused ? unused : allocatable),
                               .host_ports = host_ports_decode(tree_get(encoded, "hostPorts"))};
    const json_t *placeholders = tree_get(encoded, "placeholders");
    if (!tree_get(placeholders, "free"))
        return node;
    int64_t priority = tree_integer(placeholders, -1, "priority");
    node.has_placeholders = true;
    node.placeholder_priority = priority < INT32_MIN ? INT32_MIN
                                : priority > -1      ? -1
                                                     : (int32_t)priority;
    node.free_of_placeholders = requests_decode(tree_get(placeholders, "free"));
    return node;
}

static void free_names(char **names, size_t count)
{
    for (size_t index = 0; index < count; index++)
        free(names[index]);
    free(names);
}

static char **copy_names(char *const *names, size_t count)
{
    char **copy = member_allocate_items(count, sizeof *copy);
    for (size_t index = 0; index < count; index++)
        copy[index] = text_copy(names[index]);
    return copy;
}

static json_t *encode_names(char *const *names, size_t count)
{
    json_t *encoded = json_array();
    for (size_t index = 0; index < count; index++)
        json_array_append_new(encoded, tree_new_string(names[index]));
    return encoded;
}

static char **decode_names(const json_t *encoded, size_t *count)
{
    *count = json_array_size(encoded);
    char **names = member_allocate_items(*count, sizeof *names);
    for (size_t index = 0; index < *count; index++)
        names[index] = text_copy(tree_as_string(json_array_get(encoded, index)));
    return names;
}

void cluster_report_release(struct cluster_report *cluster)
{
    free(cluster->backend);
    free_names(cluster->kinds, cluster->kind_count);
    free_names(cluster->namespaces, cluster->namespace_count);
    json_decref(cluster->objects);
    free(cluster->problem);
    free(cluster->notice);
    *cluster = (struct cluster_report){0};
}

struct cluster_report cluster_report_copy(const struct cluster_report *cluster)
{
    struct cluster_report copy = *cluster;
    copy.backend = text_copy(cluster->backend);
    copy.kinds = copy_names(cluster->kinds, cluster->kind_count);
    copy.namespaces = copy_names(cluster->namespaces, cluster->namespace_count);
    copy.objects = json_incref(cluster->objects);
    copy.problem = text_copy(cluster->problem);
    copy.notice = text_copy(cluster->notice);
    return copy;
}

json_t *cluster_report_encode(const struct cluster_report *cluster)
{
    json_t *encoded = json_object();
    member_put_filled_text(encoded, "backend", cluster->backend);
    member_put(encoded, "kinds", encode_names(cluster->kinds, cluster->kind_count));
    member_put(encoded, "namespaces", encode_names(cluster->namespaces, cluster->namespace_count));
    member_put(encoded, "objects", json_incref(cluster->objects));
    member_put_flag(encoded, "skipsFinishedWork", cluster->skips_finished_work);
    member_put_flag(encoded, "resizes", cluster->resizes);
    member_put_flag(encoded, "watchesStalls", cluster->watches_stalls);
    member_put_flag(encoded, "abandonsPods", cluster->abandons_pods);
    member_put_filled_text(encoded, "problem", cluster->problem);
    member_put_filled_text(encoded, "notice", cluster->notice);
    return encoded;
}

struct cluster_report cluster_report_decode(const json_t *encoded)
{
    struct cluster_report cluster = {.backend = member_filled_text(encoded, "backend"),
                                     .objects = member_document(encoded, "objects", JSON_OBJECT),
                                     .skips_finished_work =
                                         tree_is_true(encoded, "skipsFinishedWork"),
                                     .resizes = tree_is_true(encoded, "resizes"),
                                     .watches_stalls = tree_is_true(encoded, "watchesStalls"),
                                     .abandons_pods = tree_is_true(encoded, "abandonsPods"),
                                     .problem = member_filled_text(encoded, "problem"),
                                     .notice = member_filled_text(encoded, "notice")};
    cluster.kinds = decode_names(tree_get(encoded, "kinds"), &cluster.kind_count);
    cluster.namespaces = decode_names(tree_get(encoded, "namespaces"), &cluster.namespace_count);
    return cluster;
}
