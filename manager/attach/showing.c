/* What a write-back knows of its upstream object, and how it learns more. */
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/attach/export_parts.h"
#include "manager/jobs/record.h"

json_t *showing_marks_of(const struct adapter *adapter, const json_t *job)
{
    json_t *marks = json_pack("{ss ss}", "apiVersion", tree_string(job, "apiVersion"), "kind",
                              tree_string(job, "kind"));
    adapter_set_suspended(adapter, marks, adapter_is_suspended(adapter, job));
    for (const char *const *key = TREE_PATH(ANNOTATION_CLUSTER, ANNOTATION_STALE_SINCE); *key;
         key++) {
        json_t *value = tree_get(job, "metadata", "annotations", *key);
        tree_set(marks, value ? json_incref(value) : json_null(), "metadata", "annotations", *key);
    }
    return marks;
}

int showing_save(struct write_back *write_back, struct error *error)
{
    const struct export_kind *kind = write_back->kind;
    const struct showing *shown = &write_back->shown;
    if (!kind->resource->adapter)
        return 0;
    SCOPED_FREE char *key = upstream_key(write_back->namespace, write_back->name);
    const struct link_row row = {.resource = kind->resource->key,
                                 .key = key,
                                 .uid = write_back->uid,
                                 .revision = shown->revision,
                                 .content = shown->content.text,
                                 .marks = shown->marks.text,
                                 .record = shown->record.text,
                                 .lingers = shown->lingers,
                                 .status = shown->status.text,
                                 .is_final = shown->is_final,
                                 .sent_status = shown->sent_status.text,
                                 .echoed_status = shown->echoed_status.text};
    export_touch(write_back);
    return link_table_save(jobs_store(kind->options->jobs), &row, error);
}

static int take_job(struct write_back *write_back, const json_t *object,
                    const struct showing *before, struct error *error)
{
    const struct export_kind *kind = write_back->kind;
    struct showing *shown = &write_back->shown;
    json_auto_t *marks = showing_marks_of(kind->resource->adapter, object);
    SCOPED(sighting_release) struct sighting sighting = sighting_of(kind->resource, object);
    shown->marks = digest_of(marks);
    shown->record = digest_of(sighting.record);
    shown->lingers = record_lingers(sighting.record);
    shown->is_final = job_state_is_finished(adapter_observe(kind->resource->adapter, object).state);
    sighting.has_new_record = !digest_equal(shown->record, before->record);
    sighting.has_new_status = !digest_equal(shown->status, before->status) &&
                              !digest_equal(shown->status, before->sent_status);
    sighting.origin_id = write_back->origin_id;
    return succession_observe(kind->options->succession, &sighting, error);
}

int showing_take(struct write_back *write_back, const json_t *object, struct error *error)
{
    const struct showing before = write_back->shown;
    if (upstream_revision_of(object) <= before.revision)
        return 0;
    write_back->shown.revision = upstream_revision_of(object);
    write_back->shown.status = digest_of(tree_get(object, "status"));
    if (write_back->kind->resource->adapter && take_job(write_back, object, &before, error) < 0)
        return -1;
    return 1;
}

static struct write_back *create(struct export_kind *kind, char *namespace, char *name,
                                 const char *uid)
{
    struct write_back *write_back = memory_allocate(sizeof *write_back);
    *write_back =
        (struct write_back){kind, .namespace = namespace, .name = name, .uid = text_copy(uid)};
    export_add(write_back);
    return write_back;
}

struct write_back *write_back_create(struct export_kind *kind, const json_t *object)
{
    const struct resource *resource = kind->resource;
    if (!resource->adapter && !(resource->has_status && *resource->group))
        return NULL;
    struct write_back *write_back =
        create(kind, text_copy(object_namespace(object)), text_copy(object_name(object)),
               tree_string(object, "metadata", "uid"));
    /* A leader that gave it a status has also said why it waits. */
    if (tree_get(object, "status", "conditions"))
        write_back->events.explain_at = CLOCK_NEVER;
    return write_back;
}

struct write_back *write_back_load(struct export_kind *kind, const struct link_row *row)
{
    size_t length = strcspn(row->key, "/");
    struct write_back *write_back =
        create(kind, text_copy_part(row->key, length),
               text_copy(row->key + length + (row->key[length] == '/')), row->uid);
    write_back->shown = (struct showing){row->revision,
                                         digest_read(row->content),
                                         digest_read(row->marks),
                                         digest_read(row->record),
                                         digest_read(row->status),
                                         digest_read(row->sent_status),
                                         digest_read(row->echoed_status),
                                         row->lingers,
                                         row->is_final};
    if (*row->sent_status || *row->echoed_status)
        write_back->events.explain_at = CLOCK_NEVER;
    return write_back;
}

void write_back_destroy(struct write_back *write_back)
{
    if (!write_back)
        return;
    export_remove(write_back);
    upstream_events_release(&write_back->events);
    free(write_back->namespace);
    free(write_back->name);
    free(write_back->uid);
    free(write_back);
}

int64_t write_back_revision(const struct write_back *write_back)
{
    return write_back ? write_back->shown.revision : 0;
}
