#include "manager/views/views.h"

#include <stdlib.h>

#include "manager/views/accounting.h"
#include "manager/views/counting.h"
#include "manager/views/origin_events.h"
#include "manager/views/origin_status.h"
#include "manager/views/outlines.h"
#include "manager/views/past_use_keeper.h"
#include "manager/views/statuses.h"

struct views {
    struct jobs *jobs;
    struct outlines *outlines;
    struct statuses *statuses;
    struct counting *counting;
};

static int show_on_origin(struct views *views, const struct job_change *change, struct error *error)
{
    SCOPED(object_release) struct object outline = {0};
    if (outlines_get(views->outlines, change, &outline, error) < 0)
        return -1;
    if (change->type != JOB_WARNING) {
        if (origin_status_write(views->jobs, change, &outline, error) < 0)
            return -1;
        outlines_keep(views->outlines, change->job, &outline);
    }
    return origin_events_write(views->jobs, change, outline.body, error);
}

static int record(void *context, const struct job_change *change, struct error *error)
{
    struct views *views = context;
    if (change->type == JOB_EDITED || change->type == JOB_REMOVED)
        outlines_forget(views->outlines, change->origin_id);
    if (change->type == JOB_RECHARGED)
        counting_note_recharge(views->counting, change);
    if (past_use_keeper_record(views->jobs, change, error) < 0 ||
        accounting_record(jobs_store(views->jobs), change, error) < 0)
        return -1;
    bool is_resize = change->type == JOB_RECHARGED && change->reason;
    bool shows = change->type == JOB_WARNING ||
                 (change->job && (change->shows || change->type == JOB_STALENESS || is_resize));
    return shows ? show_on_origin(views, change, error) : 0;
}

static void count(void *context, const struct job_step *step)
{
    (void)context;
    counting_note_step(step);
}

struct views *views_create(struct jobs *jobs, struct clusters *clusters, struct orphans *orphans)
{
    struct views *views = memory_allocate(sizeof *views);
    *views =
        (struct views){jobs, outlines_create(jobs_store(jobs), jobs_objects(jobs)),
                       statuses_create(jobs, clusters, orphans), counting_create(jobs_store(jobs))};
    stream_subscribe(jobs_stream(jobs),
                     (struct stream_subscriber){views, .record = record, .durable = count});
    return views;
}

void views_destroy(struct views *views)
{
    if (!views)
        return;
    stream_unsubscribe(jobs_stream(views->jobs), views);
    counting_destroy(views->counting);
    statuses_destroy(views->statuses);
    outlines_destroy(views->outlines);
    free(views);
}
