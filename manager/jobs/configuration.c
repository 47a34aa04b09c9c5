#include "manager/jobs/configuration.h"

#include "common/base/text.h"
#include "common/model/reservation.h"
#include "manager/jobs/job_kinds.h"
#include "manager/jobs/needs.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/reviews.h"
#include "manager/jobs/sizing.h"
#include "manager/scheduler/reserving.h"

static bool is_for_scheduler(const struct resource *resource)
{
    return !resource->adapter && (*resource->group || text_equal(resource->key, "namespaces"));
}

/* Every search for a job's place looks at each of them. */
static int check_reservation_count(struct jobs *jobs, struct error *error)
{
    if (scheduler_count_reservations(jobs->scheduler) < RESERVATION_LIMIT)
        return 0;
    return error_set(error, ERROR_FORBIDDEN,
                     "there are %d Reservations, which is the limit; delete those that have ended",
                     RESERVATION_LIMIT);
}

static int check(void *context, struct write *write, struct error *error)
{
    const struct resource *resource = write->object.resource;
    if (!write->old && is_for_scheduler(resource) && text_equal(resource->kind, RESERVATION_KIND))
        return check_reservation_count(context, error);
    return job_kinds_cover(resource) ? job_kinds_check(context, write, error) : 0;
}

/* A gated job may be waiting for its copies to shrink. */
static int follow_needed_object(struct jobs *jobs, const struct write *write, struct error *error)
{
    bool was_copied = needs_is_copyable(write->old);
    bool is_copied = write->request->verb != WRITE_DELETE && needs_is_copyable(write->object.body);
    unsigned reasons =
        (was_copied != is_copied ? REVIEW_NEEDS : 0) | (was_copied || is_copied ? REVIEW_GATED : 0);
    return reviews_request(jobs->reviews, object_namespace(write->object.body), reasons, error);
}

static int stored(void *context, struct write *write, struct error *error)
{
    struct jobs *jobs = context;
    const struct object *object = &write->object;
    rounds_wake(jobs->rounds);
    if (object->resource->adapter)
        return 0;
    if (job_kinds_cover(object->resource))
        return job_kinds_load(jobs->objects, error);
    if (needs_cover(object->resource))
        return follow_needed_object(jobs, write, error);
    if (sizing_depends_on(object->body))
        return reviews_request(jobs->reviews, object_namespace(object->body), REVIEW_ALL, error);
    if (is_for_scheduler(object->resource))
        (write->request->verb == WRITE_DELETE ? scheduler_remove_object : scheduler_set_object)(
            jobs->scheduler, object->body);
    return 0;
}

static int undone(void *context, const struct object *object, bool exists, struct error *error)
{
    struct jobs *jobs = context;
    if (job_kinds_cover(object->resource))
        return job_kinds_load(jobs->objects, error);
    if (is_for_scheduler(object->resource))
        (exists ? scheduler_set_object : scheduler_remove_object)(jobs->scheduler, object->body);
    return 0;
}

struct write_hook configuration_hook(struct jobs *jobs)
{
    return (struct write_hook){jobs, .check = check, .stored = stored, .undone = undone};
}

/* The timekeeper stores each step of the system's clock, so every step is followed by a commit. */
static void follow_calendar(void *context, const struct error *failure)
{
    (void)failure;
    struct jobs *jobs = context;
    int64_t now = clock_steady();
    int64_t offset = clock_date_of(now) - now;
    if (offset == jobs->date_offset)
        return;
    jobs->date_offset = offset;
    scheduler_set_calendar(jobs->scheduler, offset);
    rounds_wake(jobs->rounds);
}

int configuration_load(struct jobs *jobs, struct error *error)
{
    follow_calendar(jobs, NULL);
    store_on_commit(jobs->store, follow_calendar, jobs);
    if (job_kinds_load(jobs->objects, error) < 0)
        return -1;
    for (size_t index = 0; index < resource_count(); index++) {
        const struct resource *resource = resource_at(index);
        if (!is_for_scheduler(resource))
            continue;
        json_auto_t *objects = objects_list(jobs->objects, resource, NULL, error);
        if (!objects)
            return -1;
        TREE_EACH_ITEM (object, objects)
            scheduler_set_object(jobs->scheduler, object);
    }
    return 0;
}
