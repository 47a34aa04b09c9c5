/* What the files of the relay share. */
#pragma once

#include <sys/queue.h>

#include "common/base/buffer.h"
#include "common/base/crypto.h"
#include "manager/relay/relay.h"

/* Misdirected Request, which nothing else answers: this replica does not lead, and did nothing. */
#define RELAY_TURNED_BACK 421

/* By who sent the request, as far as a standby can tell. Earlier lanes go first. */
enum lane_name {
    LANE_REVIEWS,
    LANE_AGENTS,
    LANE_USERS,
    LANE_STRANGERS, /* whose credentials the leader has not accepted yet */
    LANE_COUNT
};

TAILQ_HEAD(passages, passage);

/* The requests whose answers have not begun. */
struct lane {
    struct passages parked;
    size_t held; /* parked or sent */
    size_t sent;
    size_t bytes;
};

/* One request that this replica holds for the leader. */
struct passage {
    struct relay *relay;
    struct http_request *request;
    TAILQ_ENTRY(passage) link; /* among its lane's parked, or the relay's sent */
    enum lane_name lane;
    size_t bytes;
    char sender[CRYPTO_SHA256_SIZE]; /* a digest of the credential */
    bool is_repeatable;
    struct timer *timer;
    bool is_overdue; /* it may be parked no more */

    /* While it is sent. */
    const struct peer *peer;
    struct http_call *call;
    struct buffer answer;
    bool is_streaming; /* and so out of its lane */
};

struct relay {
    struct relay_options options;
    struct lane lanes[LANE_COUNT];
    struct passages sent;
    struct map *accepted; /* senders, the least recently seen first */
    struct timer *dispatch;

    char *leader_url;
    int64_t epoch;
    struct peer *leader;
    int64_t next_try; /* while it is blocked */
    /* The leader before, whose last answers may be on their way. */
    struct peer *former;
    struct timer *farewell;

    size_t writes; /* being served here */
    void (*wound_down)(void *context);
    struct timer *wind_down;

    bool is_leading;
    bool is_blocked; /* the last request did not get through, so they are tried one at a time */
    bool has_warned;
    bool is_winding_down;
    bool is_destroyed;
};

/* lanes.c */

bool relay_is_from_agent(const struct http_request *request);
/* Finds the passage a place in its lane, if need be at the cost of older strangers. */
int lane_enter(struct passage *passage, bool is_review, struct error *error);
void lane_leave(struct passage *passage);
/* The parked passage whose turn it is, or NULL. */
struct passage *lane_next(const struct relay *relay);
/* Learns from the leader's answer whether the sender's credential is good. */
void lane_note_answer(struct passage *passage, int code);
/* Counts the request among its sender's connections. The leader has accepted that sender. */
int lane_count_accepted(struct passage *passage, struct error *error);

/* passage.c */

/* Parks the request, or refuses it if there is no room. */
void passage_begin(struct relay *relay, struct http_request *request, bool is_review);
void passage_send(struct passage *passage);
/* Frees the passage and returns its request, still unanswered. */
struct http_request *passage_finish(struct passage *passage);
/* Answers 503, for a request that was not served. */
void passage_refuse(struct passage *passage, const char *why);
/* True if it may have reached the leader, and must not reach one twice. */
bool passage_is_committed(const struct passage *passage);
/* Stops waiting for the answer to a sent passage, and parks it again if that is safe. */
void passage_recall(struct passage *passage, const char *why);

/* translation.c */

/* Sends the request as it came, but for what concerns only its own connection. `options` has the
 * callbacks. */
struct http_call *translation_send(struct peer *peer, struct http_request *request,
                                   struct http_call_options options);
/* Likewise the answer's headers, but for its Content-Type. */
void translation_copy_headers(const struct http_call *call, struct http_request *request);
/* The memory that the request holds. */
size_t translation_weigh(const struct http_request *request);

/* relay.c */

/* There may be a parked passage that can go. */
void relay_wake(struct relay *relay);
/* The leader took a request, or with `obstacle` did not. */
void relay_note_reach(struct relay *relay, const struct error *obstacle);
