#include "manager/api/handlers.h"
#include "manager/auth/tokens.h"

int subresource_details(const struct call *call, struct error *error)
{
    json_auto_t *details = dispatch_describe_job(call->api->dispatch, call->resource,
                                                 call_namespace(call), call->name, error);
    if (!details)
        return -1;
    call_reply(call, 200, details);
    return 0;
}

int subresource_log(const struct call *call, struct error *error)
{
    (void)error;
    dispatch_stream_log(call->api->dispatch, call->resource, call_namespace(call), call->name,
                        call->request);
    return 0;
}

int subresource_token(const struct call *call, struct error *error)
{
    struct store *store = call->api->store;
    if (http_query(call->request, "dryRun"))
        return error_set(error, ERROR_BAD_REQUEST, "dryRun: a token cannot be issued as a trial");
    json_auto_t *cluster = call_fetch(call, error);
    if (!cluster)
        return -1;
    bool revoke = http_query_flag(call->request, "revoke");
    if (revoke && token_table_delete(store, ROLE_AGENT, call->name, error) < 0)
        return -1;
    SCOPED_FREE char *token = tokens_issue(store, ROLE_AGENT, call->name, error);
    if (!token)
        return -1;
    if (revoke)
        fleet_disconnect(dispatch_fleet(call->api->dispatch), call->name, "its token was revoked");
    json_auto_t *reply = json_pack("{ss}", "token", token);
    http_add_header(call->request, "Cache-Control", "no-store");
    call_reply(call, 200, reply);
    return 0;
}
