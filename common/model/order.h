/* What the manager tells an agent to do with an attempt. schema/agent-protocol.md says what each
 * member means.
 *
 * An order borrows all that it points to. A text that is not set is NULL. */
#pragma once

#include "common/model/placement.h"

enum order_type {
    ORDER_TYPE_RUN,
    ORDER_TYPE_STOP,
    ORDER_TYPE_REMOVE,
    ORDER_TYPE_LOG,
    ORDER_TYPE_CANCEL_LOG,
    ORDER_TYPE_RESIZE,
    ORDER_TYPE_ABANDON
};

/* The attempt that an order is about. */
struct order_subject {
    const char *id;
    const char *api_version;
    const char *kind;
    const char *namespace;
    const char *name;
};

struct log_request {
    const char *id; /* of the transfer */
    const char *pod;
    const char *container;
    bool follow;
    bool timestamps;
    bool previous;
    bool has_tail_lines;
    int64_t tail_lines;
    int64_t since_seconds; /* 0 for no limit */
    int64_t since_time;    /* a date; 0 for no limit */
};

struct order {
    enum order_type type;
    struct order_subject subject;
    struct {
        /* The sender has the mirror and the placement as the text that run_payload_encode() gave,
         * and so never parses them again. The receiver has them apart. */
        const char *payload;
        const json_t *mirror;
        const struct placement *placement;
        bool created;
        bool repeated;        /* an earlier session may have had it */
        int64_t started_at;   /* a date; 0 if it has not started */
        const json_t *copies; /* ConfigMaps and Secrets, or NULL */
    } run;
    struct {
        bool tails_kept;
        bool unless_succeeded;
    } stop;
    struct {
        bool has_grace_limit;
        int64_t grace_seconds;       /* no pod is given longer than this to end */
    } ending;                        /* of the pods that a stop, a removal or a resize ends */
    const struct placement *resized; /* in a resize */
    const json_t *abandoned;  /* in an abandonment: the node of each pod, by the pod's name */
    const char *claims_owner; /* in a removal: the UID whose claims are to go too */
    struct log_request log;
};

/* As in the protocol: "run", "cancelLog" and so on. */
const char *order_type_name(enum order_type type);

/* The caller frees the text. */
char *run_payload_encode(const json_t *mirror, const struct placement *placement);
/* The mirror in such a text, as a new reference; NULL if it is damaged. */
json_t *run_payload_mirror(const char *payload, size_t length);

/* Appends the order as one line of JSON, with its newline. */
void order_encode(const struct order *order, struct buffer *line);
/* False if the line is no order of these types. The order borrows from `encoded`, and from
 * `placement`, which the caller releases. The subject's texts, and a log's ID and pod, are never
 * NULL. */
bool order_decode(const json_t *encoded, struct order *order, struct placement *placement);
