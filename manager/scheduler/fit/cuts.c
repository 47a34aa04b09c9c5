#include "manager/scheduler/fit/cuts.h"

#include <string.h>

static size_t count_sets(const struct scheduler_attempt *attempt)
{
    return resizes_placement(attempt)->pod_set_count;
}

void cuts_try_most(attempt_list *tried, struct scheduler_attempt *attempt, bool only_grown)
{
    if (!resizes_cut_booking(attempt))
        ARRAY_ADD(*tried, attempt);
    for (size_t i = 0; i < count_sets(attempt); i++)
        resizes_cut_pods(attempt)[i] = resizes_spare_pods(attempt, i, only_grown);
    resizes_try_cut(attempt);
}

void cuts_lessen(struct scheduler_attempt *attempt, bool keeps_growth, bool (*fits)(void *context),
                 void *context)
{
    for (size_t i = count_sets(attempt); i-- > 0;) {
        int64_t *pods = &resizes_cut_pods(attempt)[i];
        int64_t enough = *pods;
        int64_t too_few = (keeps_growth ? resizes_spare_pods(attempt, i, true) : 0) - 1;
        /* Most cuts that are needed at all are needed whole, so that is asked first. */
        for (int64_t next = enough - 1; enough - too_few > 1;
             next = too_few + (enough - too_few) / 2) {
            *pods = next;
            resizes_try_cut(attempt);
            *(fits(context) ? &enough : &too_few) = next;
        }
        if (*pods != enough) {
            *pods = enough;
            resizes_try_cut(attempt);
        }
    }
}

bool cuts_has_growth(const struct scheduler_attempt *attempt)
{
    for (size_t i = 0; i < count_sets(attempt); i++)
        if (resizes_spare_pods(attempt, i, true) > 0)
            return true;
    return false;
}

void cuts_undo(struct scheduler_attempt *attempt)
{
    memset(resizes_cut_pods(attempt), 0, count_sets(attempt) * sizeof(int64_t));
    resizes_try_cut(attempt);
}

void cuts_record(struct plan *plan, struct scheduler_attempt *attempt)
{
    if (!resizes_cut_booking(attempt))
        return;
    struct cut cut = {attempt, memory_allocate_array(count_sets(attempt), sizeof(int64_t)),
                      .only_grown = true};
    for (size_t i = 0; i < count_sets(attempt); i++) {
        cut.pods[i] = resizes_cut_pods(attempt)[i];
        cut.total += cut.pods[i];
        cut.only_grown = cut.only_grown && cut.pods[i] <= resizes_spare_pods(attempt, i, true);
    }
    ARRAY_ADD(plan->cuts, cut);
}
