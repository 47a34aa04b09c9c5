#include "manager/election/rules.h"

#define RETRY (CLOCK_SECOND / 4)
/* A watch shows every renewal, so a candidate reads only when one is overdue. */
#define OVERDUE (RULES_RENEWAL + RULES_RENEWAL / 2)
#define POLL (CLOCK_SECOND / 2)
/* The leader could not renew while the API server was down. It gets this long to do so. */
#define GRACE_AFTER_OUTAGE (3 * CLOCK_SECOND)
/* The leader of a Lease that was just deleted puts it back at its next renewal. */
#define GRACE_FOR_ABSENCE (RULES_RENEWAL + RETRY)

/* How long a candidate lets those with better data go first. */
#define YIELD_BEHIND (CLOCK_SECOND / 4)
#define YIELD_STALE CLOCK_SECOND
/* Less than the next, since an empty replica could not fetch this one's history. */
#define YIELD_UNREACHABLE (3 * CLOCK_SECOND / 2)
#define YIELD_EMPTY (2 * CLOCK_SECOND)

static int64_t later(int64_t left, int64_t right)
{
    return left > right ? left : right;
}

static int64_t sooner(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

bool rules_hold(const struct rules *rules, int64_t now)
{
    return rules->leads && now < rules->held_until;
}

bool rules_are_in_touch(const struct rules *rules, int64_t now)
{
    return rules->has_looked && now - rules->heard_at <= RULES_TIMEOUT;
}

bool rules_find_whole(const struct rules *rules, struct rules_position data)
{
    const struct rules_lease *last = &rules->inherited;
    /* Data with no epoch is that of a manager from before there was a Lease. */
    if (data.is_empty || !last->exists)
        return !data.is_empty && data.epoch == 0;
    return last->is_caught_up && data.epoch == last->epoch &&
           (last->has_end ? data.number >= last->end : last->is_my_seat);
}

static int64_t time_until_free(const struct rules *rules, const struct rules_lease *lease)
{
    if (!lease->exists && !rules->has_looked)
        return rules->has_peers ? GRACE_FOR_ABSENCE : 0;
    /* Deleting a Lease does not stop its holder. */
    if (!lease->exists)
        return rules->lease.is_vacant || rules->lease.is_mine ? 0 : rules->lease.duration;
    /* The folder's lock shows that its last process has ended. Later on, a holder with the same
     * seat can only be a clone, and the two would take the Lease from each other for ever. */
    bool is_own = lease->is_mine || (lease->is_my_seat && !rules->has_looked);
    return lease->is_vacant || is_own ? 0 : lease->duration;
}

static bool allows_term_to_go_on(const struct rules *rules, int64_t now)
{
    /* After a lapse, whole terms may have come and gone before the Lease was deleted. */
    if (!rules->lease.exists)
        return rules_hold(rules, now);
    return rules->lease.is_mine && rules->lease.epoch == rules->epoch;
}

/* The cluster showed `lease` at some time between `asked_at` and `now`. */
static void take_lease(struct rules *rules, const struct rules_lease *lease, int64_t asked_at,
                       int64_t now)
{
    if (!rules->has_looked || lease->exists != rules->lease.exists ||
        lease->version != rules->lease.version)
        rules->free_at = now + time_until_free(rules, lease);
    if (rules->has_looked && !rules_are_in_touch(rules, asked_at))
        rules->in_touch_since = now;
    rules->has_looked = true;
    rules->heard_at = now;
    rules->lease = *lease;
    rules->is_lease_suspect = false;
    rules->highest_epoch = later(rules->highest_epoch, lease->epoch);
    rules->leads = rules->leads && allows_term_to_go_on(rules, now);
}

static bool take_watched(struct rules *rules, const struct rules_event *event)
{
    /* Only a read can tell a Lease that is back from an old event about one that has gone. */
    if (!rules->lease.exists || event->lease.version <= rules->lease.version)
        return false;
    rules->was_overtaken = true;
    take_lease(rules, &event->lease, event->now, event->now);
    return true;
}

static bool take_answer(struct rules *rules, const struct rules_event *event)
{
    enum rules_request request = rules->request;
    rules->request = RULES_NO_REQUEST;
    /* Otherwise an answer is believed even if its version is lower, as after etcd was restored. */
    bool is_outdated = rules->was_overtaken && event->lease.version < rules->lease.version;
    if (!is_outdated)
        take_lease(rules, &event->lease, rules->sent_at, event->now);
    if (request == RULES_ACQUIRE)
        rules->leads = rules->lease.is_mine && rules->highest_epoch == rules->epoch &&
                       event->now >= rules->abstains_until;
    if (rules->leads && request != RULES_READ && rules->sent_at > rules->doubted_at)
        rules->held_until = rules->sent_at + RULES_HOLD;
    return !is_outdated;
}

static void take_failure(struct rules *rules, bool is_refusal, int64_t now)
{
    /* A leader just tries again. If the first try landed, the second is refused. */
    rules->is_lease_suspect |= is_refusal || !rules->leads;
    rules->request = RULES_NO_REQUEST;
    rules->renew_at = now;
    rules->quiet_until = is_refusal ? now : now + RETRY;
}

static bool take_event(struct rules *rules, const struct rules_event *event)
{
    switch (event->kind) {
    case RULES_TICK:
        break;
    case RULES_WATCHED:
        return take_watched(rules, event);
    case RULES_ANSWERED:
        return take_answer(rules, event);
    case RULES_REFUSED:
    case RULES_FAILED:
        take_failure(rules, event->kind == RULES_REFUSED, event->now);
        break;
    case RULES_DOUBTED:
        rules->held_until = rules->doubted_at = event->now;
        rules->renew_at = sooner(rules->renew_at, later(event->now + 1, rules->sent_at + RETRY));
        break;
    case RULES_HASTENED:
        rules->renew_at = event->now;
        rules->is_lease_suspect |= !rules->leads;
        break;
    case RULES_RIVALLED:
        rules->is_lease_suspect |= event->epoch > rules->highest_epoch;
        rules->highest_epoch = later(rules->highest_epoch, event->epoch);
        rules->leads = rules->leads && event->epoch <= rules->epoch;
        break;
    case RULES_RESIGNED:
        rules->leads = false;
        rules->abstains_until = event->until;
        break;
    }
    return false;
}

static int64_t time_to_yield(const struct rules *rules, struct rules_position data)
{
    const struct rules_lease *lease = &rules->lease;
    if (!rules->has_peers)
        return 0;
    if (!lease->exists)
        return data.is_empty ? YIELD_STALE : 0;
    if (data.is_empty)
        return YIELD_EMPTY;
    if (data.is_unreachable)
        return YIELD_UNREACHABLE;
    if (data.epoch < lease->epoch)
        return YIELD_STALE;
    return lease->has_end && data.number < lease->end ? YIELD_BEHIND : 0;
}

static int64_t time_of_bid(const struct rules *rules, struct rules_position data)
{
    int64_t free_at = rules->free_at;
    if (rules->in_touch_since && !rules->lease.is_vacant && !rules->lease.is_mine)
        free_at = later(free_at, rules->in_touch_since + GRACE_AFTER_OUTAGE);
    /* No other replica may take a Lease that is still this one's, so there is none to yield to. */
    int64_t yield = rules->lease.is_mine ? 0 : time_to_yield(rules, data);
    return later(free_at + yield, rules->abstains_until);
}

/* The next request, and in `due` its time. */
static enum rules_request plan(const struct rules *rules, const struct rules_event *event,
                               int64_t *due)
{
    *due = event->now;
    if (!rules->has_looked || rules->is_lease_suspect)
        return RULES_READ;
    if (rules->leads) {
        *due = rules->lease.exists ? rules->renew_at : event->now;
        return RULES_RENEW;
    }
    if (rules->lease.is_mine && event->now < rules->abstains_until)
        return RULES_RELEASE;
    if (!rules_are_in_touch(rules, event->now))
        return RULES_READ;
    int64_t bid_at = time_of_bid(rules, event->data);
    int64_t read_at = rules->heard_at + (rules->was_overtaken ? OVERDUE : POLL);
    *due = sooner(bid_at, read_at);
    return bid_at <= later(read_at, event->now) ? RULES_ACQUIRE : RULES_READ;
}

static void note_sending(struct rules *rules, enum rules_request request,
                         const struct rules_event *event)
{
    rules->request = request;
    rules->sent_at = event->now;
    rules->was_overtaken = false;
    if (request != RULES_READ)
        rules->renew_at = event->now + RULES_RENEWAL;
    if (request != RULES_ACQUIRE)
        return;
    /* The date keeps epochs rising when the Lease and every folder have been lost. */
    rules->epoch =
        later(later(rules->highest_epoch, event->data.epoch) + 1, event->date / CLOCK_SECOND);
    rules->inherited = rules->lease;
    rules->held_until = 0;
}

struct rules_outcome rules_step(struct rules *rules, const struct rules_event *event)
{
    int64_t now = event->now;
    struct rules_outcome outcome = {.took_lease = take_event(rules, event)};
    outcome.timed_out = rules->request && now >= rules->sent_at + RULES_TIMEOUT;
    if (outcome.timed_out) {
        take_failure(rules, false, now);
        rules->quiet_until = now;
    }
    if (!rules->request) {
        enum rules_request next = plan(rules, event, &outcome.wake_at);
        outcome.wake_at = later(outcome.wake_at, rules->quiet_until);
        if (outcome.wake_at <= now)
            note_sending(rules, outcome.request = next, event);
    }
    if (rules->request)
        outcome.wake_at = rules->sent_at + RULES_TIMEOUT;
    if (rules_hold(rules, now))
        outcome.wake_at = sooner(outcome.wake_at, rules->held_until);
    return outcome;
}
