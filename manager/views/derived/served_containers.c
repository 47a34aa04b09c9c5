/* A container's status is made from its run. Where a report has no runs, its reason, exit code and
 * restarts are about one container, and the others have a run only where the phase tells it. The
 * runs in this file borrow all that they point to. */
#include "manager/views/derived/served_containers.h"

#include "common/base/clock.h"
#include "common/base/text.h"

enum {
    /* With the reason ContainerStatusUnknown, a kubelet's word for an end that it did not see. */
    EXIT_UNSEEN = 137
};

/* One container of one pod. */
struct container {
    const json_t *pod;
    const struct pod_status *report;
    const char *name;
    const struct container_status *reported; /* or NULL */
    bool is_subject;                         /* of the report's reason and exit code */
    bool is_init;
};

static const char *text_or(const char *text, const char *fallback)
{
    return text_is_empty(text) ? fallback : text;
}

const char *served_containers_exit_reason(const struct pod_status *report)
{
    const char *reason = report->phase == POD_FAILED ? report->reason : NULL;
    return text_or(report->exit_reason, text_or(reason, "Error"));
}

const char *served_containers_subject(const json_t *pod, const struct pod_status *report)
{
    const json_t *containers = tree_get(pod, "spec", "containers");
    const char *main_one = report->container_count > 0 ? report->containers[0].name : "";
    if (!tree_find(containers, "name", main_one))
        main_one = tree_string(json_array_get(containers, 0), "name");
    return text_or(report->container, main_one);
}

/* False if it is not known. `run` may come to point to `failed`. */
static bool infer_run(const struct container *container, struct container_run *run,
                      struct container_run *failed)
{
    const struct pod_status *report = container->report;
    bool has_failed = container->is_subject && report->exit_code != 0;
    *failed = (struct container_run){.has_exit_code = true,
                                     .exit_code = report->exit_code,
                                     .reason = (char *)served_containers_exit_reason(report)};
    *run = (struct container_run){0};
    if (report->phase == POD_FAILED) {
        if (has_failed)
            *run = *failed;
        else if (container->is_init || !report->log_kept || !container->is_subject)
            return false;
    } else if (container->is_subject && (report->phase == POD_PENDING || report->waiting)) {
        run->waiting = (char *)text_or(report->reason, "");
    } else if (container->is_init || report->phase == POD_PENDING) {
        return false;
    } else {
        run->has_exit_code = report->phase == POD_SUCCEEDED;
    }
    run->restarts = container->is_subject ? report->restarts : 0;
    run->previous = has_failed && pod_status_is_live(report) ? failed : NULL;
    return true;
}

/* The container of an ended pod neither runs nor waits to restart. */
static struct container_run end_run(struct container_run run)
{
    if (run.waiting && run.previous) {
        struct container_run ended = *run.previous;
        ended.restarts = run.restarts;
        ended.id = ended.id ? ended.id : run.id;
        return ended;
    }
    if (!run.waiting && !run.has_exit_code) {
        run.has_exit_code = true;
        run.exit_code = EXIT_UNSEEN;
        run.reason = (char *)"ContainerStatusUnknown";
    }
    return run;
}

/* Tools such as stern read a container's log once for each ID that they see. */
static json_t *make_id(const struct container *container, const struct container_run *run,
                       int64_t number)
{
    if (!text_is_empty(run->id))
        return tree_new_string(run->id);
    return json_sprintf("ferry://%s-%s-%lld", tree_string(container->pod, "metadata", "uid"),
                        container->name, (long long)number);
}

/* kubectl prints a missing time as the year 1. So a first run is taken to start with its pod, and
 * anything else to have happened when the manager heard of it. */
static json_t *make_time(const struct container *container, int64_t instant, bool is_first)
{
    if (instant == 0 && !is_first)
        instant = container->report->seen_at;
    return instant > 0 ? json_string(clock_format(instant).text)
                       : json_incref(tree_get(container->pod, "metadata", "creationTimestamp"));
}

/* `number` counts the container's runs from 0. */
static json_t *make_state(const struct container *container, const struct container_run *run,
                          int64_t number)
{
    const struct pod_status *report = container->report;
    if (run->waiting) {
        bool is_explained = container->is_subject && text_equal(run->waiting, report->reason);
        return json_pack("{s{ss ss*}}", "waiting", "reason",
                         text_or(run->waiting, "ContainerCreating"), "message",
                         is_explained ? report->message : NULL);
    }
    json_t *started = make_time(container, run->started_at, number == 0);
    if (!run->has_exit_code)
        return json_pack("{s{so*}}", "running", "startedAt", started);
    return json_pack("{s{sI ss so* so* so*}}", "terminated", "exitCode", (json_int_t)run->exit_code,
                     "reason", text_or(run->reason, run->exit_code == 0 ? "Completed" : "Error"),
                     "startedAt", started, "finishedAt", make_time(container, run->ended_at, false),
                     "containerID", make_id(container, run, number));
}

static json_t *make_status(const struct container *container, const char *image,
                           const struct container_run *run)
{
    const struct pod_status *report = container->report;
    int64_t restarts = run->restarts;
    bool ready = !run->waiting && !run->has_exit_code && report->phase == POD_RUNNING &&
                 !report->node_problem && !(container->reported && container->reported->unready);
    json_t *status = json_pack("{ss ss ss sb sI so}", "name", container->name, "image", image,
                               "imageID", "", "ready", ready, "restartCount", (json_int_t)restarts,
                               "state", make_state(container, run, restarts));
    const struct container_run *previous = run->previous;
    if (previous && previous->has_exit_code)
        tree_set(status,
                 make_state(container, previous,
                            run->waiting || restarts <= 0 ? restarts : restarts - 1),
                 "lastState");
    const struct container_run *last_started = run->waiting ? previous : run;
    if (last_started)
        tree_set(status, make_id(container, last_started, restarts), "containerID");
    return status;
}

json_t *served_containers_list(const json_t *pod, const struct pod_status *report, bool is_init)
{
    json_t *statuses = json_array();
    if (report->phase == POD_UNKNOWN)
        return statuses;
    const char *subject = served_containers_subject(pod, report);
    TREE_EACH_ITEM (spec, tree_get(pod, "spec", is_init ? "initContainers" : "containers")) {
        const char *name = tree_string(spec, "name");
        const struct container container = {.pod = pod,
                                            .report = report,
                                            .name = name,
                                            .reported = pod_status_find_container(report, name),
                                            .is_subject = text_equal(name, subject),
                                            .is_init = is_init};
        struct container_run run;
        struct container_run failed;
        if (container.reported && container.reported->run)
            run = *container.reported->run;
        else if (!infer_run(&container, &run, &failed))
            continue;
        if (!pod_status_is_live(report))
            run = end_run(run);
        json_array_append_new(statuses, make_status(&container, tree_string(spec, "image"), &run));
    }
    return statuses;
}
