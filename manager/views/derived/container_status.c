/* A container's status is made from its run. Where a report has no runs, its reason, exit code and
 * restarts are about one container, and the others have a run only where the phase tells it. */
#include "manager/views/derived/container_status.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/views/derived/served_status.h"

enum {
    /* With the reason ContainerStatusUnknown, a kubelet's word for an end that it did not see. */
    EXIT_UNSEEN = 137
};

static bool has_phase(const json_t *report, const char *phase)
{
    return text_equal(tree_string(report, "phase"), phase);
}

static const char *text_or(const char *text, const char *fallback)
{
    return *text ? text : fallback;
}

const char *container_status_exit_reason(const json_t *report)
{
    const char *reason = has_phase(report, "Failed") ? tree_string(report, "reason") : "";
    return text_or(tree_string(report, "exitReason"), text_or(reason, "Error"));
}

const char *container_status_culprit(const json_t *pod, const json_t *report)
{
    const json_t *containers = tree_get(pod, "spec", "containers");
    const char *main_one = tree_as_string(json_array_get(tree_get(report, "containers"), 0));
    if (!tree_find(containers, "name", main_one))
        main_one = tree_string(json_array_get(containers, 0), "name");
    return text_or(tree_string(report, "container"), main_one);
}

static json_t *failed_run(const json_t *report)
{
    return json_pack("{sO ss}", "exitCode", tree_get(report, "exitCode"), "reason",
                     container_status_exit_reason(report));
}

/* NULL if it is not known. New reference. */
static json_t *infer_run(const json_t *report, bool is_culprit, bool is_init)
{
    bool has_failed = is_culprit && tree_integer(report, 0, "exitCode") != 0;
    json_t *run = NULL;
    if (has_phase(report, "Failed"))
        run = has_failed                                                  ? failed_run(report)
              : !is_init && tree_is_true(report, "logKept") && is_culprit ? json_object()
                                                                          : NULL;
    else if (is_culprit && (has_phase(report, "Pending") || tree_is_true(report, "waiting")))
        run = json_pack("{ss}", "waiting", tree_string(report, "reason"));
    else if (!is_init && has_phase(report, "Succeeded"))
        run = json_pack("{si}", "exitCode", 0);
    else if (!is_init && has_phase(report, "Running"))
        run = json_object();
    if (run && is_culprit)
        tree_set(run, json_integer(tree_integer(report, 0, "restarts")), "restarts");
    if (run && has_failed && served_status_is_live(report))
        tree_set(run, failed_run(report), "previous");
    return run;
}

/* The container of an ended pod neither runs nor waits to restart. New reference. */
static json_t *end_run(json_t *run)
{
    json_t *ended = json_copy(run);
    json_t *previous = tree_get(run, "previous");
    if (tree_get(run, "waiting") && previous) {
        tree_remove(ended, "waiting");
        tree_remove(ended, "previous");
        json_object_update(ended, previous);
    } else if (!tree_get(run, "waiting") && !tree_get(run, "exitCode")) {
        tree_set(ended, json_integer(EXIT_UNSEEN), "exitCode");
        tree_set_string(ended, "ContainerStatusUnknown", "reason");
    }
    return ended;
}

/* One container of one pod. */
struct subject {
    const json_t *pod, *report;
    const char *name;
};

/* Tools such as stern read a container's log once for each ID that they see. */
static json_t *make_id(const struct subject *subject, const json_t *run, int64_t number)
{
    if (*tree_string(run, "id"))
        return json_incref(tree_get(run, "id"));
    return json_sprintf("ferry://%s-%s-%lld", tree_string(subject->pod, "metadata", "uid"),
                        subject->name, (long long)number);
}

/* kubectl prints a missing time as the year 1. So a first run is taken to start with its pod, and
 * anything else to have happened when the manager heard of it. */
static json_t *make_time(const struct subject *subject, const json_t *run, const char *member,
                         bool is_first)
{
    int64_t seen = is_first ? 0 : tree_integer(subject->report, 0, "seenAt");
    int64_t instant = tree_integer(run, seen, member);
    return instant > 0 ? json_string(clock_format(instant).text)
                       : json_incref(tree_get(subject->pod, "metadata", "creationTimestamp"));
}

/* `number` counts the container's runs from 0. */
static json_t *make_state(const struct subject *subject, const json_t *run, int64_t number)
{
    if (tree_get(run, "waiting")) {
        bool is_explained =
            text_equal(subject->name, container_status_culprit(subject->pod, subject->report)) &&
            tree_equal(tree_get(run, "waiting"), tree_get(subject->report, "reason"));
        const json_t *message = is_explained ? tree_get(subject->report, "message") : NULL;
        return json_pack("{s{ss ss*}}", "waiting", "reason",
                         text_or(tree_string(run, "waiting"), "ContainerCreating"), "message",
                         json_string_value(message));
    }
    json_t *started = make_time(subject, run, "startedAt", number == 0);
    if (!tree_get(run, "exitCode"))
        return json_pack("{s{so*}}", "running", "startedAt", started);
    int64_t code = tree_integer(run, 0, "exitCode");
    return json_pack("{s{sI ss so* so* so*}}", "terminated", "exitCode", (json_int_t)code, "reason",
                     text_or(tree_string(run, "reason"), code == 0 ? "Completed" : "Error"),
                     "startedAt", started, "finishedAt", make_time(subject, run, "endedAt", false),
                     "containerID", make_id(subject, run, number));
}

static json_t *make_status(const struct subject *subject, const json_t *container,
                           const json_t *run)
{
    const json_t *report = subject->report;
    int64_t restarts = tree_integer(run, 0, "restarts");
    bool waits = tree_get(run, "waiting") != NULL;
    bool ready = !waits && !tree_get(run, "exitCode") && has_phase(report, "Running") &&
                 !tree_get(report, "nodeProblem") &&
                 !tree_contains_string(tree_get(report, "unready"), subject->name);
    json_t *status =
        json_pack("{ss ss ss sb sI so}", "name", subject->name, "image",
                  tree_string(container, "image"), "imageID", "", "ready", ready, "restartCount",
                  (json_int_t)restarts, "state", make_state(subject, run, restarts));
    const json_t *previous = tree_get(run, "previous");
    if (tree_get(previous, "exitCode"))
        tree_set(status,
                 make_state(subject, previous, waits || restarts <= 0 ? restarts : restarts - 1),
                 "lastState");
    if (!waits || previous)
        tree_set(status, make_id(subject, waits ? previous : run, restarts), "containerID");
    return status;
}

json_t *container_status_list(const json_t *pod, const json_t *report, bool is_init)
{
    json_t *statuses = json_array();
    if (has_phase(report, "Unknown"))
        return statuses;
    TREE_EACH_ITEM (container, tree_get(pod, "spec", is_init ? "initContainers" : "containers")) {
        const struct subject subject = {pod, report, tree_string(container, "name")};
        bool is_culprit = text_equal(subject.name, container_status_culprit(pod, report));
        json_t *reported = tree_get(report, "runs", subject.name);
        json_auto_t *run = json_is_object(reported) ? json_incref(reported)
                                                    : infer_run(report, is_culprit, is_init);
        if (!run)
            continue;
        json_auto_t *shown = served_status_is_live(report) ? json_incref(run) : end_run(run);
        json_array_append_new(statuses, make_status(&subject, container, shown));
    }
    return statuses;
}
