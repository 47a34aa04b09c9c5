/* Ferry's Reservation. schema/crds has the same fields. */

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/date.h"
#include "common/base/text.h"
#include "common/kube/gpus.h"
#include "common/kube/quantity.h"
#include "common/model/reservation.h"
#include "manager/resources/behavior.h"
#include "manager/resources/rules.h"

static int check_date(json_t *value, const char *path, struct findings *findings,
                      struct error *error)
{
    (void)findings;
    int64_t date;
    if (clock_parse(tree_as_string(value), &date) && date_parse(tree_as_string(value), &date))
        return 0;
    return error_field(error, path,
                       "must be a date and time with its zone, such as 2030-01-31T09:00:00Z or "
                       "2030-01-31T10:00:00+01:00, not \"%.64s\"",
                       tree_as_string(value));
}

static const struct field spec_fields[] = {
    {"start", FIELD_STRING, FIELD_REQUIRED, .check = check_date},
    {"end", FIELD_STRING, FIELD_REQUIRED, .check = check_date},
    {"queues", FIELD_STRING, FIELD_LIST, .form = NAME_DNS_SUBDOMAIN},
    {"clusters", FIELD_STRING, FIELD_LIST, .form = NAME_DNS_SUBDOMAIN},
    {"nodes", FIELD_STRING, FIELD_LIST, .form = NAME_DNS_SUBDOMAIN},
    {"nodeSelector", .type = FIELD_LABELS},
    {"nodeCount", FIELD_INTEGER, .minimum = 1, .maximum = RESERVATION_NODE_LIMIT},
    {"resources", .type = FIELD_AMOUNTS},
    {"leadTime", .type = FIELD_DURATION},
    {0},
};

static int check_names(const json_t *spec, const char *member, size_t limit, struct error *error)
{
    const json_t *names = tree_get(spec, member);
    SCOPED_FREE char *path = text_format("spec.%s", member);
    if (rules_at_most(names, limit, path, error) < 0)
        return -1;
    TREE_EACH_ITEM (name, names)
        if (!*tree_as_string(name))
            return error_field(error, path, "has an empty name");
    return rules_unique(names, NULL, path, error);
}

/* A script that finds nothing to list must not close the whole fleet. */
static int check_selection(const json_t *spec, struct error *error)
{
    bool selects = false;
    for (const char *const *member =
             NAMES("clusters", "nodes", "resources", "nodeSelector", "nodeCount");
         *member; member++) {
        const json_t *value = tree_get(spec, *member);
        SCOPED_FREE char *path = text_format("spec.%s", *member);
        bool may_be_empty = text_equal(*member, "nodeSelector") || json_is_integer(value);
        if (value && !may_be_empty && json_array_size(value) + json_object_size(value) == 0)
            return error_field(error, path, "must not be empty");
        selects |= value != NULL;
    }
    if (!selects)
        return error_field(error, "spec",
                           "needs clusters, nodeSelector, nodeCount or resources; the nodeSelector "
                           "{} takes every node");
    if (tree_get(spec, "nodes") && tree_get(spec, "nodeSelector"))
        return error_field(error, "spec", "takes nodes or nodeSelector, not both");
    if (tree_get(spec, "nodes") && json_array_size(tree_get(spec, "clusters")) != 1)
        return error_field(error, "spec.clusters", "must name the one cluster that has spec.nodes");
    return rules_at_most(tree_get(spec, "nodeSelector"), RESERVATION_NAME_LIMIT,
                         "spec.nodeSelector", error);
}

static int check_amount(const json_t *spec, struct error *error)
{
    const json_t *resources = tree_get(spec, "resources");
    size_t named = json_array_size(tree_get(spec, "nodes"));
    if (resources && tree_get(spec, "nodeCount"))
        return error_field(error, "spec", "takes nodeCount or resources, not both");
    if (named && tree_integer(spec, 0, "nodeCount") > (int64_t)named)
        return error_field(error, "spec.nodeCount", "is more than the %zu of spec.nodes", named);
    TREE_EACH_MEMBER (resource, quantity, resources)
        if (quantity_amount(resource, quantity) <= 0)
            return error_field(error, "spec.resources", "%s must be more than zero", resource);
    return rules_at_most(resources, RESERVATION_NAME_LIMIT, "spec.resources", error);
}

static int admit(json_t *object, const json_t *old, struct findings *findings, struct error *error)
{
    (void)old;
    json_t *spec = tree_get(object, "spec");
    int64_t start = 0;
    int64_t end = 0;
    clock_parse(tree_string(spec, "start"), &start);
    clock_parse(tree_string(spec, "end"), &end);
    if (end <= start)
        return error_field(error, "spec.end", "must be after spec.start");
    if (check_names(spec, "queues", RESERVATION_NAME_LIMIT, error) < 0 ||
        check_names(spec, "clusters", RESERVATION_NAME_LIMIT, error) < 0 ||
        check_names(spec, "nodes", RESERVATION_NODE_LIMIT, error) < 0 ||
        check_selection(spec, error) < 0 || check_amount(spec, error) < 0)
        return -1;
    rules_default(spec, RESERVATION_DEFAULT_LEAD_TIME, "leadTime");
    rules_warn_of_unknown_annotations(object, (const char *const[]){NULL}, findings);
    return 0;
}

static void write_queues(struct buffer *text, const json_t *queues)
{
    if (json_array_size(queues))
        column_write_plain(text, queues);
    else
        buffer_append_text(text, "(maintenance)");
}

static void write_gpus(struct buffer *text, const json_t *resources)
{
    TREE_EACH_MEMBER (resource, quantity, resources) {
        if (!gpus_include(resource))
            continue;
        column_separate(text);
        column_write_plain(text, quantity);
    }
}

static void write_shortfall(struct buffer *text, const json_t *shortfall)
{
    int64_t nodes = tree_integer(shortfall, 0, "nodeCount");
    if (nodes)
        buffer_format(text, "%" PRId64 " node%s", nodes, nodes == 1 ? "" : "s");
    else
        column_write_plain(text, tree_get(shortfall, "resources"));
}

static void write_clusters(struct buffer *text, const json_t *clusters)
{
    TREE_EACH_ITEM (cluster, clusters) {
        column_separate(text);
        buffer_append_text(text, tree_string(cluster, "name"));
    }
}

static const struct column columns[] = {
    NAME_COLUMN,
    {"Phase", "Pending, Active or Ended", .path = TREE_PATH("status", "phase")},
    {"Start", "When it begins", .path = TREE_PATH("spec", "start")},
    {"End", "When it ends", .path = TREE_PATH("spec", "end")},
    {"Queues", "The ClusterQueues that may use it", TREE_PATH("spec", "queues"),
     .write = write_queues},
    {"Nodes", "Kept or closed", TREE_PATH("status", "nodeCount"), .flags = COLUMN_NUMBER},
    {"GPUs", "Of those nodes", TREE_PATH("status", "resources"), .write = write_gpus},
    {"Short", "What it asks for and lacks", TREE_PATH("status", "short"), .write = write_shortfall},
    {"Overrunning", "Running jobs that are expected to run into it",
     TREE_PATH("status", "overrunningJobs"), .flags = COLUMN_NUMBER},
    AGE_COLUMN,
    {"Clusters", "Where its nodes are", TREE_PATH("status", "clusters"), write_clusters,
     COLUMN_WIDE},
    MESSAGE_COLUMN,
    {0},
};

/* It takes along the nodes that an earlier manager chose for it. */
static void admit_history(const struct resource *resource, json_t *object, const json_t *upstream)
{
    (void)resource;
    const json_t *clusters = tree_get(upstream, "status", "clusters");
    if (json_is_array(clusters))
        tree_set(object, json_deep_copy(clusters), "status", "clusters");
}

static const struct resource_behavior behavior = {
    .fields =
        (const struct field[]){{"spec", FIELD_OBJECT, FIELD_REQUIRED, .members = spec_fields}, {0}},
    .admit = admit,
    .admit_history = admit_history,
    .columns = columns,
};

const struct resource reservation_resource = {
    IN_FERRY_GROUP("reservations"), .kind = RESERVATION_KIND, .singular = "reservation",
    .short_names = NAMES("resv"),   .has_status = true,       .behavior = &behavior,
};
