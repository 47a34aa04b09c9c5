#include "manager/roles.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/metrics/metrics.h"

/* How long a replica whose term has failed leaves the Lease to the others. */
#define FIRST_FAILURE_PAUSE (3 * CLOCK_SECOND)
#define LONGEST_FAILURE_PAUSE CLOCK_MINUTE

void roles_settle_soon(void *context)
{
    const struct replica *replica = context;
    timer_start(replica->settling, 0);
}

const struct workings *roles_workings(const struct replica *replica)
{
    return replica->leadership ? leadership_workings(replica->leadership) : NULL;
}

enum gossip_service roles_service(const struct replica *replica)
{
    const struct workings *workings = roles_workings(replica);
    if (!workings)
        return GOSSIP_NOT_SERVING;
    return attach_is_ready(workings->attach) && attach_is_registered(workings->attach)
               ? GOSSIP_READY
               : GOSSIP_CATCHING_UP;
}

int roles_write_admin(void *context, struct error *error)
{
    const struct replica *replica = context;
    return identity_write_admin(replica->membership->identity, front_url(replica->front),
                                front_authority(replica->front), error);
}

static void give_up(struct replica *replica, const struct error *failure)
{
    if (replica->departure.has_begun)
        return;
    replica->has_failed = true;
    replica->failure = *failure;
    departure_begin(replica);
}

static struct replica_facts read_facts(void *context)
{
    const struct replica *replica = context;
    const struct membership *membership = replica->membership;
    struct replica_facts facts = {.mode = replica->election ? REPLICA_ELECTED : REPLICA_SOLO,
                                  .name = membership->name,
                                  .url = membership->url,
                                  .namespace = membership->namespace,
                                  .refusal = membership->refusal,
                                  .terms = replica->terms};
    for (size_t index = 0; index < replica->term_start_count && index < ROLES_REMEMBERED_TERMS;
         index++)
        facts.recent_terms += clock_monotonic() - replica->term_starts[index] < CLOCK_HOUR;
    return facts;
}

static void begin_term(struct replica *replica)
{
    relay_follow(replica->relay, NULL, 0);
    /* The counts of an earlier term would show as a sudden rise. */
    if (replica->terms++ > 0)
        metrics_reset();
    replica->leadership = leadership_begin(&(struct leadership_options){
        replica->loop, replica->options, replica->membership, replica->front, replica->election,
        replica, roles_settle_soon, read_facts});
}

void roles_end_term(struct replica *replica)
{
    if (!replica->leadership)
        return;
    relay_follow(replica->relay, NULL, 0);
    leadership_end(TAKE(replica->leadership));
}

/* A disk that is full or failing may recover, and an empty folder would fare no better on it. */
static void recover_from_failed_term(struct replica *replica)
{
    struct error failure = *leadership_failure(replica->leadership);
    roles_end_term(replica);
    if (!replica->membership->url) {
        give_up(replica, &failure);
        return;
    }
    int64_t pause = replica->failure_pause ? replica->failure_pause : FIRST_FAILURE_PAUSE;
    replica->failure_pause = 2 * pause < LONGEST_FAILURE_PAUSE ? 2 * pause : LONGEST_FAILURE_PAUSE;
    log_error("cannot lead, and leaves that to other replicas for %s: %s",
              clock_format_duration(pause).text, failure.message);
    election_resign(replica->election, -1, pause);
    if (failure.kind != ERROR_UNAVAILABLE &&
        replication_set_aside(replica->membership->replication, &failure) < 0)
        log_error("cannot set the database aside: %s", failure.message);
}

static void tend_term(struct replica *replica)
{
    if (leadership_stage(replica->leadership) == LEADERSHIP_FAILED) {
        recover_from_failed_term(replica);
    } else if (!leadership_follow_election(replica->leadership)) {
        log_warning("the Lease is no longer this term's, so this replica steps down");
        roles_end_term(replica);
    } else if (leadership_stage(replica->leadership) == LEADERSHIP_SERVING &&
               !replica->departure.has_held_writes) {
        replica->failure_pause = 0;
        relay_lead(replica->relay);
    }
}

/* Replicas that cannot reach one another would each take over with none of the other's history. */
static int check_leader(const struct replica *replica, struct election_leader leader,
                        struct error *error)
{
    const char *url = replica->membership->url;
    if (!url || !leader.url)
        return error_set(error, ERROR_CONFLICT,
                         "another manager, %s, holds the Lease %s/" ELECTION_LEASE
                         "; to run both, start %s with a --replica-url",
                         leader.name, replica->membership->namespace,
                         url          ? "that one again"
                         : leader.url ? "this one"
                                      : "each");
    if (text_equal(url, leader.url))
        return error_set(error, ERROR_CONFLICT,
                         "--replica-url: the leader already has %s; each replica needs its own",
                         url);
    return 0;
}

static void stand_by(struct replica *replica)
{
    const struct membership *membership = replica->membership;
    struct election_leader leader = election_leader(replica->election);
    struct error error;
    if (!replica->is_announced && election_has_live_rival(replica->election) &&
        check_leader(replica, leader, &error) < 0)
        give_up(replica, &error);
    /* The Lease may still name a process that ran at this address before. */
    const char *url = text_equal(leader.url, membership->url) ? NULL : leader.url;
    relay_follow(replica->relay, url, url ? leader.epoch : 0);
    if (membership->url)
        replication_follow(membership->replication, url, url ? leader.epoch : 0);
}

static void note_leader(struct replica *replica)
{
    struct election_leader leader = election_leader(replica->election);
    if (leader.epoch == 0 || leader.epoch == replica->known_epoch)
        return;
    bool leads = election_epoch(replica->election) != 0;
    if (leads || replica->known_epoch)
        replica->term_starts[replica->term_start_count++ % ROLES_REMEMBERED_TERMS] =
            clock_monotonic();
    replica->known_epoch = leader.epoch;
    if (!leads)
        log_info("standing by; %s has the Lease, in epoch %lld", leader.name,
                 (long long)leader.epoch);
}

/* admin.kubeconfig appears once it can be used. */
static void announce(struct replica *replica)
{
    const struct workings *workings = roles_workings(replica);
    if (replica->is_announced || replica->departure.has_begun ||
        !(workings ? attach_is_registered(workings->attach) : replica->readiness.has_been_ready))
        return;
    struct error error;
    const struct error *failure = workings ? attach_registration_failure(workings->attach) : NULL;
    bool has_peers = replica->membership->url != NULL;
    if ((!failure || has_peers) && roles_write_admin(replica, &error) < 0)
        failure = &error;
    replica->is_announced = !failure || has_peers;
    if (!replica->is_announced)
        give_up(replica, failure);
    else if (failure == &error)
        log_warning("%s", error.message);
}

static bool may_begin_term(struct replica *replica)
{
    const struct election *election = replica->election;
    const struct membership *membership = replica->membership;
    if (replica->leadership || replica->departure.has_begun ||
        (election && !election_is_held(election)))
        return false;
    return !membership->url || election_finds_whole(election, leadership_position(membership)) ||
           replication_seek_better(membership->replication, election_peers(election),
                                   election_epoch(election), roles_settle_soon, replica);
}

void roles_settle(void *context)
{
    struct replica *replica = context;
    if (replica->has_ended)
        return;
    if (replica->leadership)
        tend_term(replica);
    if (replica->election) {
        note_leader(replica);
        gossip_follow_election(replica->gossip);
    }
    if (may_begin_term(replica))
        begin_term(replica);
    if (!replica->leadership && replica->election)
        stand_by(replica);
    if (roles_service(replica) == GOSSIP_READY)
        readiness_note_leading(&replica->readiness, clock_monotonic());
    announce(replica);
    departure_advance(replica);
}
