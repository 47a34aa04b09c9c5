/* Kueue's ClusterQueue, Cohort and LocalQueue. */
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/budget.h"
#include "common/model/marks.h"
#include "manager/resources/behavior.h"
#include "manager/resources/quota.h"
#include "manager/resources/rules.h"

#define PENDING_COLUMN                                                                             \
    {                                                                                              \
        "Pending", "Jobs that wait", TREE_PATH("status", "pendingWorkloads"),                      \
            .flags = COLUMN_NUMBER                                                                 \
    }
#define ADMITTED_COLUMN                                                                            \
    {                                                                                              \
        "Admitted", "Jobs that hold quota", TREE_PATH("status", "admittedWorkloads"),              \
            .flags = COLUMN_NUMBER                                                                 \
    }
#define BUDGET_COLUMN                                                                              \
    {                                                                                              \
        "Budget", "GPU-hours used, and allowed in each period", TREE_PATH("status", "budget"),     \
            write_budget, COLUMN_WIDE                                                              \
    }

enum {
    ADMISSION_CHECK_LIMIT = 64
};

static const char *const stop_policies[] = {"None", "Hold", "HoldAndDrain", NULL};
static const char *const flavor_searches[] = {"MayStopSearch", "TryNextFlavor", NULL};

static const struct field fungibility_fields[] = {
    {"whenCanBorrow", FIELD_STRING, .choices = flavor_searches},
    {"whenCanPreempt", FIELD_STRING, .choices = flavor_searches},
    {"preference", FIELD_STRING,
     .choices = FIELD_CHOICES("BorrowingOverPreemption", "PreemptionOverBorrowing")},
    {0},
};

static const struct field borrow_fields[] = {
    {"policy", FIELD_STRING, .choices = FIELD_CHOICES("Never", "LowerPriority")},
    {"maxPriorityThreshold", FIELD_INTEGER, .minimum = INT32_MIN},
    {0},
};

static const struct field preemption_fields[] = {
    {"withinClusterQueue", FIELD_STRING,
     .choices = FIELD_CHOICES("Never", "LowerPriority", "LowerOrNewerEqualPriority")},
    {"reclaimWithinCohort", FIELD_STRING,
     .choices = FIELD_CHOICES("Never", "LowerPriority", "Any")},
    {"borrowWithinCohort", FIELD_OBJECT, .members = borrow_fields},
    {0},
};

static const struct field check_rule_fields[] = {
    {"name", FIELD_STRING, FIELD_REQUIRED, .form = NAME_DNS_SUBDOMAIN},
    {"onFlavors", FIELD_STRING, FIELD_LIST | FIELD_IGNORED, .form = NAME_DNS_SUBDOMAIN,
     .note = "the check applies to every flavor"},
    {0},
};

static const struct field check_strategy_fields[] = {
    {"admissionChecks", FIELD_OBJECT, FIELD_REQUIRED | FIELD_LIST, .members = check_rule_fields},
    {0},
};

static const struct field admission_scope_fields[] = {
    {"admissionMode", FIELD_STRING,
     .choices = FIELD_CHOICES("UsageBasedAdmissionFairSharing", "NoAdmissionFairSharing")},
    {0},
};

static const struct field cluster_queue_spec[] = {
    {"cohortName", FIELD_STRING, .form = NAME_DNS_SUBDOMAIN},
    {"resourceGroups", FIELD_OBJECT, FIELD_LIST, .members = quota_group_fields},
    {"namespaceSelector", FIELD_OBJECT, .check = rules_check_selector},
    {"queueingStrategy", FIELD_STRING, .choices = FIELD_CHOICES("BestEffortFIFO", "StrictFIFO")},
    {"flavorFungibility", FIELD_OBJECT, .members = fungibility_fields},
    {"preemption", FIELD_OBJECT, .members = preemption_fields},
    {"admissionChecksStrategy", FIELD_OBJECT, .members = check_strategy_fields},
    {"stopPolicy", FIELD_STRING, .choices = stop_policies},
    {"fairSharing", FIELD_OBJECT, .members = quota_fair_sharing_fields},
    {"admissionScope", FIELD_OBJECT, .members = admission_scope_fields},
    {"concurrentAdmissionPolicy", FIELD_OBJECT, FIELD_IGNORED,
     .note = "a placed job does not move to another flavor"},
    {0},
};

static int upgrade_admission_checks(json_t *spec, const json_t *old, struct findings *findings,
                                    struct error *error)
{
    static const struct field names = {"admissionChecks", FIELD_STRING, FIELD_LIST,
                                       .form = NAME_DNS_SUBDOMAIN};
    if (fields_check_member(spec, "spec", &names, findings, error) < 0)
        return -1;
    json_t *strategy = tree_get(spec, "admissionChecksStrategy");
    const json_t *rules = tree_get(strategy, "admissionChecks");
    /* Only the older version allows a strategy with no checks. */
    if (json_is_object(strategy) && json_object_size(strategy) == (rules ? 1 : 0) &&
        (!rules || (json_is_array(rules) && json_array_size(rules) == 0)))
        tree_remove(spec, "admissionChecksStrategy");

    json_auto_t *converted = json_array();
    TREE_EACH_ITEM (name, tree_get(spec, "admissionChecks"))
        json_array_append_new(converted, json_pack("{sO}", "name", name));
    tree_remove(spec, "admissionChecks");
    if (json_array_size(converted) == 0)
        return 0;
    rules = tree_get(spec, "admissionChecksStrategy", "admissionChecks");
    if (!rules) {
        tree_set(spec, json_incref(converted), "admissionChecksStrategy", "admissionChecks");
        return 0;
    }
    /* A patch that sets one form meets the stored checks in the other, and the new ones count. */
    const json_t *stored = tree_get(old, "spec", "admissionChecksStrategy", "admissionChecks");
    if (tree_equal(rules, stored))
        tree_set(spec, json_incref(converted), "admissionChecksStrategy", "admissionChecks");
    else if (!tree_equal(converted, stored))
        return error_field(error, "spec.admissionChecks",
                           "cannot be used together with spec.admissionChecksStrategy");
    return 0;
}

static void respell(json_t *object, const char *field, const char *from, const char *to)
{
    if (text_equal(tree_string(object, field), from))
        tree_set_string(object, to, field);
}

static int upgrade_cluster_queue(json_t *object, const json_t *old, struct findings *findings,
                                 struct error *error)
{
    json_t *spec = tree_get(object, "spec");
    rules_rename(spec, "cohort", "cohortName");
    respell(tree_get(spec, "flavorFungibility"), "whenCanBorrow", "Borrow", "MayStopSearch");
    respell(tree_get(spec, "flavorFungibility"), "whenCanPreempt", "Preempt", "MayStopSearch");
    return upgrade_admission_checks(spec, old, findings, error);
}

/* Checks that name no flavors go back to the plain list, so that a manifest that uses the list can
 * also drop it. */
static void downgrade_cluster_queue(json_t *object)
{
    json_t *spec = tree_get(object, "spec");
    rules_rename(spec, "cohortName", "cohort");
    json_auto_t *names = json_array();
    TREE_EACH_ITEM (rule, tree_get(spec, "admissionChecksStrategy", "admissionChecks")) {
        if (json_object_size(rule) > 1)
            return;
        json_array_append(names, tree_get(rule, "name"));
    }
    tree_remove(spec, "admissionChecksStrategy");
    if (json_array_size(names) > 0)
        json_object_set(spec, "admissionChecks", names);
}

static int check_policies(json_t *spec, struct error *error)
{
    rules_default(spec, "BestEffortFIFO", "queueingStrategy");
    rules_default(spec, "None", "stopPolicy");
    json_t *fungibility = tree_ensure(spec, "flavorFungibility");
    rules_default(fungibility, "MayStopSearch", "whenCanBorrow");
    rules_default(fungibility, "TryNextFlavor", "whenCanPreempt");
    json_t *preemption = tree_ensure(spec, "preemption");
    rules_default(preemption, "Never", "withinClusterQueue");
    rules_default(preemption, "Never", "reclaimWithinCohort");
    rules_default(preemption, "Never", "borrowWithinCohort", "policy");

    if (*tree_string(fungibility, "preference") &&
        !(text_equal(tree_string(fungibility, "whenCanBorrow"), "TryNextFlavor") &&
          text_equal(tree_string(fungibility, "whenCanPreempt"), "TryNextFlavor")))
        return error_field(error, "spec.flavorFungibility.preference",
                           "needs both whenCanBorrow and whenCanPreempt to be TryNextFlavor");
    if (text_equal(tree_string(preemption, "reclaimWithinCohort"), "Never") &&
        !text_equal(tree_string(preemption, "borrowWithinCohort", "policy"), "Never"))
        return error_field(error, "spec.preemption.borrowWithinCohort.policy",
                           "must be Never while reclaimWithinCohort is Never");
    return 0;
}

static int check_budget(const json_t *object, struct findings *findings, struct error *error)
{
    struct budget budget;
    if (budget_read(object, &budget, error) < 0)
        return -1;
    if (!budget.is_set && tree_get(object, "metadata", "annotations", ANNOTATION_BUDGET_PERIOD))
        findings_warn(findings, "the annotation %s does nothing without %s",
                      ANNOTATION_BUDGET_PERIOD, ANNOTATION_BUDGET);
    return 0;
}

static int check_half_life(json_t *value, const char *path, struct findings *findings,
                           struct error *error)
{
    (void)findings;
    int64_t half_life = 0;
    clock_parse_duration(json_string_value(value), &half_life);
    return half_life > 0 ? 0 : error_field(error, path, "must be longer than 0");
}

static int check_queue_annotations(json_t *object, struct findings *findings, struct error *error)
{
    const struct field fields[] = {
        {ANNOTATION_CLUSTER_SET, FIELD_STRING, FIELD_REQUIRED, .form = NAME_DNS_SUBDOMAIN},
        {ANNOTATION_MINIMUM_RUN, .type = FIELD_DURATION},
        {ANNOTATION_RESERVE_AFTER, .type = FIELD_DURATION},
        {ANNOTATION_ORDER, FIELD_STRING, .choices = FIELD_CHOICES("OldestFirst", "ShortestFirst")},
        {ANNOTATION_USAGE_HALF_LIFE, FIELD_DURATION, .check = check_half_life},
    };
    json_t *annotations = tree_get(object, "metadata", "annotations");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *text = json_string_value(tree_get(annotations, fields[i].name));
        if (!text ||
            (text_equal(fields[i].name, ANNOTATION_RESERVE_AFTER) && text_equal(text, "never")))
            continue;
        if (fields_check_member(annotations, "metadata.annotations", &fields[i], findings, error) <
            0)
            return -1;
    }
    if (tree_get(annotations, ANNOTATION_CLUSTER_SET) &&
        tree_get(object, "spec", "admissionChecksStrategy"))
        findings_warn(findings, "the annotation %s decides the clusters, not the admission check",
                      ANNOTATION_CLUSTER_SET);
    if (tree_get(annotations, ANNOTATION_USAGE_HALF_LIFE) &&
        !text_equal(tree_string(object, "spec", "admissionScope", "admissionMode"),
                    "UsageBasedAdmissionFairSharing"))
        findings_warn(
            findings,
            "the annotation %s orders no jobs unless spec.admissionScope.admissionMode is "
            "UsageBasedAdmissionFairSharing",
            ANNOTATION_USAGE_HALF_LIFE);
    rules_warn_of_unknown_annotations(object,
                                      NAMES(ANNOTATION_CLUSTER_SET, ANNOTATION_MINIMUM_RUN,
                                            ANNOTATION_RESERVE_AFTER, ANNOTATION_ORDER,
                                            ANNOTATION_USAGE_HALF_LIFE, ANNOTATION_BUDGET,
                                            ANNOTATION_BUDGET_PERIOD),
                                      findings);
    return check_budget(object, findings, error);
}

static int admit_cluster_queue(json_t *object, const json_t *old, struct findings *findings,
                               struct error *error)
{
    (void)old;
    json_t *spec = tree_ensure(object, "spec");
    const json_t *checks = tree_get(spec, "admissionChecksStrategy", "admissionChecks");
    const char *checks_path = "spec.admissionChecksStrategy.admissionChecks";
    if (quota_check(spec, "cohortName", error) < 0 || check_policies(spec, error) < 0 ||
        rules_at_most(checks, ADMISSION_CHECK_LIMIT, checks_path, error) < 0 ||
        rules_unique(checks, "name", checks_path, error) < 0 ||
        check_queue_annotations(object, findings, error) < 0)
        return -1;
    if (!tree_get(spec, "namespaceSelector"))
        findings_warn(findings, "spec.namespaceSelector is not set, so this ClusterQueue admits no "
                                "jobs; set it to {} to admit them from every namespace");
    return 0;
}

static void write_budget(struct buffer *text, const json_t *budget)
{
    if (budget)
        buffer_format(text, "%.1f/%s a %s", strtod(tree_string(budget, "usedGpuHours"), NULL),
                      tree_string(budget, "gpuHours"), tree_string(budget, "period"));
}

static const struct column cluster_queue_columns[] = {
    NAME_COLUMN,
    {"Cohort", "Where it borrows and lends", .path = TREE_PATH("spec", "cohortName")},
    ACTIVE_COLUMN,
    PENDING_COLUMN,
    ADMITTED_COLUMN,
    {"Usage", "Used and nominal quota, over all flavors", .write = quota_write_usage_of_nominal},
    AGE_COLUMN,
    {"Strategy", "How its jobs queue", TREE_PATH("spec", "queueingStrategy"), .flags = COLUMN_WIDE},
    {"Cluster Set", "The ClusterSet that it names",
     TREE_PATH("metadata", "annotations", ANNOTATION_CLUSTER_SET), .flags = COLUMN_WIDE},
    BUDGET_COLUMN,
    MESSAGE_COLUMN,
    {0},
};

static const struct resource_behavior cluster_queue_behavior = {
    .upgrade = upgrade_cluster_queue,
    .fields = (const struct field[]){{"spec", FIELD_OBJECT, .members = cluster_queue_spec}, {0}},
    .admit = admit_cluster_queue,
    .downgrade = downgrade_cluster_queue,
    .columns = cluster_queue_columns,
};

const struct resource cluster_queue_resource = {
    IN_KUEUE_GROUP("clusterqueues"), .kind = "ClusterQueue", .singular = "clusterqueue",
    .short_names = NAMES("cq"),      .has_status = true,     .behavior = &cluster_queue_behavior,
};

static const struct field cohort_spec[] = {
    {"parentName", FIELD_STRING, .form = NAME_DNS_SUBDOMAIN},
    {"resourceGroups", FIELD_OBJECT, FIELD_LIST, .members = quota_group_fields},
    {"fairSharing", FIELD_OBJECT, .members = quota_fair_sharing_fields},
    {0},
};

static int admit_cohort(json_t *object, const json_t *old, struct findings *findings,
                        struct error *error)
{
    (void)old, (void)findings;
    const json_t *spec = tree_ensure(object, "spec");
    if (text_equal(tree_string(spec, "parentName"), tree_string(object, "metadata", "name")))
        return error_field(error, "spec.parentName", "must not be the cohort itself");
    return quota_check(spec, "parentName", error);
}

static const struct column cohort_columns[] = {
    NAME_COLUMN,
    {"Parent", "The cohort that it belongs to", .path = TREE_PATH("spec", "parentName")},
    {"Quota", "Its own nominal quota, over all flavors", .write = quota_write_nominal},
    AGE_COLUMN,
    {0},
};

static const struct resource_behavior cohort_behavior = {
    .fields = (const struct field[]){{"spec", FIELD_OBJECT, .members = cohort_spec}, {0}},
    .admit = admit_cohort,
    .columns = cohort_columns,
};

const struct resource cohort_resource = {
    IN_KUEUE_GROUP("cohorts"),  .kind = "Cohort",   .singular = "cohort",
    .short_names = NAMES("co"), .has_status = true, .behavior = &cohort_behavior,
};

static const struct field local_queue_spec[] = {
    {"clusterQueue", FIELD_STRING, FIELD_REQUIRED, .form = NAME_DNS_SUBDOMAIN},
    {"stopPolicy", FIELD_STRING, .choices = stop_policies},
    {"fairSharing", FIELD_OBJECT, .members = quota_fair_sharing_fields},
    {0},
};

static int upgrade_local_queue(json_t *object, const json_t *old, struct findings *findings,
                               struct error *error)
{
    (void)old, (void)findings, (void)error;
    rules_rename(tree_get(object, "status"), "flavorUsage", "flavorsUsage");
    return 0;
}

static void downgrade_local_queue(json_t *object)
{
    rules_rename(tree_get(object, "status"), "flavorsUsage", "flavorUsage");
}

static int admit_local_queue(json_t *object, const json_t *old, struct findings *findings,
                             struct error *error)
{
    rules_default(object, "None", "spec", "stopPolicy");
    rules_warn_of_unknown_annotations(object, NAMES(ANNOTATION_BUDGET, ANNOTATION_BUDGET_PERIOD),
                                      findings);
    if (check_budget(object, findings, error) < 0)
        return -1;
    return rules_immutable(object, old, error, "spec", "clusterQueue");
}

static const struct column local_queue_columns[] = {
    NAME_COLUMN,
    {"ClusterQueue", "Whose quota it uses", .path = TREE_PATH("spec", "clusterQueue")},
    ACTIVE_COLUMN,
    PENDING_COLUMN,
    ADMITTED_COLUMN,
    {"Usage", "Quota in use, over all flavors", .write = quota_write_usage},
    AGE_COLUMN,
    BUDGET_COLUMN,
    MESSAGE_COLUMN,
    {0},
};

static const struct resource_behavior local_queue_behavior = {
    .upgrade = upgrade_local_queue,
    .fields =
        (const struct field[]){{"spec", FIELD_OBJECT, FIELD_REQUIRED, .members = local_queue_spec},
                               {0}},
    .admit = admit_local_queue,
    .downgrade = downgrade_local_queue,
    .columns = local_queue_columns,
};

const struct resource local_queue_resource = {
    IN_KUEUE_GROUP("localqueues"),
    .kind = "LocalQueue",
    .singular = "localqueue",
    .short_names = NAMES("queue", "queues", "lq"),
    .namespaced = true,
    .has_status = true,
    .behavior = &local_queue_behavior,
};
