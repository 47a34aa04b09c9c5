#include "manager/attach/rivals.h"

#include <stdlib.h>

#include "common/base/text.h"

/* No two clocks differ by this much, so a Lease that was left behind does not slow every start. */
#define SURELY_DEAD CLOCK_DAY

void rivals_look(struct rivals *rivals, const json_t *list, const char *own_namespace)
{
    json_auto_t *earlier = rivals->renewals;
    free(rivals->live);
    *rivals = (struct rivals){.renewals = json_object()};
    TREE_EACH_ITEM (lease, tree_get(list, "items")) {
        const char *namespace = tree_string(lease, "metadata", "namespace");
        const char *holder = tree_string(lease, "spec", "holderIdentity");
        const char *renewal = tree_string(lease, "spec", "renewTime");
        if (!*holder || text_equal(namespace, own_namespace))
            continue;
        tree_set_string(rivals->renewals, renewal, namespace);
        int64_t date = 0;
        if (!tree_get(earlier, namespace))
            rivals->is_unsure |= clock_parse(renewal, &date) && date > clock_now() - SURELY_DEAD;
        else if (!rivals->live && !text_equal(renewal, tree_string(earlier, namespace)))
            rivals->live = text_format("%s holds the Lease %s/%s", holder, namespace,
                                       tree_string(lease, "metadata", "name"));
    }
}

void rivals_release(struct rivals *rivals)
{
    json_decref(rivals->renewals);
    free(rivals->live);
    *rivals = (struct rivals){0};
}
