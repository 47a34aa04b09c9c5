#include "common/base/text.h"
#include "manager/api/handlers.h"
#include "manager/api/task.h"
#include "manager/recovery/orphan_removal.h"
#include "manager/store/audit_table.h"

enum {
    STEP_ORPHANS = 500
};

struct walk {
    char *after; /* the ID of the last that was sent, or NULL */
};

static enum task_progress send_orphans(void *state, const struct call *call, struct task_step *step,
                                       struct error *error)
{
    (void)error;
    struct walk *walk = state;
    if (!walk->after)
        buffer_append_text(&step->output, "{\"orphans\":[");
    json_auto_t *batch = orphans_describe(call->api->core->orphans, call->name,
                                          walk->after ? walk->after : "", STEP_ORPHANS);
    TREE_EACH_ITEM (orphan, batch) {
        buffer_append_text(&step->output, walk->after ? "," : "");
        tree_append(&step->output, orphan);
        text_replace(&walk->after, tree_string(orphan, "attempt"));
    }
    if (json_array_size(batch) == STEP_ORPHANS)
        return TASK_MORE;
    buffer_append_text(&step->output, "]}\n");
    return TASK_DONE;
}

static void destroy_walk(void *state)
{
    struct walk *walk = state;
    free(walk->after);
    free(walk);
}

int orphans_read(const struct call *call, struct error *error)
{
    static const struct task_kind kind = {.step = send_orphans, .destroy = destroy_walk};
    json_auto_t *cluster = call_fetch(call, error);
    return cluster ? task_start(call, &kind, memory_allocate(sizeof(struct walk)), error) : -1;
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
