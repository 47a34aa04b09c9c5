#include "manager/what_if/trace_reader.h"

#include <math.h>
#include <string.h>

#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/kube/amounts.h"
#include "common/kube/gpus.h"
#include "common/kube/selector.h"
#include "manager/what_if/sheet.h"

enum {
    POD_LIMIT = 100000,
    GPU_LIMIT = 100000,
    CORE_LIMIT = 100000
};
#define MEMORY_LIMIT (INT64_C(1) << 46)

enum column {
    COLUMN_NAME,
    COLUMN_SUBMIT,
    COLUMN_DURATION,
    COLUMN_EXPECTED,
    COLUMN_LIMIT,
    COLUMN_PODS, /* this and the rest make up the shape */
    COLUMN_GPUS,
    COLUMN_QUEUE,
    COLUMN_NAMESPACE,
    COLUMN_PRIORITY_CLASS,
    COLUMN_CPU,
    COLUMN_MEMORY,
    COLUMN_GPU_RESOURCE,
    COLUMN_CLUSTER_SELECTOR,
    COLUMN_COUNT
};

static const struct sheet_column columns[COLUMN_COUNT] = {
    [COLUMN_NAME] = {"name", .is_required = true},
    [COLUMN_SUBMIT] = {"submit_s", .is_required = true, .is_numeric = true},
    [COLUMN_DURATION] = {"duration_s", .is_required = true, .is_numeric = true},
    [COLUMN_EXPECTED] = {"expected_s", .is_numeric = true},
    [COLUMN_LIMIT] = {"limit_s", .is_numeric = true},
    [COLUMN_PODS] = {"pods", .is_required = true, .is_numeric = true},
    [COLUMN_GPUS] = {"gpus_per_pod", .is_required = true, .is_numeric = true},
    [COLUMN_QUEUE] = {"queue", .is_required = true},
    [COLUMN_NAMESPACE] = {.title = "namespace"},
    [COLUMN_PRIORITY_CLASS] = {.title = "priority_class"},
    [COLUMN_CPU] = {"cpu_per_pod", .is_numeric = true},
    [COLUMN_MEMORY] = {.title = "memory_per_pod"},
    [COLUMN_GPU_RESOURCE] = {.title = "gpu_resource"},
    [COLUMN_CLUSTER_SELECTOR] = {.title = "cluster_selector"},
};

struct reader {
    struct trace *trace;
    const struct setup *setup;
    const struct sheet *sheet;
    size_t row;
    const json_t *fleet_resources;
    json_t *known_shapes; /* indexes, by the cells that gave them */
};

static struct sheet_cell cell_of(const struct reader *reader, enum column column)
{
    return (struct sheet_cell){reader->sheet, reader->row, column};
}

static const char *text_of(const struct reader *reader, enum column column)
{
    return sheet_text(cell_of(reader, column));
}

static int blame(const struct reader *reader, enum column column, struct error *error)
{
    return sheet_blame(cell_of(reader, column), error);
}

/* An optional cell that is empty gives 0. */
static int read_number(const struct reader *reader, enum column column, int64_t most,
                       double *number, struct error *error)
{
    *number = 0;
    if (!columns[column].is_required && !*text_of(reader, column))
        return 0;
    if (sheet_number(cell_of(reader, column), number, error) < 0)
        return -1;
    if (*number <= (double)most)
        return 0;
    error_set(error, ERROR_INVALID, "%s is more than the limit of %lld", text_of(reader, column),
              (long long)most);
    return blame(reader, column, error);
}

static int read_time(const struct reader *reader, enum column column, int64_t *time,
                     struct error *error)
{
    double seconds;
    if (read_number(reader, column, TRACE_TIME_LIMIT / CLOCK_SECOND, &seconds, error) < 0)
        return -1;
    *time = llround(seconds * CLOCK_SECOND);
    return 0;
}

static int read_count(const struct reader *reader, enum column column, int least, int most,
                      int64_t *count, struct error *error)
{
    double number;
    if (read_number(reader, column, most, &number, error) < 0)
        return -1;
    *count = (int64_t)number;
    if (*count >= least && (double)*count == number)
        return 0;
    error_set(error, ERROR_INVALID, "%s is not a whole number of %d or more",
              text_of(reader, column), least);
    return blame(reader, column, error);
}

static int find_gpu_resource(const struct reader *reader, const char **resource,
                             struct error *error)
{
    *resource = text_of(reader, COLUMN_GPU_RESOURCE);
    if (**resource)
        return gpus_include(*resource)
                   ? 0
                   : error_set(error, ERROR_INVALID, "\"%.64s\" is not of the form VENDOR/gpu",
                               *resource);
    TREE_EACH_MEMBER (name, amount, reader->fleet_resources) {
        if (!gpus_include(name))
            continue;
        if (**resource)
            return error_set(error, ERROR_INVALID, "is needed, since the fleet has both %s and %s",
                             *resource, name);
        *resource = name;
    }
    if (!**resource)
        *resource = TRACE_DEFAULT_GPU;
    return 0;
}

static int read_requests(const struct reader *reader, json_t *amounts, struct error *error)
{
    int64_t gpus = 0;
    int64_t memory = 0;
    double cores = 0;
    const char *gpu_resource = NULL;
    const char *memory_text = text_of(reader, COLUMN_MEMORY);
    if (read_count(reader, COLUMN_GPUS, 0, GPU_LIMIT, &gpus, error) < 0 ||
        read_number(reader, COLUMN_CPU, CORE_LIMIT, &cores, error) < 0)
        return -1;
    if (gpus > 0 && find_gpu_resource(reader, &gpu_resource, error) < 0)
        return blame(reader, COLUMN_GPU_RESOURCE, error);
    if (*memory_text && quantity_parse_text("memory", memory_text, &memory, error) < 0)
        return blame(reader, COLUMN_MEMORY, error);
    if (memory > MEMORY_LIMIT) {
        error_set(error, ERROR_INVALID, "%s is more than the limit of %s", memory_text,
                  quantity_format("memory", MEMORY_LIMIT).text);
        return blame(reader, COLUMN_MEMORY, error);
    }
    if (cores > 0)
        amounts_set(amounts, "cpu", llround(cores * 1000));
    if (memory > 0)
        amounts_set(amounts, "memory", memory);
    if (gpus > 0)
        amounts_set(amounts, gpu_resource, gpus);
    return 0;
}

static int report_missing(const struct setup *setup, const char *kind, const char *name,
                          struct error *error)
{
    struct suggestion suggestion = {.word = name};
    TREE_EACH_MEMBER (key, object, setup->objects)
        if (text_equal(tree_string(object, "kind"), kind))
            suggest_consider(&suggestion, tree_string(object, "metadata", "name"));
    if (suggestion.best)
        return error_set(error, ERROR_NOT_FOUND, "there is no %s \"%.64s\" (did you mean \"%s\"?)",
                         kind, name, suggestion.best);
    return error_set(error, ERROR_NOT_FOUND, "there is no %s \"%.64s\"", kind, name);
}

/* Without a namespace, it is the one in "default", or else the only one of its name. */
static int read_queue(const struct reader *reader, struct shape *shape, struct error *error)
{
    SCOPED_FREE char *cell = text_copy(text_of(reader, COLUMN_QUEUE));
    char *name = cell;
    const char *given = strchr(cell, '/') ? strsep(&name, "/") : text_of(reader, COLUMN_NAMESPACE);
    const char *namespace = *given ? given : "default";
    size_t count = setup_find_object(reader->setup, "LocalQueue", namespace, name) != NULL;
    if (!*name)
        return error_set(error, ERROR_INVALID, "is empty");
    if (count == 0 && *given)
        return error_set(error, ERROR_NOT_FOUND,
                         "there is no LocalQueue \"%.64s\" in the namespace \"%.64s\"", name,
                         given);
    const json_t *others = count ? NULL : reader->setup->objects;
    TREE_EACH_MEMBER (key, object, others) {
        if (!text_equal(tree_string(object, "kind"), "LocalQueue") ||
            !text_equal(tree_string(object, "metadata", "name"), name))
            continue;
        namespace = tree_string(object, "metadata", "namespace");
        count++;
    }
    if (count == 0)
        return report_missing(reader->setup, "LocalQueue", name, error);
    if (count > 1)
        return error_set(error, ERROR_INVALID,
                         "%zu namespaces have a LocalQueue \"%s\"; write NAMESPACE/%s", count, name,
                         name);
    shape->namespace = text_copy(namespace);
    shape->queue = text_copy(name);
    return 0;
}

static int read_priority_class(const struct reader *reader, struct shape *shape,
                               struct error *error)
{
    const char *name = text_of(reader, COLUMN_PRIORITY_CLASS);
    if (setup_find_object(reader->setup, "WorkloadPriorityClass", "", name))
        shape->workload_priority_class = text_copy(name);
    else if (setup_find_object(reader->setup, "PriorityClass", "", name))
        shape->demand.priority_class = text_copy(name);
    else if (*name)
        return report_missing(reader->setup, "WorkloadPriorityClass", name, error);
    return 0;
}

static int read_shape(const struct reader *reader, struct shape *shape, struct error *error)
{
    int64_t pods = 0;
    json_auto_t *requests = json_object();
    if (read_count(reader, COLUMN_PODS, 1, POD_LIMIT, &pods, error) < 0 ||
        read_requests(reader, requests, error) < 0)
        return -1;
    *shape = trace_plain_shape(pods, requests);
    if (read_queue(reader, shape, error) < 0)
        return blame(reader, COLUMN_QUEUE, error);
    if (read_priority_class(reader, shape, error) < 0)
        return blame(reader, COLUMN_PRIORITY_CLASS, error);
    const char *selector = text_of(reader, COLUMN_CLUSTER_SELECTOR);
    if (!*selector)
        return 0;
    shape->cluster_selector = text_copy(selector);
    json_auto_t *parsed = selector_parse(selector, error);
    return parsed ? 0 : blame(reader, COLUMN_CLUSTER_SELECTOR, error);
}

static int find_shape(const struct reader *reader, size_t *index, struct error *error)
{
    SCOPED(buffer_release) struct buffer key = {0};
    for (enum column column = COLUMN_PODS; column < COLUMN_COUNT; column++)
        buffer_format(&key, "%zu:%s", strlen(text_of(reader, column)), text_of(reader, column));
    if (!tree_get(reader->known_shapes, key.bytes)) {
        SCOPED(shape_release) struct shape shape = {0};
        if (read_shape(reader, &shape, error) < 0)
            return -1;
        tree_set(reader->known_shapes,
                 json_integer((json_int_t)trace_add_shape(reader->trace, &shape)), key.bytes);
    }
    *index = (size_t)tree_integer(reader->known_shapes, 0, key.bytes);
    return 0;
}

static int read_job(const struct reader *reader, struct error *error)
{
    struct trace_job job = {0};
    if (!*text_of(reader, COLUMN_NAME)) {
        error_set(error, ERROR_INVALID, "is empty");
        return blame(reader, COLUMN_NAME, error);
    }
    if (read_time(reader, COLUMN_SUBMIT, &job.submitted_at, error) < 0 ||
        read_time(reader, COLUMN_DURATION, &job.duration, error) < 0 ||
        read_time(reader, COLUMN_EXPECTED, &job.run.declared, error) < 0 ||
        read_time(reader, COLUMN_LIMIT, &job.run.limit, error) < 0 ||
        find_shape(reader, &job.shape, error) < 0)
        return -1;
    job.name = text_copy(text_of(reader, COLUMN_NAME));
    trace_add_job(reader->trace, job);
    return 0;
}

int trace_read(struct trace *trace, const struct trace_source *source, const struct setup *setup,
               struct findings *findings, struct error *error)
{
    const struct sheet_form form = {columns, COLUMN_COUNT, TRACE_JOB_LIMIT, source->decimal_mark};
    SCOPED(sheet_close)
    struct sheet *sheet =
        sheet_parse(source->bytes, source->length, source->name, &form, findings, error);
    if (!sheet)
        return -1;
    if (sheet_count_rows(sheet) == 0)
        return error_set(error, ERROR_INVALID, "%s: there is no job below the header",
                         source->name);
    json_auto_t *fleet_resources = setup_sum_resources(setup, NULL);
    json_auto_t *known_shapes = json_object();
    struct reader reader = {trace, setup, sheet, 0, fleet_resources, known_shapes};
    for (; reader.row < sheet_count_rows(sheet); reader.row++)
        if (read_job(&reader, error) < 0)
            return -1;
    return 0;
}
