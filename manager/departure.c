/* A replica's way out. A leader first lets the writes under way finish, winds down, has a standby's
 * copy catch up, and releases the Lease. Meanwhile, and for a moment afterwards, the replica relays
 * what still comes to it, so that no request fails. */
#include "common/base/log.h"
#include "common/base/timer.h"
#include "manager/replication/standbys.h"
#include "manager/roles.h"

/* For a balancer to see that /readyz fails. */
#define NOTICE (2 * CLOCK_SECOND)
#define RELEASE_PATIENCE CLOCK_SECOND
/* When all replicas stop at once, none takes over. */
#define SUCCESSOR_PATIENCE (3 * CLOCK_SECOND)
#define LOOK_INTERVAL (CLOCK_SECOND / 10)

static bool has_successor(const struct replica *replica)
{
    if (!replica->membership->url || replica->has_failed)
        return false;
    if (!roles_workings(replica))
        return replica->is_announced;
    const struct standbys *standbys = replication_standbys(replica->membership->replication);
    for (size_t index = 0; index < standbys_count(standbys); index++)
        if (standbys_get(standbys, index).is_connected)
            return true;
    /* The standbys may have yet to find a term that has only just begun. */
    return replica->readiness.has_been_ready && standbys_count(standbys) == 0 &&
           json_array_size(election_peers(replica->election)) > 0;
}

static void note_drained(void *context)
{
    struct replica *replica = context;
    replica->departure.is_drained = true;
    roles_settle_soon(replica);
}

void departure_begin(struct replica *replica)
{
    struct departure *departure = &replica->departure;
    if (departure->has_begun)
        return;
    *departure = (struct departure){.has_begun = true, .has_successor = has_successor(replica)};
    if (departure->has_successor)
        http_server_drain(front_server(replica->front), NOTICE, note_drained, replica);
    roles_settle_soon(replica);
}

static void note_writes_done(void *context)
{
    struct replica *replica = context;
    replica->departure.are_writes_done = true;
    roles_settle_soon(replica);
}

static void resign(struct replica *replica, int64_t end)
{
    replica->departure.resigned_at = clock_monotonic();
    if (replica->election)
        election_resign(replica->election, end, CLOCK_NEVER);
}

static void advance_hand_over(struct replica *replica)
{
    struct departure *departure = &replica->departure;
    switch (leadership_stage(replica->leadership)) {
    case LEADERSHIP_STARTING:
    case LEADERSHIP_FAILED:
        roles_end_term(replica);
        break;
    case LEADERSHIP_SERVING:
        if (!departure->has_successor || departure->are_writes_done) {
            leadership_wind_down(replica->leadership);
        } else if (!departure->has_held_writes) {
            log_info("handing over to another replica");
            departure->has_held_writes = true;
            relay_wind_down(replica->relay, note_writes_done);
        }
        break;
    case LEADERSHIP_WOUND_DOWN:
        relay_follow(replica->relay, NULL, 0);
        leadership_hand_over(replica->leadership);
        break;
    case LEADERSHIP_HANDED_OVER:
        roles_end_term(replica);
        resign(replica, leadership_position(replica->membership).number);
        break;
    case LEADERSHIP_WINDING_DOWN:
    case LEADERSHIP_HANDING_OVER:
        break;
    }
}

static bool awaits_release(const struct replica *replica, int64_t now)
{
    return replica->election && election_is_named(replica->election) &&
           election_is_in_touch(replica->election) &&
           now - replica->departure.resigned_at < RELEASE_PATIENCE;
}

static bool awaits_drain(struct replica *replica, int64_t now)
{
    struct departure *departure = &replica->departure;
    if (!departure->has_successor || departure->is_drained)
        return false;
    if (election_leader(replica->election).epoch)
        departure->leaderless_since = 0;
    else if (!departure->leaderless_since)
        departure->leaderless_since = now;
    return !departure->leaderless_since || now - departure->leaderless_since < SUCCESSOR_PATIENCE;
}

void departure_advance(struct replica *replica)
{
    if (!replica->departure.has_begun)
        return;
    if (replica->leadership)
        advance_hand_over(replica);
    if (replica->leadership)
        return;
    if (!replica->departure.resigned_at)
        resign(replica, -1);
    int64_t now = clock_monotonic();
    if (awaits_drain(replica, now) || awaits_release(replica, now)) {
        timer_start_within(replica->settling, LOOK_INTERVAL);
        return;
    }
    replica->has_ended = true;
    if (replica->options->ended)
        replica->options->ended(replica->options->context);
}
