#include "manager/api/handlers.h"

int checkup_read(const struct call *call, struct error *error)
{
    const struct api *api = call->api;
    json_auto_t *reply = json_pack("{s[]}", "findings");
    json_t *findings = tree_get(reply, "findings");
    api->admin_hook.check_up(api->admin_hook.context, findings);
    if (api->attach)
        tree_set(reply, attach_check_up(api->attach, findings), "attachment");
    if (store_check(api->store, error) < 0)
        return -1;
    scheduler_check_up(jobs_scheduler(api->core->jobs), findings);
    call_reply(call, 200, reply);
    return 0;
}
