/* Namespace, Event, LimitRange and PriorityClass. */
#include <ctype.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "manager/resources/behavior.h"
#include "manager/resources/rules.h"

static const struct field namespace_spec[] = {
    {"finalizers", FIELD_STRING, .flags = FIELD_LIST},
    {0},
};

static int admit_namespace(json_t *object, const json_t *old, struct findings *findings,
                           struct error *error)
{
    (void)old, (void)findings, (void)error;
    tree_set_string(object, tree_string(object, "metadata", "name"), "metadata", "labels",
                    "kubernetes.io/metadata.name");
    tree_ensure(object, "spec");
    rules_default(object, "Active", "status", "phase");
    return 0;
}

static const struct resource_behavior namespace_behavior = {
    .fields = (const struct field[]){{"spec", FIELD_OBJECT, .members = namespace_spec}, {0}},
    .admit = admit_namespace,
    .columns =
        (const struct column[]){
            NAME_COLUMN,
            {"Status", "Its phase", .path = TREE_PATH("status", "phase")},
            AGE_COLUMN,
            {0},
        },
};

const struct resource namespace_resource = {
    IN_CORE_GROUP("namespaces"), .kind = "Namespace", .singular = "namespace",
    .short_names = NAMES("ns"),  .has_status = true,  .behavior = &namespace_behavior,
};

static int check_time(json_t *value, const char *path, struct findings *findings,
                      struct error *error)
{
    (void)findings;
    int64_t instant = 0;
    if (clock_parse(tree_as_string(value), &instant))
        return 0;
    return error_field(error, path, "must be a time such as 2006-01-02T15:04:05Z");
}

static const struct field object_reference[] = {
    {"apiVersion", .type = FIELD_STRING}, {"kind", .type = FIELD_STRING},
    {"namespace", .type = FIELD_STRING},  {"name", .type = FIELD_STRING},
    {"uid", .type = FIELD_STRING},        {"resourceVersion", .type = FIELD_STRING},
    {"fieldPath", .type = FIELD_STRING},  {0},
};

static const struct field event_source[] = {
    {"component", .type = FIELD_STRING},
    {"host", .type = FIELD_STRING},
    {0},
};

static const struct field event_series[] = {
    {"count", .type = FIELD_INTEGER},
    {"lastObservedTime", FIELD_STRING, .check = check_time},
    {0},
};

static const struct field event_fields[] = {
    {"involvedObject", FIELD_OBJECT, FIELD_REQUIRED, .members = object_reference},
    {"related", FIELD_OBJECT, .members = object_reference},
    {"type", FIELD_STRING, .choices = FIELD_CHOICES("Normal", "Warning")},
    {"reason", .type = FIELD_STRING},
    {"message", .type = FIELD_STRING},
    {"action", .type = FIELD_STRING},
    {"count", .type = FIELD_INTEGER},
    {"series", FIELD_OBJECT, .members = event_series},
    {"source", FIELD_OBJECT, .members = event_source},
    {"reportingComponent", .type = FIELD_STRING},
    {"reportingInstance", .type = FIELD_STRING},
    {"firstTimestamp", FIELD_STRING, .check = check_time},
    {"lastTimestamp", FIELD_STRING, .check = check_time},
    {"eventTime", FIELD_STRING, .check = check_time},
    {0},
};

static int admit_event(json_t *object, const json_t *old, struct findings *findings,
                       struct error *error)
{
    (void)old, (void)findings;
    const char *subject = tree_string(object, "involvedObject", "namespace");
    if (*subject && !text_equal(subject, tree_string(object, "metadata", "namespace")))
        return error_field(error, "involvedObject.namespace", "must be the event's own namespace");
    return 0;
}

static void write_last_seen(struct buffer *text, const json_t *event)
{
    const char *times[] = {
        tree_string(event, "series", "lastObservedTime"),
        tree_string(event, "lastTimestamp"),
        tree_string(event, "eventTime"),
        tree_string(event, "metadata", "creationTimestamp"),
    };
    for (size_t i = 0; i < COUNT_OF(times) && text->length == 0; i++)
        buffer_append_text(text, times[i]);
}

static void write_subject(struct buffer *text, const json_t *reference)
{
    for (const char *letter = tree_string(reference, "kind"); *letter; letter++)
        buffer_format(text, "%c", tolower((unsigned char)*letter));
    buffer_format(text, "/%s", tree_string(reference, "name"));
}

static const struct column event_columns[] = {
    {"Last Seen", "Time since it last happened", NULL, write_last_seen, COLUMN_AGE},
    {"Type", "Normal or Warning", .path = TREE_PATH("type")},
    {"Reason", "What happened, in a word", .path = TREE_PATH("reason")},
    {"Object", "What it happened to", TREE_PATH("involvedObject"), .write = write_subject},
    {"Message", "What happened", .path = TREE_PATH("message")},
    {"Count", "How often", TREE_PATH("count"), .flags = COLUMN_NUMBER | COLUMN_WIDE},
    {"Name", "The event's name", TREE_PATH("metadata", "name"), .flags = COLUMN_WIDE},
    {0},
};

static const struct resource_behavior event_behavior = {
    .fields = event_fields, .admit = admit_event, .columns = event_columns};

const struct resource event_resource = {
    IN_CORE_GROUP("events"),    .kind = "Event",    .singular = "event",
    .short_names = NAMES("ev"), .namespaced = true, .behavior = &event_behavior,
};

static void fill_missing(json_t *limit, const char *target, const char *source)
{
    json_auto_t *amounts = json_deep_copy(tree_get(limit, source));
    if (json_object_size(amounts) > 0)
        json_object_update_missing(tree_ensure(limit, target), amounts);
}

static int check_limit(json_t *limit, const char *path, struct findings *findings,
                       struct error *error)
{
    static const char *const ascending[] = {"min", "defaultRequest", "default", "max"};
    if (text_equal(tree_string(limit, "type"), "Container")) {
        fill_missing(limit, "default", "max");
        fill_missing(limit, "defaultRequest", "default");
        fill_missing(limit, "defaultRequest", "min");
    } else if (tree_get(limit, "default") || tree_get(limit, "defaultRequest")) {
        return error_field(error, path, "may have defaults only if its type is Container");
    } else {
        findings_warn(findings,
                      "%s is accepted, but Ferry does not honour it: only limits of type Container "
                      "apply to jobs",
                      path);
    }
    for (size_t low = 0; low < COUNT_OF(ascending); low++)
        for (size_t high = low + 1; high < COUNT_OF(ascending); high++)
            TREE_EACH_MEMBER (resource, bound, tree_get(limit, ascending[high]))
                if (amounts_get(tree_get(limit, ascending[low]), resource) >
                    quantity_amount(resource, bound))
                    return error_field(error, path, "%s: %s must not be above %s", resource,
                                       ascending[low], ascending[high]);
    return 0;
}

static const struct field limit_fields[] = {
    {"type", FIELD_STRING, FIELD_REQUIRED,
     .choices = FIELD_CHOICES("Container", "Pod", "PersistentVolumeClaim")},
    {"default", .type = FIELD_AMOUNTS},
    {"defaultRequest", .type = FIELD_AMOUNTS},
    {"min", .type = FIELD_AMOUNTS},
    {"max", .type = FIELD_AMOUNTS},
    {"maxLimitRequestRatio", FIELD_AMOUNTS, FIELD_IGNORED,
     .note = "jobs are not checked against it"},
    {0},
};

static const struct field limit_range_spec[] = {
    {"limits", FIELD_OBJECT, FIELD_LIST, limit_fields, .check = check_limit},
    {0},
};

static int admit_limit_range(json_t *object, const json_t *old, struct findings *findings,
                             struct error *error)
{
    (void)old, (void)findings;
    if (!tree_get(object, "spec", "limits"))
        tree_set(object, json_array(), "spec", "limits");
    return rules_unique(tree_get(object, "spec", "limits"), "type", "spec.limits", error);
}

static void write_default_requests(struct buffer *text, const json_t *limits)
{
    column_write_plain(text, tree_get(tree_find(limits, "type", "Container"), "defaultRequest"));
}

static const struct resource_behavior limit_range_behavior = {
    .fields = (const struct field[]){{"spec", FIELD_OBJECT, .members = limit_range_spec}, {0}},
    .admit = admit_limit_range,
    .columns =
        (const struct column[]){
            NAME_COLUMN,
            {"Default Requests", "What a container that asks for nothing is charged",
             TREE_PATH("spec", "limits"), .write = write_default_requests},
            AGE_COLUMN,
            {0},
        },
};

const struct resource limit_range_resource = {
    IN_CORE_GROUP("limitranges"),   .kind = "LimitRange", .singular = "limitrange",
    .short_names = NAMES("limits"), .namespaced = true,   .behavior = &limit_range_behavior,
};

enum {
    HIGHEST_USER_PRIORITY = 1000000000
};

static const struct field priority_class_fields[] = {
    {"value", FIELD_INTEGER, FIELD_REQUIRED, .minimum = INT32_MIN},
    {"globalDefault", .type = FIELD_BOOLEAN},
    {"description", .type = FIELD_STRING},
    {"preemptionPolicy", FIELD_STRING, .choices = FIELD_CHOICES("PreemptLowerPriority", "Never")},
    {0},
};

static int admit_priority_class(json_t *object, const json_t *old, struct findings *findings,
                                struct error *error)
{
    (void)findings;
    if (tree_integer(object, 0, "value") > HIGHEST_USER_PRIORITY &&
        !text_starts_with(tree_string(object, "metadata", "name"), "system-"))
        return error_field(error, "value", "must be at most %d", HIGHEST_USER_PRIORITY);
    rules_default(object, "PreemptLowerPriority", "preemptionPolicy");
    return rules_immutable(object, old, error, "value");
}

static void write_flag(struct buffer *text, const json_t *flag)
{
    buffer_append_text(text, json_is_true(flag) ? "true" : "false");
}

static const struct resource_behavior priority_class_behavior = {
    .fields = priority_class_fields,
    .admit = admit_priority_class,
    .columns =
        (const struct column[]){
            NAME_COLUMN,
            {"Value", "Higher goes first", TREE_PATH("value"), .flags = COLUMN_NUMBER},
            {"Global-Default", "Whether jobs that name no class get this one",
             TREE_PATH("globalDefault"), .write = write_flag},
            AGE_COLUMN,
            {0},
        },
};

const struct resource priority_class_resource = {
    IN_GROUP("scheduling.k8s.io", "priorityclasses"),
    .versions = NAMES("v1"),
    .kind = "PriorityClass",
    .singular = "priorityclass",
    .short_names = NAMES("pc"),
    .built_in = true,
    .behavior = &priority_class_behavior,
};
