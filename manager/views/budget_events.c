#include "manager/views/budget_events.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/model/budget.h"

static const json_t *condition_in(const json_t *status)
{
    return tree_find(tree_get(status, "conditions"), "type", BUDGET_CONDITION);
}

int budget_events_write(struct objects *objects, const json_t *object, const json_t *status,
                        struct error *error)
{
    const json_t *before = condition_in(tree_get(object, "status"));
    const json_t *after = condition_in(status);
    bool is_low = text_equal(tree_string(after, "status"), "True");
    if (!after || text_equal(tree_string(before, "reason"), tree_string(after, "reason")) ||
        (!before && !is_low))
        return 0;
    SCOPED_FREE char *reason = text_format("Budget%s", tree_string(after, "reason"));
    return objects_add_event(objects, object, is_low ? "Warning" : "Normal", reason,
                             tree_string(after, "message"), error);
}
