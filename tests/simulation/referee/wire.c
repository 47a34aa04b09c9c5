#include "tests/simulation/referee/wire.h"

#include <string.h>

#include "common/base/text.h"
#include "common/model/marks.h"
#include "schema/protocol.h"
#include "tests/simulation/deployment/manager_process.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/referee/failures.h"
#include "tests/simulation/referee/observer.h"
#include "tests/simulation/referee/records.h"
#include "tests/simulation/referee/resizes.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/network.h"

static struct contact {
    int64_t last;
    const char *synced_session;
    int64_t synced_at;
    bool has_problem;
    const char *latest_session; /* that the agent has been offered */
} contacts[PLAN_CLUSTERS];

void wire_note_silences(void)
{
    for (int index = 0; index < PLAN_CLUSTERS; index++) {
        if (world_elapsed() - contacts[index].last < PLAN_LOST_AFTER)
            continue;
        records.clusters[index].lost_until = world_elapsed();
        MAP_EACH (struct attempt, attempt, records.attempts)
            attempt->may_be_written_off |= attempt->cluster == index && records.requeues &&
                                           plan_queues[attempt->job->queue].may_requeue &&
                                           attempt->released_at == CLOCK_NEVER;
    }
}

/* New reference. */
static json_t *body_of(struct http_request *request)
{
    size_t length = 0;
    const char *bytes = http_body(request, &length);
    return tree_parse_stored(bytes, length);
}

/* A report that comes a heartbeat after the session was synced leaves the manager no excuse. That
 * the agent then obeys shows in the clusters coming to rest. */
static void check_old_copies(int cluster)
{
    const struct contact *contact = &contacts[cluster];
    int64_t long_before = contact->last - PROTOCOL_HEARTBEAT_MS;
    MAP_EACH (struct attempt, attempt, records.attempts)
        if (attempt->cluster == cluster && text_equal(attempt->reason, "ClusterLost") &&
            attempt->reason_at < long_before && contact->synced_at < long_before)
            verdict_require(attempt->was_ordered_to_stop || !records_is_live(attempt),
                            VERDICT_OLD_COPY, attempt->job->name);
}

/* A cluster is in touch while its agent has told all, and can see it. */
static void note_accepted_report(struct http_request *request, struct contact *contact)
{
    json_auto_t *report = body_of(request);
    const char *session = http_segment(request, 3);
    wire_note_silences();
    if (tree_is_true(report, "synced")) {
        contact->synced_session = session;
        contact->synced_at = world_elapsed();
    }
    if (tree_get(report, "cluster"))
        contact->has_problem = tree_get(report, "cluster", "problem") != NULL;
    if (text_equal(session, contact->synced_session) && !contact->has_problem &&
        network_arrival_of(request) > contact->last)
        contact->last = network_arrival_of(request);
    TREE_EACH_ITEM (item, tree_get(report, "attempts")) {
        struct attempt *attempt = map_get(records.attempts, tree_string(item, "id"));
        if (!attempt)
            continue;
        if (tree_is_true(item, "quiet") && attempt->released_at == CLOCK_NEVER) {
            attempt->released_at = world_elapsed();
            if (manager_process_count() > 1)
                observer_ask_about(attempt->job); /* for its history */
        }
        attempt->heard_at = world_elapsed();
        failures_reported(attempt, item, true);
        /* A charge can change without any change to its job. */
        if (attempt->released_at == CLOCK_NEVER &&
            (attempt->job->form != FORM_PLAIN || tree_is_true(item, "noMorePods")))
            observer_ask_about(attempt->job);
    }
}

static void note_arriving_report(const char *text)
{
    json_auto_t *report = tree_parse_stored(text, strlen(text));
    TREE_EACH_ITEM (item, tree_get(report, "attempts")) {
        struct attempt *attempt = map_get(records.attempts, tree_string(item, "id"));
        if (attempt)
            failures_reported(attempt, item, false);
    }
}

static void note_order(int cluster, const char *session, const char *line)
{
    json_auto_t *order = tree_parse_stored(line, strlen(line));
    if (!tree_get(order, "id") || !tree_get(order, "name"))
        return;
    struct attempt *attempt =
        records_attempt(tree_string(order, "id"), tree_string(order, "name"), cluster);
    account_note("to %s: %s %s of %s", plan_clusters[cluster].name, tree_string(order, "type"),
                 attempt->id, attempt->job->name);
    /* A successor overrules a second leader's record of a stop, whose order may have left. */
    if (text_equal(session, contacts[cluster].latest_session) && !records.restores &&
        !map_get(records.rival_stops, attempt->id)) {
        bool is_run = text_equal(tree_string(order, "type"), "run");
        /* A stale copy may still have it finished, with pods that have yet to end. */
        bool is_over = attempt->outcome && tree_is_true(order, "created");
        verdict_require(!is_run || is_over || !attempt->was_ordered_to_stop, VERDICT_STOP_FORGOTTEN,
                        attempt->job->name);
    }
    if (tree_get(order, "placement"))
        resizes_decided(attempt, tree_get(order, "placement"));
    attempt->was_ordered_to_stop |= text_equal(tree_string(order, "type"), "stop") ||
                                    text_equal(tree_string(order, "type"), "remove");
    if (text_equal(tree_string(order, "type"), "remove") &&
        attempt->removal_ordered_at == CLOCK_NEVER)
        attempt->removal_ordered_at = world_elapsed();
}

static void note_create(struct http_request *request, enum network_message message, int code)
{
    json_auto_t *mirror = body_of(request);
    struct attempt *attempt =
        map_get(records.attempts, tree_string(mirror, "metadata", "labels", LABEL_ATTEMPT));
    if (!attempt)
        return;
    if (message == NETWORK_REQUEST)
        attempt->create_arrived_at = world_elapsed();
    attempt->was_refused |= code == 403 || (code == 409 && !attempt->has_mirror);
}

static const char *overhear(struct http_request *request, enum network_message message, int code,
                            const char *text)
{
    int cluster = worker_of_agent(network_client_of(request));
    if (cluster < 0)
        return text;
    const char *path = http_path(request);
    if (!text_starts_with(path, PROTOCOL_PREFIX)) {
        if (text_equal(http_method(request), "POST"))
            note_create(request, message, code);
    } else if (message == NETWORK_LINE) {
        note_order(cluster, http_segment(request, 3), text);
    } else if (message == NETWORK_REQUEST) {
        account_note("from %s: %s %s", plan_clusters[cluster].name, path, text);
        if (text_ends_with(path, "/reports"))
            note_arriving_report(text);
    } else if (text_ends_with(path, "/sessions")) {
        account_note("to %s: %d %.200s", plan_clusters[cluster].name, code, text);
        if (code == 409 && strstr(text, "epoch"))
            account_count("sessions refused for their epoch");
        json_auto_t *reply = tree_parse_stored(text, strlen(text));
        contacts[cluster].latest_session = world_format("%s", tree_string(reply, "session"));
    } else if (code == 200 && text_ends_with(path, "/reports")) {
        note_accepted_report(request, &contacts[cluster]);
        check_old_copies(cluster);
    }
    return text;
}

bool wire_has_heard_all_since(int64_t since)
{
    for (int index = 0; index < PLAN_CLUSTERS; index++)
        if (contacts[index].last < since)
            return false;
    return true;
}

void wire_begin(void)
{
    memset(contacts, 0, sizeof contacts);
    network_add_tap(overhear);
}
