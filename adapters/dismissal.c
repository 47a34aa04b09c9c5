/* Which pods a shrink ends. See resize.h. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "adapters/kind.h"
#include "adapters/resize.h"
#include "common/base/text.h"

static bool is_live_in(const struct pod_status *pod, const struct pod_set_placement *set)
{
    return pod_status_is_live(pod) && text_equal(pod->pod_set, set->name);
}

/* One that has been given up is about to go without its node. */
static bool cannot_end(const struct pod_status *pod)
{
    return pod_status_is_stranded(pod) && !pod->given_up;
}

/* `pod` may be NULL. */
static struct dismissal dismissal_of(const struct pod_status *pod)
{
    bool stays = pod && cannot_end(pod);
    return (struct dismissal){pod ? pod->node : NULL, stays, stays};
}

/* Pods that are numbered. Kubeflow's operator names them JOB-SET-NUMBER, as a simulated worker does
 * for every kind, and both end those whose numbers are beyond the count. */

/* -1 if its name is not of that form. */
static int64_t number_of(const struct pod_status *pod)
{
    const char *dash = pod->name ? strrchr(pod->name, '-') : NULL;
    size_t length = strlen(pod->pod_set);
    int64_t number;
    if (!dash || (size_t)(dash - pod->name) <= length || dash[-(ptrdiff_t)length - 1] != '-' ||
        strncmp(dash - length, pod->pod_set, length) != 0 || !text_to_integer(dash + 1, &number))
        return -1;
    return number;
}

int64_t adapter_count_leavers(const struct pod_set_placement *set, const struct pod_list *pods)
{
    int64_t leavers = -1;
    for (const struct pod_status *pod = pods->items; pod && pod < pods->items + pods->count;
         pod++) {
        if (!is_live_in(pod, set))
            continue;
        int64_t number = number_of(pod);
        if (number < 0)
            return -1;
        leavers = MAX(leavers, 0) + (number >= set->count);
    }
    return leavers;
}

static void order_by_number(const struct pod_set_placement *set, const struct pod_list *pods,
                            struct dismissal_order *order)
{
    SCOPED_FREE const struct pod_status **staying =
        memory_allocate_array((size_t)set->count + 1, sizeof(const struct pod_status *));
    size_t used = 0;
    for (size_t index = 0; index < pods->count; index++) {
        const struct pod_status *pod = &pods->items[index];
        if (!is_live_in(pod, set))
            continue;
        int64_t number = number_of(pod);
        if (number < set->count)
            staying[number] = pod;
        else if ((int64_t)used < set->leaving)
            order->items[used++] = dismissal_of(pod);
    }
    used = (size_t)set->leaving;
    int64_t released = set->released;
    for (int64_t number = set->count; number-- > 0 && used < order->count;) {
        if (!staying[number] && released > 0)
            released--;
        else
            order->items[used++] = dismissal_of(staying[number]);
    }
}

/* Pods that are chosen by their state. Those that are ending come first, and then those that do not
 * exist, since a lower count ends no pod until it is below the number that are left. */
static void order_by_state(const struct adapter *adapter, const struct pod_set_placement *set,
                           const struct pod_list *pods, struct dismissal_order *order)
{
    SCOPED_FREE const struct pod_status **active =
        memory_allocate_array(pods->count + 1, sizeof(const struct pod_status *));
    size_t count = 0;
    for (size_t index = 0; index < pods->count; index++)
        if (is_live_in(&pods->items[index], set) && !pods->items[index].terminating)
            active[count++] = &pods->items[index];
    adapter->operations->sort_for_dismissal(active, count);
    size_t first_active = order->count - MIN(count, order->count);
    for (size_t index = first_active; index < order->count; index++)
        order->items[index] = dismissal_of(active[index - first_active]);

    size_t used = 0;
    size_t replaced = 0;
    for (int stranded = 0; stranded <= 1; stranded++)
        for (size_t index = 0; index < pods->count; index++) {
            const struct pod_status *pod = &pods->items[index];
            if (!is_live_in(pod, set) || !pod->terminating || cannot_end(pod) != stranded)
                continue;
            if (used < first_active)
                order->items[used++] = dismissal_of(pod);
            else
                replaced += (size_t)stranded;
        }
    /* A stranded pod that has been replaced takes over the charge of the first that goes. */
    for (size_t index = 0; index < order->count && replaced > 0; index++) {
        replaced -= !order->items[index].keeps_quota;
        order->items[index].keeps_quota = true;
    }
}

struct dismissal_order adapter_dismissal_order(const struct adapter *adapter,
                                               const struct pod_set_placement *set,
                                               const struct pod_list *pods)
{
    bool is_numbered = adapter_count_leavers(set, pods) >= 0;
    int64_t charged = pod_set_placement_charged(set);
    if (charged <= 0 || !(is_numbered || adapter->operations->sort_for_dismissal))
        return (struct dismissal_order){0};
    struct dismissal_order order = {memory_allocate_array((size_t)charged, sizeof *order.items),
                                    (size_t)charged};
    if (is_numbered)
        order_by_number(set, pods, &order);
    else
        order_by_state(adapter, set, pods, &order);
    return order;
}
