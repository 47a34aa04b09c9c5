/* Puts the parts of this folder together, and connects them to the jobs. */
#include "manager/views/derived/derived.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "manager/objects/owner.h"
#include "manager/views/derived/edits.h"
#include "manager/views/details.h"

struct derived {
    struct store *store;
    struct jobs *jobs;
    struct reader *reader;
    struct change_log *log;
    struct interests *interests;
    struct edits *edits;
};

struct derived_interest {
    struct edits *edits;
    const char *namespace;
    struct interest *shared;
    struct change_log_pin *pin;
    struct edits_wait *wait;
};

static int read_job(void *jobs, struct job_address job, enum reading_moment moment,
                    struct job_reading *read, struct error *error)
{
    return details_read_job(jobs, job.resource, job.namespace, job.name, moment, read, error);
}

static json_t *describe_job(void *jobs, struct job_address job, struct error *error)
{
    return details_describe_job(jobs, job.resource, job.namespace, job.name, false, error);
}

static void note_job(void *context, const struct resource *resource, const char *namespace,
                     const char *name)
{
    struct derived *derived = context;
    edits_note(derived->edits, (struct job_address){resource, namespace, name});
}

static void free_memory(void *context)
{
    struct derived *derived = context;
    reader_forget_all(derived->reader);
    change_log_cut(derived->log);
}

struct derived *derived_create(struct event_base *loop, struct chores *chores, struct store *store,
                               struct jobs *jobs)
{
    struct derived *derived = memory_allocate(sizeof *derived);
    derived->store = store;
    derived->jobs = jobs;
    derived->reader = reader_create((struct job_access){jobs, read_job, describe_job});
    /* Counting from the time in microseconds makes every revision of an earlier run too old. */
    derived->log = change_log_create(chores, clock_now() * 1000);
    derived->interests = interests_create(loop, derived->log, free_memory, derived);
    derived->edits = edits_create((struct edits_parts){loop, chores, store, derived->reader,
                                                       derived->interests, derived->log});
    stream_subscribe(jobs_stream(jobs), (struct stream_subscriber){derived, .prepare = note_job});
    return derived;
}

void derived_destroy(struct derived *derived)
{
    stream_unsubscribe(jobs_stream(derived->jobs), derived);
    edits_destroy(derived->edits);
    interests_destroy(derived->interests);
    change_log_destroy(derived->log);
    reader_destroy(derived->reader);
    free(derived);
}

int derived_scan(struct derived *derived, const struct derived_query *query, derived_visitor *visit,
                 void *context, struct error *error)
{
    return scan_jobs(derived->store, derived->reader, derived_revision(derived), query, visit,
                     context, error);
}

static bool take_object(void *object, const struct derived_row *row)
{
    *(json_t **)object = json_incref(row->object);
    return false;
}

json_t *derived_get(struct derived *derived, const struct resource *resource, const char *namespace,
                    const char *name, struct error *error)
{
    const struct derived_query query = {.resource = resource, .namespace = namespace, .name = name};
    json_t *object = NULL;
    if (derived_scan(derived, &query, take_object, &object, error) == 0 && !object)
        objects_not_found(resource, name, error);
    return object;
}

int64_t derived_revision(const struct derived *derived)
{
    return change_log_revision(derived->log);
}

bool derived_reaches(const struct derived *derived, int64_t revision)
{
    return change_log_reaches(derived->log, revision);
}

const struct derived_change *derived_next_change(const struct derived *derived, int64_t revision)
{
    return change_log_next(derived->log, revision);
}

void derived_listen(struct derived *derived, void (*callback)(void *context), void *context)
{
    change_log_listen(derived->log, callback, context);
}

int64_t derived_mark_edits(struct derived *derived)
{
    return edits_mark(derived->edits);
}

struct derived_interest *derived_interest_hold(struct derived *derived,
                                               const struct resource *resource,
                                               const char *namespace)
{
    struct derived_interest *interest = memory_allocate(sizeof *interest);
    *interest = (struct derived_interest){
        .edits = derived->edits,
        .namespace = namespace,
        .shared = interests_hold(derived->interests, derived_kind_of(resource), namespace),
        .pin = change_log_pin_create(derived->log)};
    return interest;
}

void derived_interest_drop(struct derived_interest *interest)
{
    if (!interest)
        return;
    edits_wait_destroy(interest->wait);
    change_log_pin_destroy(interest->pin);
    interest_drop(interest->shared);
    free(interest);
}

int64_t derived_interest_since(const struct derived_interest *interest)
{
    return interest_since(interest->shared);
}

void derived_interest_keep(struct derived_interest *interest, int64_t revision)
{
    change_log_pin_move(interest->pin, revision);
}

bool derived_interest_catch_up(struct derived_interest *interest, void (*callback)(void *context),
                               void *context)
{
    if (!interest->wait)
        interest->wait = edits_wait_create(interest->edits, interest->namespace, callback, context);
    if (interest->wait && !edits_wait_is_over(interest->wait))
        return false;
    edits_wait_destroy(TAKE(interest->wait));
    return true;
}
