#include "tests/simulation/referee/resizes.h"

#include <sys/param.h>

#include "common/base/text.h"
#include "tests/simulation/deployment/old_agent.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/world.h"

static int size_of(const struct job *job, const json_t *placement)
{
    int size = 0;
    TREE_EACH_ITEM (set, tree_get(placement, "podSets")) {
        int count = (int)tree_integer(set, 0, "count");
        size = job->form == FORM_STAGED ? MAX(size, count) : size + count;
    }
    return size;
}

/* An order may leave before the manager has shown that a job waits again. */
static bool has_any_job_waited(int64_t since)
{
    MAP_EACH (struct job, job, records.jobs)
        if ((job->submitted_at <= world_elapsed() && job->waited_until >= since) ||
            text_equal(job->shown, "Stopping") ||
            (text_equal(job->shown, "Held") && job->resumed_at != LONG_AGO))
            return true;
    return false;
}

static void check_resize(struct attempt *attempt, int size)
{
    const char *name = attempt->job->name;
    int64_t since = MAX(attempt->since, attempt->next_resize_since);
    account_note("%s of %s is resized from %d to %d", attempt->id, name, attempt->size, size);
    account_count(size > attempt->size ? "growths" : "shrinks");
    verdict_require(!old_agent_serves(attempt->cluster), VERDICT_RESIZE_BOUNDS, name);
    verdict_require(size >= attempt->size || has_any_job_waited(since), VERDICT_NEEDLESS_SHRINK,
                    name);
    verdict_require(attempt->resized_since <= world_elapsed() - PLAN_RESIZE_INTERVAL,
                    VERDICT_RESIZE_INTERVAL, name);
    attempt->resized_since = MAX(since, attempt->resized_since + PLAN_RESIZE_INTERVAL);
}

void resizes_decided(struct attempt *attempt, const json_t *placement)
{
    const struct job *job = attempt->job;
    int64_t generation = tree_integer(placement, 0, "generation");
    int size = size_of(job, placement);
    if (attempt->size && generation <= attempt->generation)
        return;
    verdict_require(size >= records_fewest_pods(job) && size <= records_most_pods(job),
                    VERDICT_RESIZE_BOUNDS, job->name);
    /* A restored manager may only be catching up with a resize that it had forgotten. */
    if (attempt->size && !attempt->predates_data_loss)
        check_resize(attempt, size);
    attempt->generation = generation;
    attempt->size = size;
    attempt->largest_size = MAX(attempt->largest_size, size);
    attempt->charged_pods = -1;
}

void resizes_shown(struct attempt *attempt, const json_t *placement, int64_t asked_at)
{
    resizes_decided(attempt, placement);
    if (tree_integer(placement, 0, "generation") == attempt->generation)
        attempt->next_resize_since = MAX(attempt->next_resize_since, asked_at);
}
