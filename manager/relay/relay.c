/* Decides where each request goes, and when. */
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/relay/internal.h"

#define RETRY_INTERVAL (CLOCK_SECOND / 20)
/* The news of a hand-over may overtake the old leader's last answers. */
#define FAREWELL_TIME (CLOCK_SECOND / 4)
#define WIND_DOWN_TIME CLOCK_SECOND

enum {
    DISPATCHES_PER_TURN = 32
};

static bool is_review(const struct relay *relay, const struct http_request *request)
{
    return relay->options.is_review(relay->options.context, request);
}

/* An agent repeats whatever fails, and the end of a term would fail it anyway. */
static bool is_users_write(const struct relay *relay, const struct http_request *request)
{
    return !text_equal(http_method(request), "GET") && !relay_is_from_agent(request) &&
           !is_review(relay, request);
}

static void on_write_ended(void *context)
{
    struct relay *relay = context;
    if (--relay->writes > 0)
        return;
    if (relay->is_destroyed)
        free(relay);
    else if (relay->wound_down)
        timer_start(relay->wind_down, 0);
}

static void serve(struct relay *relay, struct http_request *request)
{
    if (is_users_write(relay, request)) {
        relay->writes++;
        http_on_end(request, on_write_ended, relay);
    }
    relay->options.serve(relay->options.context, request);
}

static bool has_destination(const struct relay *relay)
{
    return relay->is_leading ? !relay->is_winding_down : relay->leader != NULL;
}

void relay_wake(struct relay *relay)
{
    if (has_destination(relay) && lane_next(relay))
        timer_start_within(relay->dispatch,
                           relay->is_blocked ? relay->next_try - clock_monotonic() : 0);
}

static void dispatch(void *context)
{
    struct relay *relay = context;
    for (int count = 0; count < DISPATCHES_PER_TURN && has_destination(relay); count++) {
        struct passage *passage = lane_next(relay);
        if (!passage || (relay->is_blocked && clock_monotonic() < relay->next_try))
            break;
        if (http_is_abandoned(passage->request)) {
            passage_refuse(passage, "the client has gone");
        } else if (relay->is_leading) {
            serve(relay, passage_finish(passage));
        } else {
            passage_send(passage);
            relay->next_try = clock_monotonic() + RETRY_INTERVAL;
        }
    }
    relay_wake(relay);
}

void relay_note_reach(struct relay *relay, const struct error *obstacle)
{
    /* A new leader turns requests back until it has opened its data, which is no news. */
    if (obstacle && obstacle->kind != ERROR_CONFLICT && !relay->has_warned) {
        log_warning("cannot relay to the leader: %s", obstacle->message);
        relay->has_warned = true;
    } else if (!obstacle && relay->has_warned) {
        log_info("relaying to the leader again");
        relay->has_warned = false;
    }
    relay->is_blocked = obstacle != NULL;
    relay_wake(relay);
}

void relay_handle(struct relay *relay, struct http_request *request)
{
    bool is_relayed = peers_is_relayed(relay->options.peers, request);
    if (is_relayed)
        http_favour(request);
    if (relay->is_leading && !(relay->is_winding_down && is_users_write(relay, request)))
        serve(relay, request);
    else if (is_relayed)
        http_reply(request, RELAY_TURNED_BACK, "text/plain", "", 0);
    else
        passage_begin(relay, request, is_review(relay, request));
}

static void recall_from(struct relay *relay, const struct peer *peer, bool spares_committed)
{
    for (struct passage *passage = TAILQ_FIRST(&relay->sent), *next; passage; passage = next) {
        next = TAILQ_NEXT(passage, link);
        if (passage->peer == peer && !(spares_committed && passage_is_committed(passage)))
            passage_recall(passage, "the leader changed");
    }
}

static void drop_former(void *context)
{
    struct relay *relay = context;
    recall_from(relay, relay->former, false);
    peer_destroy(TAKE(relay->former));
}

static void leave_role(struct relay *relay)
{
    if (relay->leader) {
        drop_former(relay);
        relay->former = TAKE(relay->leader);
        recall_from(relay, relay->former, true);
        timer_start(relay->farewell, FAREWELL_TIME);
    }
    free(TAKE(relay->leader_url));
    relay->is_leading = relay->is_blocked = relay->has_warned = relay->is_winding_down = false;
    relay->wound_down = NULL;
    timer_stop(relay->wind_down);
}

void relay_lead(struct relay *relay)
{
    if (relay->is_leading)
        return;
    leave_role(relay);
    relay->is_leading = true;
    relay_wake(relay);
}

void relay_follow(struct relay *relay, const char *url, int64_t epoch)
{
    if (!relay->is_leading && text_equal(url, relay->leader_url) && epoch == relay->epoch)
        return;
    leave_role(relay);
    relay->leader_url = text_copy(url);
    relay->epoch = epoch;
    struct error error;
    if (url && !(relay->leader = peer_create(relay->options.peers, url, &error)))
        log_warning("cannot relay to the leader: %s", error.message);
    relay_wake(relay);
}

static void finish_winding_down(void *context)
{
    struct relay *relay = context;
    void (*done)(void *context) = relay->wound_down;
    relay->wound_down = NULL;
    done(relay->options.context);
}

void relay_wind_down(struct relay *relay, void (*done)(void *context))
{
    relay->is_winding_down = true;
    relay->wound_down = done;
    timer_start(relay->wind_down, relay->writes ? WIND_DOWN_TIME : 0);
}

struct relay *relay_create(const struct relay_options *options)
{
    struct relay *relay = memory_allocate(sizeof *relay);
    *relay = (struct relay){.options = *options,
                            .accepted = map_create(),
                            .dispatch = timer_new(options->loop, dispatch, relay),
                            .farewell = timer_new(options->loop, drop_former, relay),
                            .wind_down = timer_new(options->loop, finish_winding_down, relay)};
    TAILQ_INIT(&relay->sent);
    for (size_t name = 0; name < LANE_COUNT; name++)
        TAILQ_INIT(&relay->lanes[name].parked);
    return relay;
}

void relay_destroy(struct relay *relay)
{
    if (!relay)
        return;
    leave_role(relay);
    drop_former(relay);
    for (size_t name = 0; name < LANE_COUNT; name++)
        while (!TAILQ_EMPTY(&relay->lanes[name].parked))
            passage_refuse(TAILQ_FIRST(&relay->lanes[name].parked), "this replica is stopping");
    timer_destroy(relay->dispatch);
    timer_destroy(relay->farewell);
    timer_destroy(relay->wind_down);
    map_destroy(relay->accepted, NULL);
    /* The last write that is being served frees it otherwise. */
    relay->is_destroyed = true;
    if (!relay->writes)
        free(relay);
}
