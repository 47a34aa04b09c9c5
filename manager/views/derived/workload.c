/* A Kueue Workload, from the job and its last attempt. */
#include <ctype.h>
#include <string.h>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/model/job_state.h"
#include "common/model/marks.h"
#include "manager/views/derived/kind.h"
#include "manager/views/derived/parts.h"

enum {
    HASH_LENGTH = 5
};

/* KIND-NAME-HASH, as in Kueue. */
static char *name_of(const json_t *job)
{
    const char *uid = tree_string(job, "metadata", "uid");
    char digest[CRYPTO_SHA256_SIZE];
    crypto_sha256_hex(uid, strlen(uid), digest);
    char *name = text_format("%s-%s-%.*s", tree_string(job, "kind"),
                             tree_string(job, "metadata", "name"), HASH_LENGTH, digest);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return name;
}

static json_t *guess_jobs(const char *name)
{
    const char *first = strchr(name, '-');
    const char *last = strrchr(name, '-');
    json_t *jobs = json_array();
    if (first != last)
        json_array_append_new(jobs, json_stringn(first + 1, (size_t)(last - first - 1)));
    return jobs;
}

static size_t list(struct basis *basis, const struct pod_list *pods, struct source *sources)
{
    (void)pods;
    sources[0] = (struct source){.basis = basis, .name = name_of(basis->job)};
    return 1;
}

static const char *job_uid(const struct source *source)
{
    return tree_string(source->basis->job, "metadata", "uid");
}

static bool is_same_object(const struct source *left, const struct source *right)
{
    return text_equal(job_uid(left), job_uid(right));
}

static bool has_same_charge(const struct placement *left, const struct placement *right)
{
    if (left->pod_set_count != right->pod_set_count)
        return false;
    for (size_t index = 0; index < left->pod_set_count; index++)
        if (pod_set_placement_charged(&left->pod_sets[index]) !=
            pod_set_placement_charged(&right->pod_sets[index]))
            return false;
    return true;
}

static bool is_unchanged(const struct source *left, const struct source *right)
{
    const struct lifecycle_attempt *one = &left->basis->attempt.life;
    const struct lifecycle_attempt *other = &right->basis->attempt.life;
    return one->progress == other->progress && one->order == other->order &&
           one->charged == other->charged &&
           has_same_charge(&left->basis->attempt.placement, &right->basis->attempt.placement) &&
           tree_equal(left->basis->job, right->basis->job);
}

static json_t *make_spec(struct basis *basis, bool is_placed)
{
    const json_t *metadata = tree_get(basis->job, "metadata");
    const char *queue = tree_string(metadata, "labels", LABEL_QUEUE);
    bool held = text_equal(tree_string(metadata, "annotations", ANNOTATION_HOLD), "true");
    json_auto_t *templates = basis_templates(basis);
    json_t *spec =
        json_pack("{ss sb so* so}", "queueName", *queue ? queue : DEFAULT_QUEUE, "active", !held,
                  "priority", is_placed ? json_integer(basis->attempt.placement.priority) : NULL,
                  "podSets", json_deep_copy(templates));
    TREE_EACH_ITEM (set, tree_get(spec, "podSets"))
        if (tree_equal(tree_get(set, "minCount"), tree_get(set, "count")))
            tree_remove(set, "minCount");
    const char *class = tree_string(metadata, "labels", LABEL_PRIORITY_CLASS);
    if (*class)
        tree_set(spec,
                 json_pack("{ss ss ss}", "group", "kueue.x-k8s.io", "kind", "WorkloadPriorityClass",
                           "name", class),
                 "priorityClassRef");
    int64_t seconds;
    if (text_to_integer(tree_string(metadata, "labels", LABEL_MAX_EXECUTION_TIME), &seconds))
        tree_set(spec, json_integer(seconds), "maximumExecutionTimeSeconds");
    return spec;
}

static json_t *make_assignment(const struct pod_set_placement *set, bool is_charged)
{
    /* Once all is given back, the size that it last had says more. */
    int64_t count = is_charged ? pod_set_placement_charged(set) : set->count;
    json_t *flavors = json_object();
    for (size_t index = 0; index < set->flavor_count; index++)
        tree_set_string(flavors, set->flavors[index].flavor, set->flavors[index].resource);
    json_auto_t *requests = requests_encode(&set->requests);
    json_t *usage = json_object();
    amounts_add(usage, requests, count);
    return json_pack("{ss sI so so}", "name", set->name, "count", (json_int_t)count, "flavors",
                     flavors, "resourceUsage", usage);
}

static const char *cluster_queue_of(const struct placement *placement)
{
    return placement->cluster_queue ? placement->cluster_queue : "";
}

static json_t *make_admission(const struct placement *placement, bool is_charged)
{
    json_t *assignments = json_array();
    for (size_t index = 0; index < placement->pod_set_count; index++)
        json_array_append_new(assignments,
                              make_assignment(&placement->pod_sets[index], is_charged));
    return json_pack("{ss so}", "clusterQueue", cluster_queue_of(placement), "podSetAssignments",
                     assignments);
}

static void add_condition(json_t *status, const char *type, bool holds, const char *reason,
                          const char *message, const char *time)
{
    json_array_append_new(tree_get(status, "conditions"),
                          json_pack("{ss ss ss ss ss}", "type", type, "status",
                                    holds ? "True" : "False", "reason", reason, "message", message,
                                    "lastTransitionTime", time));
}

static void describe_placed(json_t *status, const struct basis *basis)
{
    const struct attempt_row *attempt = &basis->attempt;
    const struct placement *placement = &basis->attempt.placement;
    const struct clock_text time = basis_format_time(attempt->life.placed_at);
    SCOPED_FREE char *reserved =
        text_format("Charged to the ClusterQueue %s", cluster_queue_of(placement));
    SCOPED_FREE char *admitted = text_format("Placed on cluster %s", attempt->cluster);
    tree_set(status, make_admission(placement, attempt->life.charged), "admission");
    tree_set_string(status, attempt->cluster, "clusterName");
    add_condition(status, "QuotaReserved", true, "QuotaReserved", reserved, time.text);
    add_condition(status, "Admitted", true, "Admitted", admitted, time.text);
}

static json_t *make_status(const struct source *source, bool is_placed)
{
    const json_t *metadata = tree_get(source->basis->job, "metadata");
    const struct attempt_row *attempt = source->basis->has_attempt ? &source->basis->attempt : NULL;
    enum job_state state = job_state_of(source->basis->job);
    const char *message = tree_string(metadata, "annotations", ANNOTATION_MESSAGE);
    const struct lifecycle_attempt *life = &source->basis->attempt.life;
    const struct clock_text last_step =
        basis_format_time(life->ended_at != CLOCK_NEVER ? life->ended_at : life->placed_at);
    const char *since = attempt ? last_step.text : tree_string(metadata, "creationTimestamp");
    json_t *status = json_pack("{s[]}", "conditions");
    if (is_placed)
        describe_placed(status, source->basis);
    if (job_state_is_waiting(state))
        add_condition(status, "QuotaReserved", false, job_state_name(state),
                      source->why ? source->why : message, since);
    if (attempt && (job_state_is_waiting(state) || state == JOB_STOPPING))
        add_condition(status, "Evicted", true, attempt->reason, attempt->message, since);
    const char *finished = tree_string(metadata, "annotations", ANNOTATION_FINISHED_AT);
    if (job_state_is_finished(state))
        add_condition(status, "Finished", true, job_state_name(state), message,
                      *finished ? finished : since);
    return status;
}

static json_t *make_labels(const struct source *source)
{
    json_t *labels = derived_labels_create(source->basis->job);
    tree_set_string(labels, job_uid(source), "kueue.x-k8s.io/job-uid");
    return labels;
}

static json_t *build(const struct source *source)
{
    struct basis *basis = source->basis;
    bool is_placed = basis->has_attempt && !job_state_is_waiting(job_state_of(basis->job));
    json_t *workload = derived_object_create(basis->job, "kueue.x-k8s.io/v1beta2", "Workload",
                                             source->name, job_uid(source));
    tree_set(workload, make_labels(source), "metadata", "labels");
    tree_set(workload, make_spec(basis, is_placed), "spec");
    tree_set(workload, make_status(source, is_placed), "status");
    return workload;
}

static json_t *outline(const struct source *source)
{
    return json_pack("{s{so}}", "metadata", "labels", make_labels(source));
}

const struct derived_kind derived_workload_kind = {
    DERIVED_WORKLOADS, list, is_same_object, is_unchanged, build, outline, guess_jobs};
