#include "common/base/text.h"
#include "manager/api/handlers.h"
#include "manager/recovery/orphan_removal.h"
#include "manager/store/audit_table.h"

int orphans_read(const struct call *call, struct error *error)
{
    json_auto_t *cluster = call_fetch(call, error);
    if (!cluster)
        return -1;
    json_auto_t *reply = json_pack(
        "{so}", "orphans", orphans_describe(call->api->core->orphans, call->name, SIZE_MAX));
    call_reply(call, 200, reply);
    return 0;
}

int orphans_remove(const struct call *call, struct error *error)
{
    if (http_query(call->request, "dryRun"))
        return error_set(error, ERROR_BAD_REQUEST, "dryRun: GET lists orphans and removes none");
    json_auto_t *cluster = call_fetch(call, error);
    json_auto_t *request = cluster ? call_read_json(call, error) : NULL;
    const struct core *core = call->api->core;
    const struct orphan_removal removal = {core->jobs,          core->clusters, core->restore,
                                           core->orphans,       cluster,        request,
                                           call->caller.subject};
    if (!request || orphan_removal_order(&removal, error) < 0)
        return -1;
    SCOPED_FREE char *detail =
        text_format("%zu of them", json_array_size(tree_get(request, "attempts")));
    const struct audit_row row = {.user = call->caller.subject,
                                  .token = call->caller.id,
                                  .verb = "delete",
                                  .resource = WORKER_CLUSTER_KEY "/orphans",
                                  .name = call->name,
                                  .detail = detail};
    if (audit_table_add(call->api->store, &row, error) < 0)
        return -1;
    call_reply(call, 202, request);
    return 0;
}
