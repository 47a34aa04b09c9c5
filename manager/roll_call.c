/* A message gains: {"sender": "NAME", "flags": {..}, "unreachable": {"NAME": "why"}} */
#include "manager/roll_call.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/election/gossip.h"
#include "manager/replication/standbys.h"
#include "manager/shared_flags.h"

#define TICK CLOCK_SECOND
#define INTERVAL (5 * CLOCK_SECOND)
#define TIMEOUT (2 * CLOCK_SECOND)
/* A balancer picks the right replica now and then, so one right answer does not undo a wrong one.
 */
#define SUSPICION CLOCK_MINUTE
/* A standby that has been silent for longer has stopped, which says nothing of its URL. */
#define LONGEST_SILENCE (2 * CLOCK_SECOND)

enum {
    ANSWER_LIMIT = 8192,
    FAILURES_FOR_FAULT = 3
};

struct roll_call {
    const struct membership *membership;
    const struct peers *peers;
    struct timer *timer;
    json_t *flags;
    struct map *entries; /* a leader's connected standbys, by name */

    /* Of this replica, as a standby. Each is NULL if all is well. */
    char *url_problem;
    char *other_flags;
};

struct entry {
    struct roll_call *roll;
    char *name;
    char *url_problem;
    char *other_flags;
    bool is_listed;
    bool is_lively;

    struct peer *peer;
    struct http_call *call;
    struct buffer answer;
    int failures;
    int64_t due_at; /* monotonic, as is the next */
    int64_t suspect_until;
};

static void free_entry(void *value)
{
    struct entry *entry = value;
    peer_destroy(entry->peer);
    buffer_release(&entry->answer);
    free(entry->name);
    free(entry->url_problem);
    free(entry->other_flags);
    free(entry);
}

static void publish(const struct entry *entry)
{
    replication_remark_on_standby(entry->roll->membership->replication, entry->name,
                                  entry->url_problem, entry->other_flags);
}

static void set_url_problem(struct entry *entry, const char *problem)
{
    if (problem && !entry->url_problem)
        log_warning("standby %s cannot be reached at its --replica-url: %s", entry->name, problem);
    text_replace(&entry->url_problem, problem);
    publish(entry);
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct entry *entry = context;
    if (entry->answer.length + length <= ANSWER_LIMIT)
        buffer_append(&entry->answer, bytes, length);
    return true;
}

static void on_done(void *context, struct http_call *call, const struct error *failure)
{
    struct entry *entry = context;
    entry->call = NULL;
    json_auto_t *answer =
        failure || http_call_code(call) != 200
            ? NULL
            : tree_parse_stored(buffer_text(&entry->answer), entry->answer.length);
    const char *sender = tree_string(answer, "sender");
    if (!*sender) {
        entry->failures = entry->is_lively ? entry->failures + 1 : 0;
        if (entry->failures >= FAILURES_FOR_FAULT)
            set_url_problem(entry, failure ? failure->message : "its answer cannot be read");
        return;
    }
    entry->failures = 0;
    entry->due_at = clock_monotonic() + INTERVAL;
    if (!text_equal(sender, entry->name)) {
        SCOPED_FREE char *problem = text_format("another replica, %s, answers there", sender);
        entry->suspect_until = clock_monotonic() + SUSPICION;
        set_url_problem(entry, problem);
    } else if (clock_monotonic() >= entry->suspect_until) {
        set_url_problem(entry, NULL);
    }
}

/* On a new connection each time, since a balancer keeps an old one with one replica. */
static void call_standby(struct entry *entry, const char *url)
{
    struct error error;
    peer_destroy(entry->peer);
    entry->peer = peer_create(entry->roll->peers, url, &error);
    if (!entry->peer) {
        set_url_problem(entry, error.message);
        return;
    }
    buffer_truncate(&entry->answer, 0);
    entry->call =
        peer_call(entry->peer, &(struct http_call_options){.method = "POST",
                                                           .path = PEERS_PREFIX GOSSIP_SEGMENT,
                                                           .body = "{}",
                                                           .body_length = 2,
                                                           .timeout = TIMEOUT,
                                                           .context = entry,
                                                           .data = on_data,
                                                           .done = on_done});
}

static void tend_standby(struct roll_call *roll, struct standby_facts standby)
{
    struct entry *entry = map_get(roll->entries, standby.name);
    if (!entry) {
        entry = memory_allocate(sizeof *entry);
        *entry = (struct entry){roll, .name = text_copy(standby.name)};
        map_put(roll->entries, standby.name, entry);
    }
    entry->is_listed = true;
    entry->is_lively = standby.silence < LONGEST_SILENCE;
    if (!entry->call && clock_monotonic() >= entry->due_at)
        call_standby(entry, standby.url);
    publish(entry);
}

static void tick(void *context)
{
    struct roll_call *roll = context;
    const struct standbys *standbys = replication_standbys(roll->membership->replication);
    for (size_t index = 0; index < standbys_count(standbys); index++)
        if (standbys_get(standbys, index).is_connected)
            tend_standby(roll, standbys_get(standbys, index));
    MAP_EACH (struct entry, entry, roll->entries) {
        if (entry->is_listed)
            entry->is_listed = false;
        else
            free_entry(map_remove(roll->entries, entry->name));
    }
    timer_start(roll->timer, TICK);
}

void roll_call_tell(const struct roll_call *roll, json_t *message)
{
    tree_set_string(message, roll->membership->name, "sender");
    tree_set(message, json_incref(roll->flags), "flags");
    MAP_EACH (struct entry, entry, roll->entries)
        if (entry->url_problem)
            tree_set_string(message, entry->url_problem, "unreachable", entry->name);
}

static void hear_leader(struct roll_call *roll, const json_t *message)
{
    const char *problem = tree_string(message, "unreachable", roll->membership->name);
    if (*problem && !roll->url_problem)
        log_warning("the leader cannot reach this replica at its --replica-url, %s: %s",
                    roll->membership->url, problem);
    text_replace(&roll->url_problem, *problem ? problem : NULL);
    SCOPED_FREE char *other = shared_flags_compare(roll->flags, tree_get(message, "flags"));
    if (other && !text_equal(other, roll->other_flags))
        log_warning("this replica has other flags than the leader, and would apply them if it "
                    "led: %s",
                    other);
    text_replace(&roll->other_flags, other);
}

void roll_call_hear(struct roll_call *roll, const json_t *message)
{
    struct entry *entry = map_get(roll->entries, tree_string(message, "sender"));
    if (tree_is_true(message, "serving")) {
        hear_leader(roll, message);
    } else if (entry) {
        free(entry->other_flags);
        entry->other_flags = shared_flags_compare(tree_get(message, "flags"), roll->flags);
        publish(entry);
    }
}

bool roll_call_is_unreachable(const struct roll_call *roll)
{
    return roll->url_problem != NULL;
}

struct roll_call *roll_call_create(struct event_base *loop, const struct manager_options *options,
                                   const struct membership *membership, const struct peers *peers)
{
    struct roll_call *roll = memory_allocate(sizeof *roll);
    *roll = (struct roll_call){membership, peers, timer_new(loop, tick, roll),
                               shared_flags_describe(options), .entries = map_create()};
    if (membership->url)
        timer_start(roll->timer, TICK);
    return roll;
}

void roll_call_destroy(struct roll_call *roll)
{
    if (!roll)
        return;
    map_destroy(roll->entries, free_entry);
    timer_destroy(roll->timer);
    json_decref(roll->flags);
    free(roll->url_problem);
    free(roll->other_flags);
    free(roll);
}
