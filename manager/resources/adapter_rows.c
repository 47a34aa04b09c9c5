#include "manager/resources/adapter_rows.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/resources/behavior.h"
#include "manager/resources/job_admission.h"

struct adapter_row {
    struct resource resource;
    const char *versions[2];
    struct adapter_row *next;
};

static struct adapter_row *made_rows;

static void write_job_state(struct buffer *text, const json_t *job)
{
    bool stale = tree_get(job, "metadata", "annotations", ANNOTATION_STALE_SINCE) != NULL;
    buffer_format(text, "%s%s", job_state_name(job_state_of(job)), stale ? ",Stale" : "");
}

static void write_job_queue(struct buffer *text, const json_t *label)
{
    buffer_append_text(text, *tree_as_string(label) ? tree_as_string(label) : DEFAULT_QUEUE);
}

static void write_nothing(struct buffer *text, const json_t *job)
{
    (void)text;
    (void)job;
}

static const struct column job_columns[] = {
    NAME_COLUMN,
    {"State", "Where the job is in its life", .write = write_job_state},
    {"Queue", "Its LocalQueue", TREE_PATH("metadata", "labels", LABEL_QUEUE),
     .write = write_job_queue},
    {"Cluster", "Where it was placed",
     .path = TREE_PATH("metadata", "annotations", ANNOTATION_CLUSTER)},
    AGE_COLUMN,
    {"Size", "An elastic job's pods, and their range",
     TREE_PATH("metadata", "annotations", ANNOTATION_SIZE), .flags = COLUMN_WIDE},
    {"Recoveries", "How often it was placed again after a broken gang or a node's failure",
     TREE_PATH("metadata", "annotations", ANNOTATION_RECOVERIES), .flags = COLUMN_WIDE},
    {"Message", "Why it is in that state", TREE_PATH("metadata", "annotations", ANNOTATION_MESSAGE),
     .flags = COLUMN_WIDE},
    /* No object holds this, so the API fills in the last cell. */
    {"Start", "How long a waiting job is estimated to wait yet, and how sure that is",
     .write = write_nothing},
    {0},
};

/* The adapters check what is inside. */
static const struct field spec_only[] = {{"spec", .type = FIELD_ANY}, {0}};
static const struct resource_behavior job_behavior = {
    .fields = spec_only, .admit_history = job_admit_history, .columns = job_columns};

static int admit_auxiliary(json_t *object, const json_t *old, struct findings *findings,
                           struct error *error)
{
    return auxiliary_kind_of(object)->validate(object, old, findings, error);
}

static const struct resource_behavior auxiliary_behavior = {
    .fields = spec_only,
    .admit = admit_auxiliary,
    .columns = (const struct column[]){NAME_COLUMN, AGE_COLUMN, {0}},
};

static int admit_job_kind(json_t *object, const json_t *old, struct findings *findings,
                          struct error *error)
{
    if (admit_auxiliary(object, old, findings, error) < 0)
        return -1;
    const json_t *spec = tree_get(object, "spec");
    const struct resource *row;
    for (size_t i = 0; (row = resource_at(i)); i++)
        if (!row->adapter && text_equal(row->group, tree_string(spec, "group")) &&
            (text_equal(row->plural, tree_string(spec, "plural")) ||
             text_equal(row->kind, tree_string(spec, "kind"))))
            return error_field(error, "spec", "%s is served already, and is not a job", row->key);
    return 0;
}

static const struct column job_kind_columns[] = {
    NAME_COLUMN,
    {"Kind", "The kind that it defines", .path = TREE_PATH("spec", "kind")},
    {"Version", "The API version of that kind", .path = TREE_PATH("spec", "version")},
    AGE_COLUMN,
    {0},
};

static const struct resource_behavior job_kind_behavior = {
    .fields = spec_only, .admit = admit_job_kind, .columns = job_kind_columns};

static struct resource *make_row(const struct adapter_kind *kind)
{
    struct adapter_row *row = memory_allocate(sizeof *row);
    row->versions[0] = kind->version;
    row->resource = (struct resource){
        .key = text_format("%s%s%s", kind->plural, *kind->group ? "." : "", kind->group),
        .group = kind->group,
        .versions = row->versions,
        .kind = kind->kind,
        .plural = kind->plural,
        .singular = kind->singular,
        .built_in = kind->built_in,
    };
    row->next = made_rows;
    made_rows = row;
    return &row->resource;
}

const struct resource *adapter_rows_for_job(const struct adapter *adapter)
{
    for (const struct adapter_row *made = made_rows; made; made = made->next)
        if (made->resource.adapter == adapter)
            return &made->resource;
    struct resource *row = make_row(adapter_kind(adapter));
    row->namespaced = true;
    row->has_status = true;
    row->adapter = adapter;
    row->behavior = &job_behavior;
    return row;
}

const struct resource *adapter_rows_make_auxiliary(const struct auxiliary_kind *kind)
{
    struct resource *row = make_row(&kind->kind);
    row->namespaced = kind->namespaced;
    row->behavior = text_equal(row->kind, "JobKind") ? &job_kind_behavior : &auxiliary_behavior;
    return row;
}
