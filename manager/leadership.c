#include "manager/leadership.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/attach/tie.h"
#include "manager/identity/ledger.h"
#include "manager/replication/standbys.h"
#include "manager/store/backup.h"

/* How long a hand-over waits for a standby's copy, during which nothing is placed. */
#define COPY_PATIENCE CLOCK_SECOND
/* How long a leader that can store nothing keeps the Lease from a standby that can. */
#define STORE_PATIENCE (10 * CLOCK_SECOND)

struct leadership {
    struct leadership_options options;
    enum leadership_stage stage;
    struct error failure;
    struct term term;
    int64_t began_on; /* a date */
    int64_t blocked;  /* how long its start has stopped the loop */
    struct ledger *ledger;
    struct workings *workings;

    int64_t stored_at; /* monotonic; when its store was last seen to be well */
    bool is_lapsed;    /* as the workings were last told */
    bool was_found_unheld;
};

struct rules_position leadership_position(const struct membership *membership)
{
    struct replication_position position = replication_position(membership->replication);
    return (struct rules_position){.is_empty = position.is_empty || position.is_unusable,
                                   .epoch = position.epoch,
                                   .number = position.commit};
}

static void enter(struct leadership *leadership, enum leadership_stage stage)
{
    leadership->stage = stage;
    leadership->options.changed(leadership->options.context);
}

static bool is_held(void *context)
{
    struct leadership *leadership = context;
    const struct election *election = leadership->options.election;
    bool holds = !election ||
                 (election_epoch(election) == leadership->term.epoch && election_is_held(election));
    leadership->was_found_unheld |= !holds;
    return holds;
}

static void doubt(void *context)
{
    const struct leadership *leadership = context;
    if (leadership->options.election)
        election_doubt(leadership->options.election);
}

static void note_blocking(struct leadership *leadership, int64_t since)
{
    leadership->blocked += clock_monotonic() - since;
    if (leadership->options.election)
        election_note_slow_start(leadership->options.election, leadership->blocked);
}

static int write_admin(void *context, struct error *error)
{
    const struct leadership_options *options = &((const struct leadership *)context)->options;
    return identity_write_admin(options->membership->identity, front_url(options->front),
                                front_authority(options->front), error);
}

static void check_up(void *context, json_t *findings)
{
    const struct leadership *leadership = context;
    front_check_up(leadership->options.front, findings);
    identity_check_up(leadership->options.membership->identity, findings);
    ledger_check_up(leadership->ledger, findings);
}

static struct replica_facts read_facts(void *context)
{
    struct leadership *leadership = context;
    struct replica_facts facts = leadership->options.facts(leadership->options.context);
    facts.epoch = leadership->term.epoch;
    facts.leads_since = leadership->began_on;
    facts.is_lapsed = !is_held(leadership);
    facts.standbys = replication_standbys(leadership->options.membership->replication);
    return facts;
}

static void start_workings(void *context)
{
    struct leadership *leadership = context;
    const struct leadership_options *options = &leadership->options;
    const struct attach_options attach = {
        options->membership->attachment, membership_lease_namespace(options->membership),
        &leadership->term, .context = options->context, .state_changed = options->changed};
    int64_t since = clock_monotonic();
    int result = workings_start(leadership->workings, &attach, &leadership->failure);
    note_blocking(leadership, since);
    if (result < 0) {
        enter(leadership, LEADERSHIP_FAILED);
        return;
    }
    struct api *api = leadership->workings->api;
    api_set_admin_hook(api, (struct api_admin_hook){write_admin, check_up, leadership});
    api_set_replica_hook(api, (struct api_replica_hook){read_facts, leadership});
    /* Nothing is sent to a manager with no peers until it is ready. */
    if (leadership->term.has_peers)
        api_hold_users(api, leadership->term.is_whole);
    if (options->election)
        election_note_started(options->election);
    enter(leadership, LEADERSHIP_SERVING);
}

static int open_data(struct leadership *leadership, struct error *error)
{
    const struct leadership_options *options = &leadership->options;
    const struct membership *membership = options->membership;
    struct store *store =
        replication_lead(membership->replication, leadership->term.epoch,
                         options->election ? election_last_epoch(options->election) : 0, error);
    if (store)
        leadership->workings = workings_open(options->loop, options->manager, store, error);
    SCOPED_FREE char *restore_stage = NULL;
    if (!leadership->workings ||
        tie_ensure(store, leadership->workings->objects,
                   upstream_identity(membership->attachment->upstream),
                   kube_client_config(membership_client(membership))->server, error) < 0 ||
        store_get_setting(store, BACKUP_SETTING, &restore_stage, error) < 0)
        return -1;
    leadership->term.is_whole &= text_is_empty(restore_stage);
    return store_commit(store, error);
}

struct leadership *leadership_begin(const struct leadership_options *options)
{
    const struct membership *membership = options->membership;
    struct election *election = options->election;
    int64_t since = clock_monotonic();
    replication_follow(membership->replication, NULL, 0);
    struct rules_position data = leadership_position(membership);
    struct leadership *leadership = memory_allocate(sizeof *leadership);
    leadership->options = *options;
    leadership->term = (struct term){.epoch = election ? election_epoch(election) : 0,
                                     .is_whole = election ? election_finds_whole(election, data)
                                                          : !data.is_empty && data.epoch == 0,
                                     .has_peers = membership->url != NULL,
                                     .context = leadership,
                                     .is_held = is_held,
                                     .doubt = doubt};
    int result = open_data(leadership, &leadership->failure);
    note_blocking(leadership, since);
    leadership->began_on = clock_now();
    if (result < 0) {
        enter(leadership, LEADERSHIP_FAILED);
        return leadership;
    }
    if (election)
        log_info("leading, in epoch %lld, with %s", (long long)leadership->term.epoch,
                 leadership->term.is_whole ? "all of the last leader's data"
                 : data.is_empty           ? "no data but the cluster's"
                                           : "data that may trail the last leader's");
    leadership->ledger = ledger_start(&(struct ledger_options){
        options->loop, election ? membership_client(membership) : NULL, membership->namespace,
        leadership->workings->store, &leadership->term, membership->identity, leadership,
        start_workings});
    return leadership;
}

static void close_workings(struct leadership *leadership)
{
    ledger_destroy(TAKE(leadership->ledger));
    workings_close(TAKE(leadership->workings));
}

void leadership_end(struct leadership *leadership)
{
    if (!leadership)
        return;
    close_workings(leadership);
    replication_resign(leadership->options.membership->replication);
    free(leadership);
}

enum leadership_stage leadership_stage(const struct leadership *leadership)
{
    return leadership->stage;
}

const struct error *leadership_failure(const struct leadership *leadership)
{
    return &leadership->failure;
}

const struct workings *leadership_workings(const struct leadership *leadership)
{
    return leadership->workings && leadership->workings->api ? leadership->workings : NULL;
}

const char *leadership_obstacle(const struct leadership *leadership)
{
    return leadership->ledger ? ledger_problem(leadership->ledger) : NULL;
}

static void follow_lease(struct leadership *leadership, struct attach *attach)
{
    /* The Lease may have lapsed and been renewed since the last call, and a part noticed. */
    bool was_noticed = leadership->was_found_unheld && !leadership->is_lapsed;
    bool is_lapsed = !is_held(leadership);
    if (is_lapsed && !leadership->is_lapsed)
        log_warning("the Lease has not been renewed in time; nothing is placed until it is");
    else if (!is_lapsed && leadership->is_lapsed)
        log_info("the Lease has been renewed, so this term goes on");
    bool has_changed = was_noticed || is_lapsed != leadership->is_lapsed;
    leadership->is_lapsed = is_lapsed;
    leadership->was_found_unheld = false;
    if (has_changed)
        attach_follow_lease(attach);
}

static bool has_sound_standby(const struct leadership *leadership)
{
    const struct standbys *standbys =
        replication_standbys(leadership->options.membership->replication);
    for (size_t index = 0; index < standbys_count(standbys); index++) {
        struct standby_facts standby = standbys_get(standbys, index);
        if (standby.is_connected && !standby.is_copying && !*standby.problem)
            return true;
    }
    return false;
}

static void follow_store(struct leadership *leadership)
{
    const char *problem = store_last_failure(leadership->workings->store);
    if (!problem || !leadership->stored_at) {
        leadership->stored_at = clock_monotonic();
    } else if (clock_monotonic() - leadership->stored_at >= STORE_PATIENCE &&
               has_sound_standby(leadership)) {
        error_record(&leadership->failure, ERROR_UNAVAILABLE, "%s", problem);
        enter(leadership, LEADERSHIP_FAILED);
    }
}

bool leadership_follow_election(struct leadership *leadership)
{
    struct election *election = leadership->options.election;
    if (!election)
        return true;
    if (leadership->ledger && ledger_highest_epoch(leadership->ledger) > leadership->term.epoch)
        election_exceed(election, ledger_highest_epoch(leadership->ledger));
    if (election_epoch(election) != leadership->term.epoch)
        return false;
    const struct workings *workings = leadership_workings(leadership);
    if (workings)
        follow_lease(leadership, workings->attach);
    if (leadership->stage == LEADERSHIP_SERVING)
        follow_store(leadership);
    bool is_in_step = workings && attach_is_ready(workings->attach);
    if (is_in_step)
        api_release_users(workings->api);
    if (is_in_step || leadership->term.is_whole)
        election_note_caught_up(election);
    return true;
}

static void note_wound_down(void *context)
{
    enter(context, LEADERSHIP_WOUND_DOWN);
}

void leadership_wind_down(struct leadership *leadership)
{
    leadership->stage = LEADERSHIP_WINDING_DOWN;
    attach_wind_down(leadership->workings->attach, note_wound_down, leadership);
}

static void note_handed_over(void *context, bool is_copied)
{
    struct leadership *leadership = context;
    if (leadership->term.has_peers && !is_copied)
        log_warning("no standby has all of this term's history; the next leader may lack its end");
    enter(leadership, LEADERSHIP_HANDED_OVER);
}

void leadership_hand_over(struct leadership *leadership)
{
    leadership->stage = LEADERSHIP_HANDING_OVER;
    close_workings(leadership);
    replication_hand_over(leadership->options.membership->replication, COPY_PATIENCE,
                          note_handed_over, leadership);
}
