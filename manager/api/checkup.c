#include "common/model/checkup.h"
#include "manager/api/handlers.h"
#include "manager/api/replicas.h"

int checkup_read(const struct call *call, struct error *error)
{
    const struct api *api = call->api;
    json_auto_t *reply = json_pack("{s[]}", "findings");
    json_t *findings = tree_get(reply, "findings");
    if (store_last_failure(api->store))
        checkup_fix(checkup_add(findings, CHECKUP_CONNECTION, CHECKUP_FAULT,
                                "the manager cannot store changes: %s",
                                store_last_failure(api->store)),
                    "See that its disk has room. Until then no agent can connect, and the other "
                    "findings may be out of date.");
    api->admin_hook.check_up(api->admin_hook.context, findings);
    replicas_check_up(api, findings);
    tree_set(reply, clusters_are_open(api->core->clusters) ? NULL : json_true(), "agentsKeptOut");
    if (api->attach)
        tree_set(reply, attach_check_up(api->attach, findings), "attachment");
    if (store_check(api->store, error) < 0)
        return -1;
    node_counts_check_up(api->core, findings);
    scheduler_check_up(jobs_scheduler(api->core->jobs), findings);
    call_reply(call, 200, reply);
    return 0;
}
