#include <stdlib.h>

#include "common/base/text.h"
#include "manager/api/handlers.h"
#include "manager/api/task.h"
#include "manager/auth/tokens.h"
#include "manager/views/details.h"
#include "manager/views/start_view.h"

static bool is_prepared(const struct call *call)
{
    return start_view_prepare(call->api->core->jobs, call->resource, call_namespace(call),
                              call->name);
}

static json_t *describe(const struct call *call, struct error *error)
{
    bool sees_all =
        text_equal(call->caller.role, ROLE_ADMIN) || text_equal(call->caller.role, ROLE_VIEWER);
    return details_describe_job(call->api->core->jobs, call->resource, call_namespace(call),
                                call->name, sees_all, error);
}

static enum task_progress describe_when_prepared(void *state, const struct call *call,
                                                 struct task_step *step, struct error *error)
{
    (void)state;
    if (!is_prepared(call))
        return TASK_MORE;
    json_auto_t *details = describe(call, error);
    if (!details)
        return TASK_FAILED;
    tree_append(&step->output, details);
    buffer_append_text(&step->output, "\n");
    return TASK_DONE;
}

int subresource_details(const struct call *call, struct error *error)
{
    static const struct task_kind kind = {.step = describe_when_prepared, .destroy = free};
    if (!is_prepared(call))
        return task_start(call, &kind, NULL, error);
    json_auto_t *details = describe(call, error);
    if (!details)
        return -1;
    call_reply(call, 200, details);
    return 0;
}
