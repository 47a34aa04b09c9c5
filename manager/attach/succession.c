/* The annotation holds: {"epoch": 1, "uid": "the origin's", "job": RECORD} */
#include "manager/attach/succession.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/jobs/inheritance.h"
#include "manager/jobs/recording.h"

struct succession {
    struct jobs *jobs;
    const struct term *term;
    bool has_caught_up;
};

struct succession *succession_create(struct jobs *jobs, const struct term *term)
{
    struct succession *succession = memory_allocate(sizeof *succession);
    *succession = (struct succession){jobs, .term = term};
    return succession;
}

void succession_destroy(struct succession *succession)
{
    free(succession);
}

void succession_end_catching_up(struct succession *succession)
{
    succession->has_caught_up = true;
}

bool succession_has_caught_up(const struct succession *succession)
{
    return succession->has_caught_up;
}

bool succession_may_write(const struct succession *succession)
{
    return succession->has_caught_up && term_is_held(succession->term);
}

char *succession_wrap_record(const struct succession *succession, const char *uid,
                             const json_t *record)
{
    json_auto_t *wrapped = json_pack("{sI ss sO}", "epoch", (json_int_t)succession->term->epoch,
                                     "uid", uid, "job", record);
    return tree_dump(wrapped);
}

struct sighting sighting_of(const struct resource *resource, const json_t *object)
{
    struct sighting sighting = {resource, .object = object};
    const char *text = tree_string(object, "metadata", "annotations", ANNOTATION_RECORD);
    struct error ignored;
    json_auto_t *wrapped = *text ? tree_parse(text, strlen(text), &ignored) : NULL;
    if (!json_is_object(tree_get(wrapped, "job")) ||
        !text_equal(tree_string(wrapped, "uid"), tree_string(object, "metadata", "uid")))
        return sighting;
    sighting.record = json_incref(tree_get(wrapped, "job"));
    sighting.epoch = tree_integer(wrapped, 0, "epoch");
    return sighting;
}

void sighting_release(struct sighting *sighting)
{
    json_decref(TAKE(sighting->record));
}

static bool is_own(const struct succession *succession, const struct sighting *sighting)
{
    return succession->has_caught_up && sighting->record &&
           sighting->epoch == succession->term->epoch;
}

static bool shows_outcome(const struct sighting *sighting)
{
    return job_state_is_finished(
        adapter_observe(sighting->resource->adapter, sighting->object).state);
}

/* Once its cluster has been heard, that says how a job ends. */
static bool status_counts(const struct succession *succession, const struct sighting *sighting)
{
    const char *cluster =
        tree_string(sighting->object, "metadata", "annotations", ANNOTATION_CLUSTER);
    if (!sighting->has_new_status)
        return false;
    if (!succession->has_caught_up)
        return sighting->record || *cluster || shows_outcome(sighting);
    return *cluster && !jobs_cluster(succession->jobs, cluster)->heard && shows_outcome(sighting);
}

/* Returns 1 if the record is to be taken over. */
static int judge_record(struct succession *succession, const struct sighting *sighting,
                        int64_t origin_id, struct error *error)
{
    struct jobs *jobs = succession->jobs;
    enum record_standing standing = RECORD_KNOWN;
    if (!sighting->has_new_record)
        return 0;
    if (!sighting->record)
        return recording_repeat(jobs, origin_id, error);
    if (recording_compare(jobs, origin_id, sighting->record, &standing, error) < 0)
        return -1;
    if (standing == RECORD_KNOWN || is_own(succession, sighting))
        return recording_settle(jobs, origin_id, sighting->record, error);
    if (!succession->has_caught_up)
        return 1;
    log_warning("the leader of epoch %lld has written the record of %s/%s",
                (long long)sighting->epoch, object_namespace(sighting->object),
                object_name(sighting->object));
    if (sighting->epoch > succession->term->epoch)
        succession->term->doubt(succession->term->context);
    return standing == RECORD_OF_LATER_ATTEMPT ? 1 : recording_repeat(jobs, origin_id, error);
}

int succession_observe(struct succession *succession, const struct sighting *sighting,
                       struct error *error)
{
    struct jobs *jobs = succession->jobs;
    bool takes_status = status_counts(succession, sighting);
    if (!takes_status && !sighting->has_new_record)
        return 0;
    if (!takes_status && sighting->origin_id && is_own(succession, sighting))
        return recording_settle(jobs, sighting->origin_id, sighting->record, error);
    const json_t *object = sighting->object;
    SCOPED(object_release) struct object origin = {0};
    if (objects_find(jobs_objects(jobs), sighting->resource, object_namespace(object),
                     object_name(object), &origin, error) < 0)
        return -1;
    if (!origin.body ||
        !tree_equal(tree_get(origin.body, "metadata", "uid"), tree_get(object, "metadata", "uid")))
        return 0;
    if (takes_status && shows_outcome(sighting))
        return inheritance_take(jobs, &origin, object, sighting->record, error);
    int takes_record = judge_record(succession, sighting, origin.id, error);
    if (takes_record < 0 || (!takes_record && !takes_status))
        return takes_record;
    return inheritance_take(jobs, &origin, object, takes_record ? sighting->record : NULL, error);
}
