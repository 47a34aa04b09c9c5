/* The functions of adapter.h that do little more than ask the kind. */
#include "adapters/kind.h"
#include "adapters/paths.h"
#include "adapters/shipped_files.h"
#include "adapters/status.h"
#include "common/base/text.h"
#include "common/model/marks.h"

const struct adapter_kind *adapter_kind(const struct adapter *adapter)
{
    return &adapter->kind;
}

bool adapter_ends(const struct adapter *adapter)
{
    return !adapter->endless;
}

bool adapter_pod_set_ends(const struct adapter *adapter, const char *pod_set)
{
    return !text_equal(adapter->serving_pod_set, "*") &&
           !text_equal(adapter->serving_pod_set, pod_set);
}

int adapter_validate(const struct adapter *adapter, json_t *job, struct findings *findings,
                     struct error *error)
{
    const char *given = tree_string(job, "metadata", "name");
    const char *prefix = tree_string(job, "metadata", "generateName");
    if (!*given && !*prefix)
        return error_field(error, "metadata.name", "is required");
    SCOPED_FREE char *name = *given ? text_copy(given) : text_format("%.58sxxxxx", prefix);
    if (adapter->operations->validate(adapter, job, name, findings, error) < 0 ||
        shipped_files_check(job, error) < 0)
        return -1;
    if (adapter->operations->render)
        return 0;
    SCOPED(demand_release) struct demand demand = {0};
    return adapter_demand(adapter, job, NULL, &demand, error);
}

int adapter_check_runnable(const struct adapter *adapter, const json_t *job, struct error *error)
{
    const struct adapter_operations *operations = adapter->operations;
    return operations->check_runnable ? operations->check_runnable(adapter, job, error) : 0;
}

bool adapter_is_suspended(const struct adapter *adapter, const json_t *job)
{
    if (adapter->suspend)
        return json_is_true(path_get(job, adapter->suspend));
    return tree_get(job, "metadata", "annotations", ANNOTATION_STATE) &&
           job_state_is_waiting(job_state_of(job));
}

void adapter_set_suspended(const struct adapter *adapter, json_t *job, bool suspended)
{
    path_set(job, adapter->suspend, json_boolean(suspended));
}

bool adapter_has_managed_by(const struct adapter *adapter)
{
    return adapter->managed_by != NULL;
}

const char *adapter_managed_by(const struct adapter *adapter, const json_t *job)
{
    return tree_as_string(path_get(job, adapter->managed_by));
}

void adapter_set_managed_by(const struct adapter *adapter, json_t *job, const char *manager)
{
    path_set(job, adapter->managed_by, text_is_empty(manager) ? NULL : tree_new_string(manager));
}

int64_t adapter_ttl_seconds(const struct adapter *adapter, const json_t *job)
{
    return tree_as_integer(path_get(job, adapter->ttl), -1);
}

struct adapter_observation adapter_observe(const struct adapter *adapter, const json_t *job)
{
    return adapter->operations->observe(adapter, tree_get(job, "status"));
}

struct adapter_observation adapter_observe_mirror(const struct adapter *adapter,
                                                  const json_t *mirror)
{
    return status_observe_mirror(adapter, tree_get(mirror, "status"));
}

json_t *adapter_status_from_pods(const struct adapter *adapter, const json_t *status,
                                 const struct pod_list *pods)
{
    const struct adapter_operations *operations = adapter->operations;
    return operations->status_from_pods ? operations->status_from_pods(status, pods) : NULL;
}

void adapter_postpone_cleanup(const struct adapter *adapter, json_t *mirror)
{
    if (adapter->operations->postpone_cleanup)
        adapter->operations->postpone_cleanup(mirror);
}

json_t *adapter_leftover(const struct adapter *adapter, const json_t *mirror)
{
    return adapter->operations->leftover &&
                   job_state_is_finished(adapter_observe_mirror(adapter, mirror).state)
               ? adapter->operations->leftover(mirror)
               : NULL;
}

const struct adapter_kind *adapter_namesake(const struct adapter *adapter, const json_t *mirror)
{
    return adapter->operations->namesake ? adapter->operations->namesake(mirror) : NULL;
}

json_t *adapter_translate_status(const struct adapter *adapter, const json_t *origin,
                                 const struct adapter_view *view)
{
    const json_t *present = tree_get(origin, "status");
    json_t *status = json_is_object(present) ? json_deep_copy(present) : json_object();
    struct adapter_view seen = *view;
    if (job_state_is_waiting(view->state) || json_object_size(view->remote) == 0)
        seen.remote = NULL;
    adapter->operations->translate(adapter, origin, &seen, status);
    tree_remove(status, LOCAL_RUN_NOTES);
    return status;
}

/* An operator's status is the translation of its own counts: first at the start, for the times. */
json_t *adapter_simulate_status(const struct adapter *adapter, const json_t *mirror,
                                enum job_state state, int64_t started, int64_t now)
{
    json_t *status = json_object();
    const struct adapter_view views[] = {{.state = JOB_RUNNING, .now = started},
                                         {.state = state, .now = now}};
    for (size_t index = 0; index < COUNT_OF(views); index++) {
        json_auto_t *counts = json_object();
        struct adapter_view view = views[index];
        if (adapter->operations->count_pods)
            adapter->operations->count_pods(adapter, mirror, view.state, counts);
        view.remote = counts;
        adapter->operations->translate(adapter, mirror, &view, status);
    }
    return status;
}
