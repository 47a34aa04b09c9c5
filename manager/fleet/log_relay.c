#include "manager/fleet/log_relay.h"

#include <stdlib.h>

#include "common/base/crypto.h"
#include "common/base/text.h"
#include "manager/fleet/session.h"

enum {
    LOGS_PER_CLUSTER = 1024
};

struct log_relay {
    struct session *session;
    char id[FLEET_ID_SIZE];
    struct log_relay_reader reader;
    struct http_request *held; /* the agent's request, while the reader is behind */
};

static void answer_agent(struct http_request *request, bool wanted)
{
    struct error error;
    error_set(&error, ERROR_NOT_FOUND, "nobody is reading that log");
    if (wanted)
        http_reply(request, 200, "application/json", "{}", 2);
    else
        http_reply_error(request, &error);
}

static void free_relay(struct log_relay *relay)
{
    if (relay->held)
        answer_agent(relay->held, false);
    map_remove(relay->session->logs, relay->id);
    free(relay);
}

static void end(struct log_relay *relay, const struct error *failure)
{
    struct log_relay_reader reader = relay->reader;
    free_relay(relay);
    reader.end(reader.context, failure);
}

static void fail(struct log_relay *relay, enum error_kind kind, const char *why)
{
    struct error error;
    error_set(&error, kind, "cluster %s: %s", relay->session->cluster, why);
    end(relay, &error);
}

struct log_relay *log_relay_open(struct fleet *fleet, const char *cluster, json_t *order,
                                 struct log_relay_reader reader, struct error *error)
{
    struct session *session = map_get(fleet->sessions, cluster);
    if (!session) {
        error_set(error, ERROR_UNAVAILABLE, "the log is on cluster %s, which is not connected",
                  cluster);
        return NULL;
    }
    if (map_size(session->logs) >= LOGS_PER_CLUSTER) {
        error_set(error, ERROR_THROTTLED, "%d logs are already being read from cluster %s",
                  LOGS_PER_CLUSTER, cluster);
        return NULL;
    }
    struct log_relay *relay = memory_allocate(sizeof *relay);
    *relay = (struct log_relay){.session = session, .reader = reader};
    crypto_random_hex(relay->id, sizeof relay->id);
    map_put(session->logs, relay->id, relay);
    tree_set_string(order, relay->id, "log");
    SCOPED_FREE char *text = tree_dump(order);
    session_queue_order(session, text);
    return relay;
}

void log_relay_resume(struct log_relay *relay)
{
    if (relay->held)
        answer_agent(TAKE(relay->held), true);
}

void log_relay_close(struct log_relay *relay)
{
    if (!relay)
        return;
    SCOPED_FREE char *order = text_format("{\"type\":\"cancelLog\",\"log\":\"%s\"}", relay->id);
    session_queue_order(relay->session, order);
    free_relay(relay);
}

void log_relay_receive(struct session *session, const char *id, struct http_request *request)
{
    struct log_relay *relay = map_get(session->logs, id);
    if (!relay || relay->held) {
        answer_agent(request, false);
        if (relay)
            fail(relay, ERROR_UNAVAILABLE, "its agent sent two parts of the log at once");
        return;
    }
    size_t length = 0;
    const char *bytes = http_body(request, &length);
    if (http_query_flag(request, "failed")) {
        SCOPED_FREE char *why = text_copy_part(length ? bytes : "", length);
        fail(relay, ERROR_NOT_FOUND, why);
        answer_agent(request, true);
        return;
    }
    bool wants_more = relay->reader.write(relay->reader.context, length ? bytes : "", length);
    if (http_query_flag(request, "end")) {
        end(relay, NULL);
    } else if (!wants_more) {
        relay->held = request;
        return;
    }
    answer_agent(request, true);
}

void log_relay_end_all(struct session *session)
{
    MAP_EACH (struct log_relay, relay, session->logs)
        fail(relay, ERROR_UNAVAILABLE, "its agent disconnected");
}
