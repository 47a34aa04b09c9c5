#include "manager/api/handlers.h"

int subresource_details(const struct call *call, struct error *error)
{
    json_auto_t *details = dispatch_describe_job(call->api->dispatch, call->resource,
                                                 call_namespace(call), call->name, error);
    if (!details)
        return -1;
    call_reply(call, 200, details);
    return 0;
}
