/* Which line is tried next, so that a line that failed is not tried again until something has
 * changed that could help it. */
#pragma once

#include "manager/scheduler/model.h"

/* Lists a line as untried, or takes it off if it has no job that may start. */
void agenda_list(struct scheduler *scheduler, struct line *line);
void agenda_unlist(struct scheduler *scheduler, struct line *line);

/* Quota came free, or who may be preempted changed, in this queue's cohort tree. */
void agenda_wake_tree(struct scheduler *scheduler, struct queue *queue);
/* Nodes or configuration changed: dormant lines are tried too. */
void agenda_wake_all(struct scheduler *scheduler);
void agenda_set_alarm(struct scheduler *scheduler, struct queue *queue, int64_t time);

/* NULL when there is none for now. `*may_borrow` is false while another queue, which may not need
 * to borrow, has yet to be tried. The caller reports back with one of the three calls below, or by
 * removing the line's first job. */
struct line *agenda_next(struct scheduler *scheduler, bool *may_borrow);
void agenda_defer_borrower(struct scheduler *scheduler, struct line *line);
/* `work` is what the try cost. */
void agenda_failed(struct scheduler *scheduler, struct line *line, bool lacked_room, int64_t work);
/* It would not fit even if nothing else ran. */
void agenda_set_dormant(struct scheduler *scheduler, struct line *line, int64_t work);

/* When agenda_next() could next give a line, if nothing changes. */
int64_t agenda_wake_time(const struct scheduler *scheduler);
void agenda_forget_queue(struct scheduler *scheduler, struct queue *queue);
