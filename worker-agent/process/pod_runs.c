#include "worker-agent/process/pod_runs.h"

#include "common/base/text.h"

/* Replaces the container's run with one that remembers the last run to have ended. */
static json_t *next_run(json_t *state, const char *container)
{
    json_auto_t *last = json_incref(tree_get(state, "runs", container));
    json_t *run = json_pack("{sO* sO*}", "restarts", tree_get(last, "restarts"), "previous",
                            tree_get(last, "exitCode") ? last : tree_get(last, "previous"));
    json_object_del(last, "previous");
    tree_set(state, run, "runs", container);
    return run;
}

void pod_runs_wait(json_t *state, const char *container, const char *reason)
{
    tree_set_string(next_run(state, container), reason, "waiting");
}

void pod_runs_start(json_t *state, const char *container, int64_t restarts, int64_t now)
{
    json_t *run = next_run(state, container);
    tree_set(run, json_integer(restarts), "restarts");
    tree_set(run, json_integer(now), "startedAt");
}

void pod_runs_end(json_t *state, const char *container, int64_t exit_code, int64_t now)
{
    json_t *run = tree_ensure(state, "runs", container);
    tree_set(run, json_integer(now), "endedAt");
    tree_set(run, json_integer(exit_code), "exitCode");
    tree_set_string(run, exit_code == 0 ? "Completed" : "Error", "reason");
}

void pod_runs_close(json_t *state, const json_t *containers, int64_t now)
{
    const char *culprit = tree_string(state, "container");
    TREE_EACH_ITEM (item, containers) {
        const char *name = tree_as_string(item);
        json_t *run = tree_get(state, "runs", name);
        bool blameless = *culprit && !text_equal(name, culprit) && !run;
        if (tree_get(run, "waiting") && tree_get(run, "previous"))
            tree_set(state, json_incref(tree_get(run, "previous")), "runs", name);
        else if (!tree_get(run, "waiting") && !tree_get(run, "exitCode") &&
                 tree_get(state, "exitCode"))
            pod_runs_end(state, name, blameless ? 0 : tree_integer(state, 0, "exitCode"), now);
    }
}
