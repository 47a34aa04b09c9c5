/* Both bodies are: {"epoch": 1, "name": "..", "url": "..", "serving": true, "ready": true}
 * The first three are of the leader, and the last two of the sender. `tell` adds more. */
#include "manager/election/gossip.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"

#define INTERVAL CLOCK_SECOND
#define EAGER_INTERVAL (CLOCK_SECOND / 5) /* until a new leader is found ready */
#define TIMEOUT (2 * CLOCK_SECOND)
/* A leader that has just died is no news. */
#define COMPLAINT_DELAY (15 * CLOCK_SECOND)

enum {
    BODY_LIMIT = 8192,
    MOST_TRIES = 5 /* to tell a peer of a new term; it may be gone for good */
};

struct gossip {
    struct gossip_options options;
    struct map *contacts; /* by URL */
    struct timer *timer;
    int64_t epoch; /* of the leader, when the election was last looked at */
    bool is_leader_ready;
    int64_t complain_at; /* monotonic */
};

struct contact {
    struct gossip *gossip;
    char *url;
    struct peer *peer;
    struct http_call *call;
    struct buffer answer;
    int tries_left;
};

static char *describe(const struct gossip *gossip)
{
    struct election_leader leader = election_leader(gossip->options.election);
    enum gossip_service service = gossip->options.service(gossip->options.context);
    json_auto_t *body = json_pack("{sI ss* ss* sb sb}", "epoch", (json_int_t)leader.epoch, "name",
                                  leader.name, "url", leader.url, "serving",
                                  service != GOSSIP_NOT_SERVING, "ready", service == GOSSIP_READY);
    gossip->options.tell(gossip->options.context, body);
    return tree_dump(body);
}

static void hear(const struct gossip *gossip, const json_t *body)
{
    const char *url = tree_string(body, "url");
    gossip->options.hear(gossip->options.context, body);
    election_hear(gossip->options.election,
                  (struct election_leader){tree_integer(body, 0, "epoch"),
                                           tree_string(body, "name"), *url ? url : NULL});
}

void gossip_handle(struct gossip *gossip, struct http_request *request)
{
    size_t length = 0;
    const char *bytes = http_body(request, &length);
    struct error error;
    json_auto_t *body = tree_parse(bytes ? bytes : "", length, &error);
    if (!body) {
        http_reply_error(request, &error);
        return;
    }
    hear(gossip, body);
    SCOPED_FREE char *answer = describe(gossip);
    http_reply(request, 200, "application/json", answer, strlen(answer));
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct contact *contact = context;
    if (contact->answer.length + length <= BODY_LIMIT)
        buffer_append(&contact->answer, bytes, length);
    return true;
}

static bool is_leader(const struct contact *contact)
{
    return text_equal(contact->url, election_leader(contact->gossip->options.election).url);
}

static void complain(const struct contact *contact, const char *why)
{
    struct gossip *gossip = contact->gossip;
    if (!is_leader(contact) || clock_monotonic() < gossip->complain_at)
        return;
    gossip->complain_at = CLOCK_NEVER;
    log_warning("cannot reach the leader at its --replica-url, %s: %s", contact->url, why);
}

static void on_done(void *context, struct http_call *call, const struct error *failure)
{
    struct contact *contact = context;
    struct gossip *gossip = contact->gossip;
    contact->call = NULL;
    json_auto_t *body =
        failure || http_call_code(call) != 200
            ? NULL
            : tree_parse_stored(buffer_text(&contact->answer), contact->answer.length);
    if (!body) {
        complain(contact, failure ? failure->message : "its answer cannot be read");
        return;
    }
    contact->tries_left = 0;
    hear(gossip, body);
    if (!is_leader(contact) || !tree_is_true(body, "serving"))
        return;
    gossip->is_leader_ready = tree_is_true(body, "ready");
    gossip->complain_at = clock_monotonic() + COMPLAINT_DELAY;
    gossip->options.reached(gossip->options.context,
                            gossip->is_leader_ready ? GOSSIP_READY : GOSSIP_CATCHING_UP);
}

static void call_contact(struct contact *contact)
{
    static const char *const headers[] = {"Content-Type: application/json", NULL};
    if (contact->call || !contact->peer)
        return;
    SCOPED_FREE char *body = describe(contact->gossip);
    buffer_truncate(&contact->answer, 0);
    contact->tries_left -= contact->tries_left > 0;
    contact->call =
        peer_call(contact->peer, &(struct http_call_options){.method = "POST",
                                                             .path = PEERS_PREFIX GOSSIP_SEGMENT,
                                                             .headers = headers,
                                                             .body = body,
                                                             .body_length = strlen(body),
                                                             .timeout = TIMEOUT,
                                                             .context = contact,
                                                             .data = on_data,
                                                             .done = on_done});
}

static void free_contact(void *value)
{
    struct contact *contact = value;
    peer_destroy(contact->peer);
    buffer_release(&contact->answer);
    free(contact->url);
    free(contact);
}

static void update_contacts(struct gossip *gossip)
{
    const json_t *urls = election_peers(gossip->options.election);
    MAP_EACH (struct contact, contact, gossip->contacts)
        if (!tree_contains_string(urls, contact->url))
            free_contact(map_remove(gossip->contacts, contact->url));
    TREE_EACH_ITEM (item, urls) {
        const char *url = tree_as_string(item);
        if (map_get(gossip->contacts, url))
            continue;
        struct error error;
        struct contact *contact = memory_allocate(sizeof *contact);
        *contact = (struct contact){.gossip = gossip,
                                    .url = text_copy(url),
                                    .peer = peer_create(gossip->options.peers, url, &error)};
        if (!contact->peer)
            log_warning("the Lease names a replica that cannot be called: %s", error.message);
        map_put(gossip->contacts, url, contact);
    }
}

static void call_around(void *context)
{
    struct gossip *gossip = context;
    const struct election *election = gossip->options.election;
    update_contacts(gossip);
    bool leads = election_epoch(election) != 0;
    bool is_cut_off = !election_is_in_touch(election) || (leads && !election_is_held(election));
    MAP_EACH (struct contact, contact, gossip->contacts)
        if (is_cut_off || contact->tries_left > 0 || is_leader(contact))
            call_contact(contact);
    bool is_eager = !leads && !is_cut_off && gossip->epoch && !gossip->is_leader_ready &&
                    clock_monotonic() < gossip->complain_at && gossip->complain_at != CLOCK_NEVER;
    timer_start(gossip->timer, is_eager ? EAGER_INTERVAL : INTERVAL);
}

void gossip_follow_election(struct gossip *gossip)
{
    int64_t epoch = election_leader(gossip->options.election).epoch;
    if (epoch == gossip->epoch)
        return;
    gossip->epoch = epoch;
    gossip->is_leader_ready = false;
    gossip->complain_at = clock_monotonic() + COMPLAINT_DELAY;
    update_contacts(gossip);
    MAP_EACH (struct contact, contact, gossip->contacts) {
        http_call_cancel(TAKE(contact->call));
        contact->tries_left = election_epoch(gossip->options.election) ? MOST_TRIES : 0;
    }
    call_around(gossip);
}

struct gossip *gossip_create(const struct gossip_options *options)
{
    struct gossip *gossip = memory_allocate(sizeof *gossip);
    *gossip = (struct gossip){*options, map_create(),
                              .timer = timer_new(options->loop, call_around, gossip)};
    timer_start(gossip->timer, INTERVAL);
    return gossip;
}

void gossip_destroy(struct gossip *gossip)
{
    if (!gossip)
        return;
    map_destroy(gossip->contacts, free_contact);
    timer_destroy(gossip->timer);
    free(gossip);
}
