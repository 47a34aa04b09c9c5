#include "manager/api/handlers.h"
#include "manager/views/details.h"

int subresource_details(const struct call *call, struct error *error)
{
    json_auto_t *details = details_describe_job(call->api->core->jobs, call->resource,
                                                call_namespace(call), call->name, error);
    if (!details)
        return -1;
    call_reply(call, 200, details);
    return 0;
}
