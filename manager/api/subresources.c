#include "common/base/text.h"
#include "manager/api/handlers.h"
#include "manager/auth/tokens.h"
#include "manager/views/details.h"

int subresource_details(const struct call *call, struct error *error)
{
    bool sees_all =
        text_equal(call->caller.role, ROLE_ADMIN) || text_equal(call->caller.role, ROLE_VIEWER);
    json_auto_t *details = details_describe_job(call->api->core->jobs, call->resource,
                                                call_namespace(call), call->name, sees_all, error);
    if (!details)
        return -1;
    call_reply(call, 200, details);
    return 0;
}
