/* Carries out what the rules ask for, and tells them what came of it. */
#include "manager/election/election.h"

#include <stdlib.h>

#include "common/base/crypto.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/kube/kube_informer.h"
#include "manager/election/lease.h"

#define LONGEST_START (30 * CLOCK_MINUTE)

enum {
    INSTANCE_SIZE = 17,
    MOST_PEERS = 16
};

/* A leader that a peer told of, and that the Lease has yet to show. */
struct hearsay {
    int64_t epoch; /* 0 for none */
    char *name;
    char *url;
    int64_t heard_at;
};

struct election {
    struct election_options options; /* only its callbacks stay valid */
    char *identity, *seat, *name, *url, *namespace;
    struct kube_client *client;
    struct kube_informer *informer;
    struct kube_call *call;
    struct timer *tick;
    struct timer *news;

    struct rules rules;
    json_t *lease; /* what `rules.lease` was read from, or NULL */
    json_t *peers;
    struct hearsay hearsay;
    bool has_live_rival;
    bool is_failing;

    struct lease_terms terms;
    int64_t start_duration; /* of the Lease, from a bid until the term has started */
};

static struct lease_holder self_of(const struct election *election)
{
    return (struct lease_holder){election->identity, election->seat, election->name, election->url};
}

static void append_path(struct buffer *path, const char *namespace, const char *name)
{
    kube_path(path, "coordination.k8s.io/v1", "leases", namespace, name);
}

static void step(struct election *election, struct rules_event event, json_t *lease);

static void note_failure(struct election *election, const char *message)
{
    if (!election->is_failing)
        log_warning("cannot read or write the Lease %s/" ELECTION_LEASE ": %s", election->namespace,
                    message);
    election->is_failing = true;
}

static void on_reply(void *context, const struct kube_reply *reply, const struct error *failure)
{
    struct election *election = context;
    election->call = NULL;
    bool is_read = election->rules.request == RULES_READ;
    bool is_missing = failure && reply->code == 404 && (is_read || election->lease);
    struct rules_event event = {.kind = RULES_ANSWERED};
    if (!is_read && (is_missing || reply->code == 409))
        event.kind = RULES_REFUSED;
    else if (failure ? !is_missing : !tree_get(reply->object, "metadata", "resourceVersion"))
        event.kind = RULES_FAILED;

    if (event.kind == RULES_FAILED)
        note_failure(election, failure ? failure->message : "the answer is not a Lease");
    else if (!is_read || !election->rules.lease.is_mine)
        election->is_failing = false;
    if (event.kind == RULES_ANSWERED && election->rules.sent_at > election->hearsay.heard_at)
        election->hearsay.epoch = 0;
    step(election, event, event.kind == RULES_ANSWERED && !failure ? reply->object : NULL);
}

static json_t *write_lease(struct election *election, enum rules_request request)
{
    if (request == RULES_ACQUIRE)
        election->terms = (struct lease_terms){
            .epoch = election->rules.epoch, .duration = election->start_duration, .end = -1};
    struct lease_terms terms = election->terms;
    /* Until standbys have found a new leader, it names those that may be looking for it. */
    json_auto_t *standbys = election->options.standbys(election->options.context);
    terms.standbys = json_array_size(standbys) || !election->url ? standbys : election->peers;
    struct lease_holder self = self_of(election);
    return lease_write(election->lease, request, &self, &terms);
}

static void send_request(struct election *election, enum rules_request request)
{
    json_auto_t *body = request == RULES_READ ? NULL : write_lease(election, request);
    bool creates = body && !election->lease;
    SCOPED(buffer_release) struct buffer path = {0};
    append_path(&path, election->namespace, creates ? NULL : ELECTION_LEASE);
    const char *write_method = creates ? "POST" : "PUT";
    election->call = kube_call_start(election->client,
                                     &(struct kube_request){.method = body ? write_method : "GET",
                                                            .path = buffer_text(&path),
                                                            .body = body,
                                                            .context = election,
                                                            .done = on_reply});
}

/* Keeps the most recently named ones. */
static void add_peer(struct election *election, const char *url)
{
    if (!url || text_equal(url, election->url))
        return;
    json_t *added = tree_new_string(url);
    TREE_EACH_ITEM (peer, election->peers)
        if (json_equal(peer, added))
            json_array_remove(election->peers, peer_index);
    if (json_array_size(election->peers) == MOST_PEERS)
        json_array_remove(election->peers, 0);
    json_array_append_new(election->peers, added);
}

static void keep_lease(struct election *election, json_t *lease)
{
    const struct rules_lease *seen = &election->rules.lease;
    bool is_same_holder = tree_equal(tree_get(lease, "spec", "holderIdentity"),
                                     tree_get(election->lease, "spec", "holderIdentity"));
    bool is_renewed = !tree_equal(tree_get(lease, "spec", "renewTime"),
                                  tree_get(election->lease, "spec", "renewTime"));
    election->has_live_rival = seen->exists && !seen->is_vacant && !seen->is_mine &&
                               is_same_holder && (is_renewed || election->has_live_rival);
    json_decref(election->lease);
    election->lease = json_incref(lease);
    json_auto_t *standbys = lease_standbys(lease);
    TREE_EACH_ITEM (url, standbys)
        add_peer(election, tree_as_string(url));
    add_peer(election, lease_last_holder(lease).url);
}

static void step(struct election *election, struct rules_event event, json_t *lease)
{
    struct rules *rules = &election->rules;
    struct lease_holder self = self_of(election);
    event.now = clock_since_boot();
    event.date = clock_now();
    event.lease = lease_read(lease, &self);
    if (!rules->leads)
        event.data = election->options.position(election->options.context);
    struct rules_outcome outcome = rules_step(rules, &event);
    if (outcome.took_lease)
        keep_lease(election, lease);
    if (outcome.timed_out) {
        kube_call_cancel(TAKE(election->call));
        note_failure(election, "the API server did not answer in time");
    }
    if (outcome.request)
        send_request(election, outcome.request);
    timer_start(election->tick, outcome.wake_at - event.now);
    timer_start(election->news, 0);
}

static void on_tick(void *context)
{
    step(context, (struct rules_event){.kind = RULES_TICK}, NULL);
}

static void on_watched(void *context, json_t *lease)
{
    if (text_equal(tree_string(lease, "metadata", "name"), ELECTION_LEASE))
        step(context, (struct rules_event){.kind = RULES_WATCHED}, lease);
}

static void on_deleted(void *context, json_t *lease)
{
    if (text_equal(tree_string(lease, "metadata", "name"), ELECTION_LEASE))
        step(context, (struct rules_event){.kind = RULES_HASTENED}, NULL);
}

static void tell_news(void *context)
{
    const struct election *election = context;
    election->options.changed(election->options.context);
}

static void watch_lease(struct election *election)
{
    SCOPED(buffer_release) struct buffer path = {0};
    append_path(&path, election->namespace, NULL);
    kube_path_query(&path, "fieldSelector", "metadata.name=" ELECTION_LEASE);
    election->informer = kube_informer_create(
        election->client,
        &(struct kube_informer_options){buffer_text(&path), .context = election, .item = on_watched,
                                        .deleted = on_deleted});
}

struct election *election_create(struct event_base *loop, const struct election_options *options,
                                 struct error *error)
{
    struct kube_client *client = kube_client_create(loop, options->cluster, error);
    if (!client)
        return NULL;
    kube_client_drop_managed_fields(client);
    char instance[INSTANCE_SIZE];
    crypto_random_hex(instance, sizeof instance);
    struct election *election = memory_allocate(sizeof *election);
    *election = (struct election){.options = *options,
                                  .identity = text_format("%s_%s", options->name, instance),
                                  .seat = text_copy(options->seat),
                                  .name = text_copy(options->name),
                                  .url = text_copy(options->url),
                                  .namespace = text_copy(options->namespace),
                                  .client = client,
                                  .tick = timer_new(loop, on_tick, election),
                                  .news = timer_new(loop, tell_news, election),
                                  .rules.has_peers = options->url != NULL,
                                  .peers = json_array(),
                                  .start_duration = RULES_DURATION};
    if (options->url)
        watch_lease(election);
    timer_start(election->tick, 0);
    return election;
}

void election_destroy(struct election *election)
{
    if (!election)
        return;
    kube_informer_destroy(election->informer);
    kube_client_destroy(election->client);
    timer_destroy(election->tick);
    timer_destroy(election->news);
    json_decref(election->lease);
    json_decref(election->peers);
    char *const texts[] = {election->identity,   election->seat,      election->name,
                           election->url,        election->namespace, election->hearsay.name,
                           election->hearsay.url};
    for (size_t index = 0; index < COUNT_OF(texts); index++)
        free(texts[index]);
    free(election);
}

int64_t election_epoch(const struct election *election)
{
    return election->rules.leads ? election->rules.epoch : 0;
}

int64_t election_last_epoch(const struct election *election)
{
    return election->rules.inherited.epoch;
}

bool election_is_held(const struct election *election)
{
    return rules_hold(&election->rules, clock_since_boot());
}

bool election_finds_whole(const struct election *election, struct rules_position data)
{
    return rules_find_whole(&election->rules, data);
}

bool election_is_in_touch(const struct election *election)
{
    return rules_are_in_touch(&election->rules, clock_since_boot());
}

struct election_leader election_leader(const struct election *election)
{
    const struct rules *rules = &election->rules;
    const struct hearsay *hearsay = &election->hearsay;
    if (rules->leads)
        return (struct election_leader){rules->epoch, election->name, election->url};
    if (hearsay->epoch > rules->lease.epoch)
        return (struct election_leader){hearsay->epoch, hearsay->name, hearsay->url};
    bool is_own = rules->lease.is_mine || (rules->lease.is_my_seat && !election->has_live_rival);
    if (!election->lease || rules->lease.is_vacant || is_own)
        return (struct election_leader){.name = ""};
    return lease_last_holder(election->lease);
}

bool election_has_live_rival(const struct election *election)
{
    return election->has_live_rival;
}

const json_t *election_peers(const struct election *election)
{
    return election->peers;
}

void election_hear(struct election *election, struct election_leader leader)
{
    struct hearsay *hearsay = &election->hearsay;
    /* A bid's own epoch can come back from a peer before the cluster's answer does. */
    if (leader.epoch <= hearsay->epoch || leader.epoch <= election->rules.lease.epoch ||
        leader.epoch <= election->rules.epoch || leader.epoch > ELECTION_HIGHEST_EPOCH)
        return;
    hearsay->epoch = leader.epoch;
    hearsay->heard_at = clock_since_boot();
    text_replace(&hearsay->name, leader.name);
    text_replace(&hearsay->url, leader.url);
    add_peer(election, leader.url);
    election_exceed(election, leader.epoch);
}

void election_exceed(struct election *election, int64_t epoch)
{
    if (epoch <= ELECTION_HIGHEST_EPOCH)
        step(election, (struct rules_event){.kind = RULES_RIVALLED, .epoch = epoch}, NULL);
}

void election_doubt(struct election *election)
{
    step(election, (struct rules_event){.kind = RULES_DOUBTED}, NULL);
}

void election_note_slow_start(struct election *election, int64_t blocked)
{
    int64_t wanted = 2 * blocked < LONGEST_START ? 2 * blocked : LONGEST_START;
    if (wanted > election->start_duration)
        election->start_duration = wanted;
}

void election_note_started(struct election *election)
{
    election->terms.duration = RULES_DURATION;
}

void election_note_caught_up(struct election *election)
{
    if (!election->rules.leads || election->terms.is_caught_up)
        return;
    election->terms.is_caught_up = true;
    step(election, (struct rules_event){.kind = RULES_HASTENED}, NULL);
}

void election_resign(struct election *election, int64_t end, int64_t pause)
{
    election->terms.end = end;
    int64_t until = pause == CLOCK_NEVER ? CLOCK_NEVER : clock_since_boot() + pause;
    step(election, (struct rules_event){.kind = RULES_RESIGNED, .until = until}, NULL);
}

bool election_is_named(const struct election *election)
{
    return election->rules.lease.is_mine || election->rules.request == RULES_ACQUIRE;
}
