/* Makes the parts that last for the process, and routes each request. roles.c does the rest. */
#include "manager/replica.h"

#include <event2/event.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/election/seat.h"
#include "manager/replication/standbys.h"
#include "manager/roles.h"
#include "manager/roll_call.h"

static void serve_peer(struct replica *replica, struct http_request *request)
{
    struct error error;
    const char *topic = http_segment(request, 2);
    if (peers_check(replica->peers, request, &error) < 0) {
        http_reply_error(request, &error);
    } else if (text_equal(topic, REPLICATION_SEGMENT)) {
        replication_handle(replica->membership->replication, request);
    } else if (text_equal(topic, GOSSIP_SEGMENT) && replica->gossip) {
        gossip_handle(replica->gossip, request);
    } else {
        error_record(&error, ERROR_NOT_FOUND, "this replica does not serve %s", http_path(request));
        http_reply_error(request, &error);
    }
}

static void handle(void *context, struct http_request *request)
{
    struct replica *replica = context;
    if (registration_serve_guard(request))
        return;
    if (peers_is_route(request))
        serve_peer(replica, request);
    else
        relay_handle(replica->relay, request);
}

static void serve_here(void *context, struct http_request *request)
{
    api_handle(roles_workings(context)->api, request);
}

static bool is_review(void *context, const struct http_request *request)
{
    const struct replica *replica = context;
    return registration_is_path(replica->membership->attachment->registration, http_path(request));
}

static const char *find_unreadiness(void *context)
{
    const struct replica *replica = context;
    if (replica->departure.has_begun)
        return "shutting down";
    /* A leader with no peers has no failover to ride out. */
    bool has_grace = replica->membership->url || !replica->leadership;
    if (roles_service(replica) == GOSSIP_READY ||
        (has_grace && readiness_holds(&replica->readiness, clock_monotonic())))
        return NULL;
    if (!replica->leadership)
        return replica->readiness.awaits_copy ? "still copying the leader's database"
                                              : "no leader can be reached";
    const char *obstacle = leadership_obstacle(replica->leadership);
    return obstacle ? obstacle : "not yet in step with the attached cluster";
}

static int follow_authority(void *context, struct error *error)
{
    struct replica *replica = context;
    registration_set_authority(replica->membership->attachment->registration,
                               front_authority(replica->front));
    return replica->is_announced ? roles_write_admin(replica, error) : 0;
}

static int open_front(struct replica *replica, struct error *error)
{
    const struct membership *membership = replica->membership;
    struct registration *registration = membership->attachment->registration;
    replica->front =
        front_open(&(struct front_options){replica->loop,
                                           replica->options,
                                           {registration_host(registration), membership->host},
                                           replica,
                                           handle,
                                           find_unreadiness,
                                           follow_authority},
                   error);
    if (!replica->front)
        return -1;
    registration_set_secret(registration, identity_webhook_secret(membership->identity));
    registration_set_authority(registration, front_authority(replica->front));
    registration_set_fallback(registration,
                              membership->url ? membership->url : front_url(replica->front));
    replica->peers = peers_create(replica->loop, identity_replica_secret(membership->identity));
    replica->relay = relay_create(
        &(struct relay_options){replica->loop, replica->peers, replica, serve_here, is_review});
    if (!membership->url)
        return 0;
    replication_join(membership->replication, replica->peers, membership->name, membership->url);
    return peers_listen(replica->peers, front_server(replica->front), error);
}

static struct rules_position read_position(void *context)
{
    const struct replica *replica = context;
    struct rules_position position = leadership_position(replica->membership);
    position.is_unreachable = roll_call_is_unreachable(replica->roll_call);
    return position;
}

static json_t *list_standbys(void *context)
{
    const struct replica *replica = context;
    const struct standbys *standbys = replication_standbys(replica->membership->replication);
    json_t *urls = json_array();
    for (size_t index = 0; index < standbys_count(standbys); index++)
        json_array_append_new(urls, tree_new_string(standbys_get(standbys, index).url));
    return urls;
}

static enum gossip_service read_service(void *context)
{
    return roles_service(context);
}

static void note_leader_reached(void *context, enum gossip_service service)
{
    struct replica *replica = context;
    bool has_copy = replication_position(replica->membership->replication).epoch ==
                    election_leader(replica->election).epoch;
    readiness_note_leader(&replica->readiness, service == GOSSIP_READY, has_copy,
                          clock_monotonic());
    roles_settle_soon(replica);
}

static void tell_peer(void *context, json_t *message)
{
    const struct replica *replica = context;
    roll_call_tell(replica->roll_call, message);
}

static void hear_peer(void *context, const json_t *message)
{
    const struct replica *replica = context;
    roll_call_hear(replica->roll_call, message);
}

static int stand_for_election(struct replica *replica, struct error *error)
{
    const struct membership *membership = replica->membership;
    SCOPED_FREE char *seat = seat_find(replica->options->data_folder, membership->url, error);
    if (!seat)
        return -1;
    replica->roll_call =
        roll_call_create(replica->loop, replica->options, membership, replica->peers);
    replica->election = election_create(
        replica->loop,
        &(struct election_options){kube_client_config(membership_client(membership)),
                                   membership->namespace, membership->name, membership->url, seat,
                                   replica, read_position, list_standbys, roles_settle},
        error);
    if (!replica->election)
        return -1;
    replica->gossip = gossip_create(
        &(struct gossip_options){replica->loop, replica->peers, replica->election, replica,
                                 read_service, note_leader_reached, tell_peer, hear_peer});
    return 0;
}

/* A manager with no peers has nothing to offer until it leads, so what stops that fails its start.
 */
static int await_first_term(const struct replica *replica, struct error *error)
{
    while (!replica->is_announced && !replica->has_ended)
        if ((event_base_loop(replica->loop, EVLOOP_ONCE) < 0 ||
             event_base_got_break(replica->loop)) &&
            !replica->has_ended)
            return error_set(error, ERROR_UNAVAILABLE, "interrupted");
    if (!replica->has_failed)
        return 0;
    *error = replica->failure;
    return -1;
}

static int start(struct replica *replica, struct error *error)
{
    replica->membership = membership_open(replica->loop, replica->options, error);
    if (!replica->membership || open_front(replica, error) < 0 ||
        (!replica->membership->refusal && stand_for_election(replica, error) < 0))
        return -1;
    roles_settle_soon(replica);
    return replica->membership->url ? 0 : await_first_term(replica, error);
}

struct replica *replica_start(struct event_base *loop, const struct manager_options *options,
                              struct error *error)
{
    struct replica *replica = memory_allocate(sizeof *replica);
    *replica = (struct replica){loop, options, .settling = timer_new(loop, roles_settle, replica)};
    if (start(replica, error) == 0)
        return replica;
    replica_stop(replica);
    return NULL;
}

void replica_leave(struct replica *replica)
{
    departure_begin(replica);
}

void replica_stop(struct replica *replica)
{
    if (!replica)
        return;
    roles_end_term(replica);
    gossip_destroy(replica->gossip);
    election_destroy(replica->election);
    roll_call_destroy(replica->roll_call);
    relay_destroy(replica->relay);
    /* The copy is followed through the peers. */
    membership_close(replica->membership);
    front_close(replica->front);
    peers_destroy(replica->peers);
    timer_destroy(replica->settling);
    free(replica);
}

const struct error *replica_failure(const struct replica *replica)
{
    return replica->has_failed ? &replica->failure : NULL;
}

const struct front *replica_front(const struct replica *replica)
{
    return replica->front;
}
