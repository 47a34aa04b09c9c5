#include "manager/scheduler/growing.h"

#include <stdlib.h>

#include "manager/scheduler/fit/spare_room.h"
#include "manager/scheduler/support/work.h"

enum {
    /* With more different jobs than this waiting nearby, nothing is taken to be spare. */
    RIVAL_LIMIT = 32,
    /* Every change starts a round, so a busy fleet would otherwise never be out of one. */
    REST_MILLISECONDS = 20,
};

static spot_list find_spots(const struct turn_context *context, struct scheduler_attempt *attempt)
{
    struct spare_room *spare = spare_room_begin(context->grounds, attempt, context->now);
    struct lane_job *rivals[RIVAL_LIMIT];
    spot_list spots = {0};
    if (!spare)
        return spots;
    size_t count = agenda_list_rivals(context->agenda, admitted_entry(attempt)->queue,
                                      admitted_booking(attempt)->cluster, rivals, RIVAL_LIMIT);
    for (size_t i = 0; count <= RIVAL_LIMIT && i < count; i++) {
        const struct scheduler_job *job = lines_job_of(rivals[i]);
        SCOPED(shape_release) struct shape shape = lines_job_shape(context->lines, job);
        struct search_subject subject = turn_subject(job, &shape);
        spare_room_cede(spare, &subject);
    }
    if (count <= RIVAL_LIMIT)
        spots = spare_room_fill(spare);
    spare_room_end(spare);
    return spots;
}

bool growing_take_turns(struct growing *growing, const struct turn_context *context, int64_t limit,
                        struct resize *resize)
{
    struct admitted *admitted = context->grounds->admitted;
    const int64_t *work = context->grounds->work;
    if (growing->changes_seen != agenda_changes(context->agenda))
        resizes_note_change(admitted);
    growing->changes_seen = agenda_changes(context->agenda);
    struct scheduler_attempt *attempt;
    while (*work < limit && context->now >= growing->rests_until &&
           (attempt = resizes_next_grower(admitted))) {
        int64_t work_before = *work;
        spot_list spots = find_spots(context, attempt);
        if (spots.count) {
            *resize = resizes_grow(attempt, &spots);
            free(spots.items);
            return true;
        }
        growing->work_done += *work - work_before;
        if (growing->work_done >= WORK_SLICE) {
            growing->work_done = 0;
            growing->rests_until = context->now + REST_MILLISECONDS;
        }
    }
    return false;
}

int64_t growing_wake_time(const struct growing *growing, const struct admitted *admitted,
                          const struct agenda *agenda)
{
    return resizes_have_growers(admitted, growing->changes_seen != agenda_changes(agenda))
               ? growing->rests_until
               : CLOCK_NEVER;
}
