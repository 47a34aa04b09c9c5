#include "tests/simulation/referee/terms.h"

#include <string.h>

#include "common/base/text.h"
#include "schema/protocol.h"
#include "tests/simulation/deployment/manager_process.h"
#include "tests/simulation/referee/history.h"
#include "tests/simulation/referee/observer.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/network.h"

static struct {
    const char *attached;
    int leader;
    int count;
    const char *epoch;
    bool is_caught_up;
    bool was_caught_up; /* at any time in this term */
    bool has_its_data;  /* the leader's folder is the one that it led with */
    bool is_at_rest;
    bool may_be_deluded[MANAGER_PROCESS_MOST];
    struct map *relayed; /* a set of a replica's name followed by the path of an order stream */
} terms;

/* The Lease */

static void begin_term(int replica, const char *epoch)
{
    account_note("replica-%d takes the Lease, with epoch %s", replica, epoch);
    if (terms.count > 0 && replica != terms.leader)
        account_count("changes of leader");
    records_note_manager(true);
    bool is_takeover = terms.count > 0 && (replica != terms.leader || !terms.has_its_data);
    /* After a term that came to nothing, a leader cannot know that its own data is whole. */
    if (is_takeover || (terms.count > 0 && !terms.was_caught_up))
        records_note_data_loss(false);
    if (is_takeover)
        history_note_takeover(replica);
    observer_disconnect();
    terms.count++;
    terms.leader = replica;
    terms.epoch = world_format("%s", epoch);
    terms.has_its_data = true;
    terms.is_caught_up = terms.was_caught_up = false;
}

static void see_lease(int writer, const char *text)
{
    json_auto_t *lease = tree_parse_stored(text, strlen(text));
    const json_t *annotations = tree_get(lease, "metadata", "annotations");
    const char *epoch = tree_string(annotations, "ferry.dev/epoch");
    if (!*tree_string(lease, "spec", "holderIdentity")) {
        account_note("replica-%d releases the Lease", writer);
        account_count("Leases released");
        return;
    }
    if (writer != terms.leader || !text_equal(epoch, terms.epoch))
        begin_term(writer, epoch);
    if (!terms.is_caught_up && tree_get(annotations, "ferry.dev/caught-up") &&
        manager_process_is_up(writer)) {
        account_note("replica-%d has caught up", writer);
        terms.is_caught_up = terms.was_caught_up = true;
        records_note_manager(false);
        observer_connect(writer);
    }
}

/* Writes and orders */

static bool is_write(const struct http_request *request)
{
    return text_equal(network_host_of(request), terms.attached) &&
           !text_equal(http_method(request), "GET") && !http_query(request, "dryRun") &&
           !text_ends_with(http_path(request), "reviews");
}

static bool is_for_lease(const struct http_request *request)
{
    return strstr(http_path(request), "/leases") != NULL;
}

/* True if it is a leader that has been replaced. */
static bool check_right_to_act(int replica, const char *deed)
{
    if (replica == terms.leader)
        return false;
    account_note("replica-%d does not lead, and sends %s", replica, deed);
    verdict_require(terms.may_be_deluded[replica], VERDICT_DEPOSED, deed);
    return true;
}

static const char *relay_key(const char *replica, const struct http_request *request)
{
    return world_format("%s%s", replica, http_path(request));
}

/* A start installs the CRDs and publishes the identity before anyone leads. */
static void hear_sender(struct http_request *request)
{
    const struct event_base *process = network_client_of(request);
    int replica = manager_process_of(process);
    if (replica < 0)
        return;
    if (text_ends_with(http_path(request), "/orders"))
        map_put(terms.relayed, relay_key(process->name, request), &terms);
    if (!is_write(request) || is_for_lease(request) || process->launch)
        return;
    const char *deed = world_format("%s %s", http_method(request), http_path(request));
    size_t length = 0;
    account_note("%s %.1500s", deed, http_body(request, &length));
    verdict_require(!terms.is_at_rest, VERDICT_IDLE_WRITE, deed);
    if (!check_right_to_act(replica, deed))
        return;
    account_count("writes by a second leader");
    struct job *job = map_get(records.jobs, strrchr(http_path(request), '/') + 1);
    if (job)
        job->has_rival_write = true;
}

static void hear_order(const struct http_request *request, const char *line)
{
    int replica = manager_process_of(world_process());
    if (replica < 0 || replica == terms.leader ||
        map_get(terms.relayed, relay_key(network_host_of(request), request)))
        return;
    json_auto_t *order = tree_parse_stored(line, strlen(line));
    const char *type = tree_string(order, "type");
    if (!tree_get(order, "id") ||
        !check_right_to_act(replica,
                            world_format("an order to %s %s", type, tree_string(order, "id"))))
        return;
    account_count("orders by a second leader");
    if (text_equal(type, "run") || text_equal(type, "resize"))
        map_put(records.rival_charges, tree_string(order, "id"), &terms);
    if (text_equal(type, "stop") || text_equal(type, "remove"))
        map_put(records.rival_stops, tree_string(order, "id"), &terms);
}

static const char *overhear(struct http_request *request, enum network_message message, int code,
                            const char *text)
{
    int client = manager_process_of(network_client_of(request));
    if (message == NETWORK_LINE && text_starts_with(http_path(request), PROTOCOL_PREFIX))
        hear_order(request, text);
    if (message != NETWORK_REPLY || client < 0 || !is_write(request))
        return text;
    if (code < 300 && is_for_lease(request))
        see_lease(client, text);
    else if (code >= 300)
        account_note("%d to replica-%d's %s %s", code, client, http_method(request),
                     http_path(request));
    if (client != terms.leader && !is_for_lease(request) && strstr(http_path(request), "job"))
        account_count(code == 409 ? "former leaders' writes that were refused"
                                  : "former leaders' other writes");
    return text;
}

void terms_begin(const char *attached)
{
    terms = (__typeof__(terms)){.attached = attached, .relayed = map_create()};
    if (!attached)
        return;
    records_note_manager(true);
    network_listen_to_senders(hear_sender);
    network_add_tap(overhear);
}

void terms_end(void)
{
    map_destroy(TAKE(terms.relayed), NULL);
}

int terms_leader(void)
{
    return terms.leader;
}

int terms_count(void)
{
    return terms.count;
}

void terms_note_start(int replica)
{
    terms.may_be_deluded[replica] = false;
    if (terms.attached)
        return;
    records_note_manager(false);
    observer_connect(replica);
}

void terms_note_stop(int replica)
{
    if (replica != terms.leader)
        return;
    terms.is_caught_up = false;
    records_note_manager(true);
}

void terms_note_wipe(int replica)
{
    terms.has_its_data &= replica != terms.leader;
    history_note_loss(replica);
}

void terms_note_stopped_clock(int replica)
{
    terms.may_be_deluded[replica] = true;
}

void terms_expect_rest(bool is_at_rest)
{
    terms.is_at_rest = is_at_rest;
}
