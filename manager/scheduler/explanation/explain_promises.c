#include "manager/scheduler/explanation/explain_promises.h"

#include <stdlib.h>

#include "common/base/sorting.h"
#include "common/base/text.h"
#include "common/model/start_estimate.h"
#include "manager/scheduler/fit/planning.h"
#include "manager/scheduler/fit/reserved.h"

typedef ARRAY(int64_t) length_list;

/* The run times that would just end before something in its way, shortest first. */
static length_list list_gaps(const struct search *search)
{
    length_list gaps = {0};
    for (struct claim *promise = claims_first(search->grounds.claims, false); promise;
         promise = claim_next(promise)) {
        const struct claim_terms *terms = claim_terms(promise);
        if (claim_booking(promise)->applied && terms->promised_at != CLOCK_NEVER &&
            terms->deadline > search->now)
            ARRAY_ADD(gaps, terms->deadline - search->now);
    }
    ARRAY_EACH (each, search->clearance.in_the_way)
        if ((*each)->start > search->now)
            ARRAY_ADD(gaps, (*each)->start - search->now);
    sorting_order_numbers(gaps.items, gaps.count);
    return gaps;
}

static bool starts_with_run_time(const struct search *search, int64_t length)
{
    struct search_subject subject = search->subject;
    subject.run_time = (struct run_time){length, RUN_DECLARED};
    SCOPED(search_end) struct search trial;
    search_begin(&trial, &search->grounds, &subject, search->now);
    return plan_find(&trial, false);
}

int64_t explain_find_window(struct search *search)
{
    length_list gaps = list_gaps(search);
    size_t fitting = 0;
    /* Each trial holds the Reservations' quota by itself. */
    clearance_release(&search->clearance);
    for (size_t limit = gaps.count; fitting < limit;) {
        size_t middle = (fitting + limit) / 2;
        if (starts_with_run_time(search, gaps.items[middle]))
            fitting = middle + 1;
        else
            limit = middle;
    }
    reserved_follow_start(search, search->now);
    int64_t window = fitting ? gaps.items[fitting - 1] : 0;
    free(gaps.items);
    return window;
}

char *explain_own_promise(const struct search *search)
{
    const struct claim_terms *terms = claim_terms(search->subject.claim);
    const char *cluster = capacity_name(claim_booking(search->subject.claim)->cluster);
    struct clock_text wait = start_estimate_format_bound(
        terms->promised_at == CLOCK_NEVER ? search->now : terms->promised_at, search->now);
    if (terms->promised_at != CLOCK_NEVER && terms->deadline < terms->promised_at)
        return text_format("jobs have run past their expected times, so its promise on cluster %s "
                           "is put off; they are now taken to end in %s",
                           cluster, wait.text);
    if (terms->promised_at != CLOCK_NEVER)
        return text_format(
            "it is promised quota and room on cluster %s in %s, when the jobs that have them are "
            "expected to have ended%s",
            cluster, wait.text, terms->is_sure ? "" : ", judging by their like");
    const char *cause = search->subject.precedence.goes_first
                            ? "it lost its place through no fault of its own"
                        : terms->is_broken ? "jobs have run past the time that it was promised"
                                           : "it has waited long";
    return terms->quota_only
               ? text_format("%s, so quota is kept for it as it comes free", cause)
               : text_format(
                     "%s, so quota and room on cluster %s are kept for it as they come free", cause,
                     cluster);
}

static bool starts_without_promises(struct search *search)
{
    size_t mark = search->lifted.count;
    search_lift_promises(search);
    bool starts = search->lifted.count > mark && plan_find(search, false);
    search_restore_to(search, mark);
    return starts;
}

char *explain_others_promises(struct search *search, int64_t window)
{
    if (!starts_without_promises(search))
        return NULL;
    if (window <= 0)
        return text_copy("what is free is kept for a job that is ahead of it");
    struct run_time run_time = search->subject.run_time;
    SCOPED_FREE char *own =
        run_time.basis == RUN_UNKNOWN
            ? text_copy("has no expected run time")
            : text_format("is expected to run for %s", clock_format_duration(run_time.length).text);
    return text_format("what is free is promised to a job that is ahead of it, and is lent only to "
                       "jobs that should end within %s; this one %s",
                       clock_format_duration(window).text, own);
}
