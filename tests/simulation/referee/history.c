#include "tests/simulation/referee/history.h"

#include <sys/param.h>

#include "tests/simulation/deployment/manager_process.h"
#include "tests/simulation/referee/terms.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/network.h"

#define LOOK_INTERVAL 250
#define TIME_TO_RECONNECT (6 * CLOCK_SECOND)
#define LAST_MOMENTS CLOCK_SECOND

static struct copy {
    int64_t complete_until;
    int64_t disturbed_until;
} copies[MANAGER_PROCESS_MOST];

static bool is_well(int replica)
{
    return manager_process_is_up(replica) &&
           manager_process_loop(replica)->frozen_until < world_elapsed() - LOOK_INTERVAL &&
           !network_is_troubled(manager_process_loop(replica));
}

static void look(void *context)
{
    int leader = terms_leader();
    for (int replica = 0; replica < manager_process_count(); replica++) {
        struct copy *copy = &copies[replica];
        if (records.manager_is_down || !is_well(leader) || !is_well(replica))
            history_note_hitch(replica, 0);
        if (world_elapsed() - MAX(copy->disturbed_until, copies[leader].disturbed_until) >=
            TIME_TO_RECONNECT)
            copy->complete_until = world_elapsed() - LAST_MOMENTS;
    }
    world_after(NULL, LOOK_INTERVAL, look, context);
}

void history_begin(void)
{
    for (int replica = 0; replica < MANAGER_PROCESS_MOST; replica++)
        copies[replica] = (struct copy){.complete_until = LONG_AGO};
    if (manager_process_count() > 1)
        look(NULL);
}

void history_note_hitch(int replica, int64_t duration)
{
    copies[replica].disturbed_until =
        MAX(copies[replica].disturbed_until, world_elapsed() + duration);
}

void history_note_loss(int replica)
{
    copies[replica].complete_until = LONG_AGO;
    history_note_hitch(replica, 0);
}

void history_note_takeover(int replica)
{
    MAP_EACH (struct attempt, attempt, records.attempts) {
        if (attempt->end_shown_at <= copies[replica].complete_until) {
            account_count("past attempts that had to outlast their leader");
            continue;
        }
        attempt->end_shown_at = CLOCK_NEVER;
        attempt->may_lack_history = true;
    }
}

void history_shown(const struct job *job, const json_t *attempts)
{
    if (records.was_restored || job->deleting)
        return;
    MAP_EACH (struct attempt, attempt, records.attempts) {
        if (attempt->job != job)
            continue;
        bool has_ended = tree_get(tree_find(attempts, "id", attempt->id), "endedAt");
        verdict_require(has_ended || attempt->end_shown_at == CLOCK_NEVER, VERDICT_HISTORY,
                        world_format("%s of %s", attempt->id, job->name));
        if (has_ended)
            attempt->end_shown_at = MIN(attempt->end_shown_at, world_elapsed());
    }
}
