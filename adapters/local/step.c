/* Chooses the operator to play for a kind, and takes one step with it. */
#include <stdlib.h>

#include "adapters/kinds/batch/batch_job.h"
#include "adapters/kinds/job_set/job_set.h"
#include "adapters/kinds/trainer/train_job.h"
#include "adapters/local/controllers.h"
#include "adapters/local/training_environment.h"
#include "common/base/clock.h"

typedef int controller(const struct adapter *adapter, const json_t *mirror,
                       const struct adapter_run *run, struct adapter_step *step,
                       struct error *error);

static controller *controller_of(const struct adapter *adapter)
{
    if (adapter == &batch_job_adapter)
        return job_controller_step;
    if (adapter == &job_set_adapter)
        return job_set_controller_step;
    if (adapter == &train_job_adapter)
        return trainer_controller_step;
    return training_environment_of(adapter) ? training_operator_step : NULL;
}

bool adapter_runs_locally(const struct adapter *adapter)
{
    return controller_of(adapter) != NULL;
}

static void drop_actions(struct adapter_step *step)
{
    for (size_t index = 0; index < step->remove_count; index++)
        free(step->remove[index]);
    free(step->remove);
    for (size_t index = 0; index < step->create_count; index++)
        json_decref(step->create[index]);
    free(step->create);
    *step = (struct adapter_step){step->status, .end_pods = step->end_pods, .wake_at = CLOCK_NEVER};
}

void adapter_step_release(struct adapter_step *step)
{
    drop_actions(step);
    json_decref(step->status);
    *step = (struct adapter_step){0};
}

static bool is_finished(const struct adapter *adapter, const json_t *status)
{
    return job_state_is_finished(adapter->operations->observe(adapter, status).state);
}

int adapter_local_step(const struct adapter *adapter, const json_t *mirror,
                       const struct adapter_run *run, struct adapter_step *step,
                       struct error *error)
{
    *step = (struct adapter_step){0};
    controller *play = controller_of(adapter);
    if (!play)
        return error_set(error, ERROR_INVALID,
                         "a %s needs its operator, so it runs only on Kubernetes",
                         adapter->kind.kind);
    step->status = run->status ? json_deep_copy(run->status) : json_object();
    step->wake_at = CLOCK_NEVER;
    if (is_finished(adapter, run->status))
        return 0;
    if (play(adapter, mirror, run, step, error) < 0) {
        adapter_step_release(step);
        return -1;
    }
    if (is_finished(adapter, step->status))
        drop_actions(step);
    return 0;
}
