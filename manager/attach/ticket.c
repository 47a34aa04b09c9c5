#include "manager/attach/ticket.h"

#include <sys/param.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/attach/upstream.h"

/* Revisions, which are the IDs of all other objects, can leap to the time in microseconds. Jobs'
 * IDs lie above those, and below 2^53, so that a browser reads them exactly. */
#define FIRST_ID (INT64_C(1) << 52)

enum {
    MICROSECONDS_PER_MILLISECOND = 1000,
    MICROSECONDS_PER_SECOND = 1000000
};

int tickets_stamp(struct tickets *tickets, struct objects *objects, json_t *job,
                  struct error *error)
{
    int64_t newest = 0;
    if (objects_newest_id(objects, &newest, error) < 0)
        return -1;
    int64_t next = MAX(tickets->last, newest - FIRST_ID) + 1;
    tickets->last = MAX(next, clock_now() * MICROSECONDS_PER_MILLISECOND);
    tree_set(job, json_sprintf("%lld", (long long)tickets->last), "metadata", "annotations",
             ANNOTATION_TICKET);
    return 0;
}

static int64_t read_ticket(const json_t *job)
{
    int64_t ticket = 0, date = 0;
    if (text_to_integer(tree_string(job, "metadata", "annotations", ANNOTATION_TICKET), &ticket) &&
        ticket > 0 && ticket < FIRST_ID)
        return ticket;
    if (!clock_parse(tree_string(job, "metadata", "creationTimestamp"), &date))
        date = clock_now();
    return MAX(date, 0) * MICROSECONDS_PER_MILLISECOND +
           upstream_revision_of(job) % MICROSECONDS_PER_SECOND;
}

int tickets_find_id(struct objects *objects, const json_t *job, int64_t *id, struct error *error)
{
    for (*id = FIRST_ID + read_ticket(job);; ++*id) {
        int is_taken = objects_exists(objects, *id, error);
        if (is_taken <= 0)
            return is_taken;
    }
}
