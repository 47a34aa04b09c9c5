#include "common/model/job_state.h"

#include "common/base/text.h"
#include "common/document/tree.h"
#include "common/model/marks.h"

static const char *const names[] = {
    [JOB_PENDING] = "Pending", [JOB_HELD] = "Held",         [JOB_PLACED] = "Placed",
    [JOB_RUNNING] = "Running", [JOB_STOPPING] = "Stopping", [JOB_SUCCEEDED] = "Succeeded",
    [JOB_FAILED] = "Failed",
};

const char *job_state_name(enum job_state state)
{
    return names[state];
}

bool job_state_parse(const char *name, enum job_state *state)
{
    for (size_t index = 0; index < COUNT_OF(names); index++)
        if (text_equal(name, names[index])) {
            *state = (enum job_state)index;
            return true;
        }
    return false;
}

enum job_state job_state_of(const json_t *origin)
{
    enum job_state state = JOB_PENDING;
    job_state_parse(tree_string(origin, "metadata", "annotations", ANNOTATION_STATE), &state);
    return state;
}

bool job_state_is_waiting(enum job_state state)
{
    return state == JOB_PENDING || state == JOB_HELD;
}

bool job_state_is_finished(enum job_state state)
{
    return state == JOB_SUCCEEDED || state == JOB_FAILED;
}
