#include "manager/dispatch/record.h"

#include "common/base/text.h"
#include "manager/dispatch/shapes.h"
#include "manager/dispatch/waiting.h"
#include "manager/store/work_table.h"

void record_release(struct record *record)
{
    json_decref(record->job.avoided);
    object_release(&record->origin);
    attempt_row_release(&record->attempt);
    *record = (struct record){0};
}

static int load_origin(struct dispatch *dispatch, struct record *record, struct error *error)
{
    if (record->origin.body)
        return 0;
    int found = objects_find_id(dispatch->objects, record->job.id, &record->origin, error);
    if (found == 0)
        return error_set(error, ERROR_INTERNAL, "the database is damaged: job %lld has no manifest",
                         (long long)record->job.id);
    return found < 0 ? -1 : 0;
}

int record_load_job(struct dispatch *dispatch, int64_t id, struct record *record,
                    struct error *error)
{
    int found = job_table_find(dispatch->store, id, &record->job, error);
    if (found <= 0)
        return found;
    record->has_job = true;
    if (!job_state_is_waiting(record->job.life.state)) {
        found = attempt_table_find_number(dispatch->store, id, record->job.life.attempts,
                                          &record->attempt, error);
        record->has_attempt = found > 0;
    }
    return found < 0 ? -1 : load_origin(dispatch, record, error);
}

int record_load_attempt(struct dispatch *dispatch, const char *id, struct record *record,
                        struct error *error)
{
    int found = attempt_table_find(dispatch->store, id, &record->attempt, error);
    record->has_attempt = found > 0;
    if (found > 0 && record->attempt.life.charged)
        found = job_table_find(dispatch->store, record->attempt.job_id, &record->job, error);
    if (found < 0)
        return -1;
    record->has_job = record->job.id && record->job.life.attempts == record->attempt.number;
    return record->has_job ? load_origin(dispatch, record, error) : 0;
}

void record_dequeue(struct dispatch *dispatch, int64_t id)
{
    struct scheduler_job *handle = waiting_get(dispatch->waiting, id);
    if (!handle)
        return;
    scheduler_job_remove(dispatch->scheduler, handle);
    waiting_set(dispatch->waiting, id, NULL);
}

void record_enqueue(struct dispatch *dispatch, const struct job_row *job)
{
    if (job->life.state != JOB_PENDING) {
        record_dequeue(dispatch, job->id);
        return;
    }
    if (waiting_get(dispatch->waiting, job->id))
        return;
    const struct shape *shape = map_get(dispatch->shapes, job->shape);
    struct scheduler_job *handle =
        scheduler_job_add(dispatch->scheduler, shape->handle, job->id, job->life.since);
    waiting_set(dispatch->waiting, job->id, handle);
    if (*job->home)
        scheduler_job_prefer(dispatch->scheduler, handle, job->home);
    TREE_EACH_MEMBER (cluster, entry, job->avoided)
        scheduler_job_avoid(dispatch->scheduler, handle, cluster, tree_integer(entry, 0, "until"),
                            tree_string(entry, "reason"));
}

int record_set_shape(struct dispatch *dispatch, struct job_row *job, json_t *body,
                     struct error *error)
{
    const struct shape *shape = shape_use(dispatch, body, error);
    if (!shape)
        return -1;
    record_dequeue(dispatch, job->id);
    if (*job->shape && shape_drop(dispatch, job->shape, error) < 0)
        return -1;
    text_store(job->shape, sizeof job->shape, shape->digest);
    record_enqueue(dispatch, job);
    return job_table_save(dispatch->store, job, error);
}

int record_retire(struct dispatch *dispatch, const struct job_row *job, struct error *error)
{
    record_dequeue(dispatch, job->id);
    if (shape_drop(dispatch, job->shape, error) < 0 ||
        work_table_delete(dispatch->store, job->id, error) < 0)
        return -1;
    return job_table_delete(dispatch->store, job->id, error);
}

struct affected {
    struct map *shapes;
    json_t *ids;
};

static int note_if_affected(void *context, const struct job_row *job, struct error *error)
{
    (void)error;
    const struct affected *affected = context;
    if (map_get(affected->shapes, job->shape))
        json_array_append_new(affected->ids, json_integer(job->id));
    return 0;
}

static bool has_member(const json_t *shape, const void *context)
{
    const char *const *pair = context;
    return !*pair[1] || text_equal(tree_string(shape, pair[0]), pair[1]);
}

int record_reshape(struct dispatch *dispatch, const char *member, const char *value,
                   struct error *error)
{
    const char *const pair[] = {member, value};
    return record_reshape_if(dispatch, has_member, (const void *)pair, error);
}

int record_reshape_if(struct dispatch *dispatch,
                      bool (*test)(const json_t *shape, const void *context), const void *context,
                      struct error *error)
{
    json_auto_t *ids = json_array();
    struct affected affected = {map_create(), ids};
    MAP_EACH (struct shape, shape, dispatch->shapes)
        if (test(shape->body, context))
            map_put(affected.shapes, shape->digest, shape);
    int result = map_size(affected.shapes) > 0
                     ? job_table_scan(dispatch->store, note_if_affected, &affected, error)
                     : 0;
    map_destroy(affected.shapes, NULL);
    if (result < 0)
        return -1;
    TREE_EACH_ITEM (id, ids) {
        SCOPED(record_release) struct record record = {0};
        if (record_load_job(dispatch, json_integer_value(id), &record, error) < 0)
            return -1;
        json_auto_t *shape = shape_describe(dispatch, record.origin.body, error);
        if (!shape || record_set_shape(dispatch, &record.job, shape, error) < 0)
            return -1;
    }
    return 0;
}
