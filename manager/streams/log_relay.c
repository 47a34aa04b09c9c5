#include "manager/streams/log_relay.h"

#include <stdlib.h>

#include "common/base/crypto.h"
#include "common/base/map.h"
#include "common/base/text.h"

enum {
    LOGS_PER_CLUSTER = 1024,
    LOG_ID_SIZE = 33
};

struct log_relays {
    struct clusters *clusters;
    struct map *by_cluster; /* for each, a map of its relays by ID */
};

struct log_relay {
    const struct cluster *cluster;
    struct map *siblings;
    char id[LOG_ID_SIZE];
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
    map_remove(relay->siblings, relay->id);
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
    error_set(&error, kind, "cluster %s: %s", relay->cluster->facts.name, why);
    end(relay, &error);
}

static struct map *relays_of(struct log_relays *relays, const struct cluster *cluster)
{
    if (!map_get(relays->by_cluster, cluster->facts.name))
        map_put(relays->by_cluster, cluster->facts.name, map_create());
    return map_get(relays->by_cluster, cluster->facts.name);
}

struct log_relay *log_relay_open(struct log_relays *relays, const char *cluster,
                                 const struct order_subject *attempt, const struct log_request *log,
                                 struct log_relay_reader reader, struct error *error)
{
    const struct cluster *source = clusters_find(relays->clusters, cluster);
    if (!source || !source->session) {
        error_set(error, ERROR_UNAVAILABLE, "the log is on cluster %s, which is not connected",
                  cluster);
        return NULL;
    }
    struct map *siblings = relays_of(relays, source);
    if (map_size(siblings) >= LOGS_PER_CLUSTER) {
        error_set(error, ERROR_THROTTLED, "%d logs are already being read from cluster %s",
                  LOGS_PER_CLUSTER, cluster);
        return NULL;
    }
    struct log_relay *relay = memory_allocate(sizeof *relay);
    *relay = (struct log_relay){.cluster = source, .siblings = siblings, .reader = reader};
    crypto_random_hex(relay->id, sizeof relay->id);
    map_put(siblings, relay->id, relay);
    struct order order = {.type = ORDER_TYPE_LOG, .subject = *attempt, .log = *log};
    order.log.id = relay->id;
    clusters_send(source, &order);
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
    clusters_send(relay->cluster,
                  &(struct order){.type = ORDER_TYPE_CANCEL_LOG, .log.id = relay->id});
    free_relay(relay);
}

static void take_part(void *context, const struct cluster *cluster, const char *id,
                      struct http_request *request)
{
    struct log_relay *relay = map_get(relays_of(context, cluster), id);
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

static void fail_all(void *context, const struct cluster *cluster)
{
    MAP_EACH (struct log_relay, relay, relays_of(context, cluster))
        fail(relay, ERROR_UNAVAILABLE, "its agent disconnected");
}

struct log_relays *log_relays_create(struct clusters *clusters)
{
    struct log_relays *relays = memory_allocate(sizeof *relays);
    *relays = (struct log_relays){clusters, map_create()};
    clusters_add_listener(clusters, (struct cluster_listener){relays, .disconnected = fail_all,
                                                              .take_log = take_part});
    return relays;
}

void log_relays_destroy(struct log_relays *relays)
{
    if (!relays)
        return;
    MAP_EACH (struct map, siblings, relays->by_cluster)
        map_destroy(siblings, NULL);
    map_destroy(relays->by_cluster, NULL);
    free(relays);
}
