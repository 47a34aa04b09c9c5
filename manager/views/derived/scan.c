/* Finds derived objects by way of their jobs. The store orders jobs within each kind, so a scan
 * merges the kinds, a batch of names at a time. */
#include <stdlib.h>
#include <string.h>

#include "adapters/served_pods.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "manager/objects/owner.h"
#include "manager/store/job_keys.h"
#include "manager/views/derived/kind.h"

enum {
    BATCH = 256
};

struct candidate {
    const struct resource *resource;
    const char *namespace; /* in a batch, both are owned */
    const char *name;
    bool was_placed;
};

struct batch {
    const struct derived_query *query;
    const struct resource *resource; /* being read */
    size_t taken;                    /* from that */
    struct candidate *items;
    size_t count;
    size_t capacity;
};

struct scan {
    struct derived *derived;
    const struct derived_query *query;
    const struct derived_kind *kind;
    bool (*visit)(void *context, const struct derived_row *row);
    void *context;
    char *namespace; /* with `key`: the last row */
    char *key;
    bool stopped;
};

static void release_batch(struct batch *batch)
{
    for (size_t index = 0; index < batch->count; index++) {
        free((char *)batch->items[index].namespace);
        free((char *)batch->items[index].name);
    }
    free(batch->items);
}

static void release_scan(struct scan *scan)
{
    free(scan->namespace);
    free(scan->key);
}

static int compare_with_last(const struct scan *scan, const char *namespace, const char *key)
{
    int order = strcmp(namespace, scan->namespace);
    return order ? order : strcmp(key, scan->key);
}

/* Takes over the reference to `object`. */
static void give_row(struct scan *scan, const char *namespace, const char *key, json_t *object)
{
    if (object)
        derived_set_revision(object, feed_revision(scan->derived->feed));
    scan->stopped = !scan->visit(scan->context, &(struct derived_row){namespace, key, object});
    json_decref(object);
    text_replace(&scan->namespace, namespace);
    text_replace(&scan->key, key);
}

static void give_object(struct scan *scan, const struct candidate *job, json_t *reading,
                        const char *name)
{
    const json_t *source = tree_get(reading, "sources", name);
    SCOPED_FREE char *key = derived_key(job->resource, job->name, name);
    if (source && !scan->stopped && compare_with_last(scan, job->namespace, key) > 0)
        give_row(scan, job->namespace, key, scan->kind->build(reading, name, source));
}

static void give_objects(struct scan *scan, const struct candidate *job, json_t *reading)
{
    if (!tree_get(reading, "sources"))
        tree_set(reading, scan->kind->sources(reading), "sources");
    if (scan->query->name) {
        give_object(scan, job, reading, scan->query->name);
        return;
    }
    SCOPED_FREE const char **names = tree_sorted_keys(tree_get(reading, "sources"));
    for (size_t index = 0; names[index] && !scan->stopped; index++)
        give_object(scan, job, reading, names[index]);
}

/* NULL unless the query is about the jobs of one name. */
static const char *wanted_job(const struct derived_query *query)
{
    return json_string_value(tree_get(query->labels, LABEL_JOB));
}

static bool is_worth_reading(const struct scan *scan, const struct candidate *job)
{
    const char *wanted = wanted_job(scan->query);
    if (wanted && !text_equal(wanted, job->name))
        return false;
    return scan->kind != &derived_pod_kind ||
           (job->was_placed &&
            served_pods_may_have(job->resource->adapter, job->name, scan->query->labels));
}

static json_t *read_job(const struct scan *scan, const struct candidate *job, bool is_begun,
                        struct error *error)
{
    struct derived *derived = scan->derived;
    if (is_begun && scan->kind == &derived_pod_kind &&
        derived_is_reading_of(derived->half_scanned, job->resource, job->namespace, job->name))
        return TAKE(derived->half_scanned);
    return dispatch_read_job(derived->dispatch, job->resource, job->namespace, job->name, error);
}

static int give_job(struct scan *scan, const struct candidate *job, struct error *error)
{
    SCOPED_FREE char *start = derived_key(job->resource, job->name, "");
    bool is_begun =
        text_equal(job->namespace, scan->namespace) && text_starts_with(scan->key, start);
    if (!is_begun && compare_with_last(scan, job->namespace, start) < 0)
        return 0;
    if (is_worth_reading(scan, job)) {
        json_auto_t *reading = read_job(scan, job, is_begun, error);
        if (!reading)
            return error->kind == ERROR_NOT_FOUND ? 0 : -1;
        give_objects(scan, job, reading);
        if (scan->stopped && scan->kind == &derived_pod_kind) {
            json_decref(scan->derived->half_scanned);
            scan->derived->half_scanned = TAKE(reading);
        }
    }
    if (compare_with_last(scan, job->namespace, start) > 0)
        give_row(scan, job->namespace, start, NULL);
    return 0;
}

static bool take_key(void *context, const struct job_key *key)
{
    struct batch *batch = context;
    const struct derived_query *query = batch->query;
    if (query->namespace && (!text_equal(key->namespace, query->namespace) ||
                             (wanted_job(query) && !text_equal(key->name, wanted_job(query)))))
        return false;
    batch->items =
        memory_reserve(batch->items, &batch->capacity, batch->count + 1, sizeof *batch->items);
    batch->items[batch->count++] = (struct candidate){batch->resource, text_copy(key->namespace),
                                                      text_copy(key->name), key->was_placed};
    return ++batch->taken < BATCH;
}

static int compare_candidates(const void *left_item, const void *right_item)
{
    const struct candidate *left = left_item;
    const struct candidate *right = right_item;
    int order = strcmp(left->namespace, right->namespace);
    order = order ? order : strcmp(left->name, right->name);
    return order ? order : strcmp(left->resource->key, right->resource->key);
}

/* Returns 1 if there may be more. Only the first BATCH of the merged names are sure to leave no
 * gap. */
static int give_batch(struct scan *scan, struct error *error)
{
    const struct derived_query *query = scan->query;
    const char *namespace = query->namespace ? query->namespace : scan->namespace;
    SCOPED_FREE char *name = text_copy_part(
        scan->key, text_equal(namespace, scan->namespace) ? strcspn(scan->key, " ") : 0);
    SCOPED(release_batch) struct batch batch = {.query = query};
    for (size_t index = 0; (batch.resource = resource_at(index)); index++) {
        batch.taken = 0;
        if (batch.resource->adapter &&
            job_keys_scan(scan->derived->store, batch.resource->key, namespace,
                          query->namespace && wanted_job(query) ? wanted_job(query) : name,
                          take_key, &batch, error) < 0)
            return -1;
    }
    if (batch.count > 0)
        qsort(batch.items, batch.count, sizeof *batch.items, compare_candidates);
    for (size_t index = 0; index < batch.count && index < BATCH && !scan->stopped; index++)
        if (give_job(scan, &batch.items[index], error) < 0)
            return -1;
    return batch.count >= BATCH && !scan->stopped;
}

/* Explaining a wait takes a search of the clusters, so only an object asked for by name has it. */
static void add_why(const struct scan *scan, const struct candidate *job, json_t *reading)
{
    if (job_state_of(tree_get(reading, "job")) != JOB_PENDING)
        return;
    struct error ignored;
    json_auto_t *details = dispatch_describe_job(scan->derived->dispatch, job->resource,
                                                 job->namespace, job->name, &ignored);
    tree_set(reading, json_incref(tree_get(details, "why", "summary")), "why");
}

/* Two jobs can have pods of one name. Then the likeliest job's is the one. */
static int give_named(struct scan *scan, struct error *error)
{
    json_auto_t *names = scan->kind->guess_jobs(scan->query->name);
    TREE_EACH_ITEM (name, names) {
        struct candidate job = {.namespace = scan->query->namespace, .name = tree_as_string(name)};
        for (size_t index = 0; (job.resource = resource_at(index)); index++) {
            if (!job.resource->adapter)
                continue;
            json_auto_t *reading = dispatch_read_job(scan->derived->dispatch, job.resource,
                                                     job.namespace, job.name, error);
            if (!reading && error->kind != ERROR_NOT_FOUND)
                return -1;
            json_auto_t *sources = scan->kind->sources(reading);
            if (!tree_get(sources, scan->query->name))
                continue;
            add_why(scan, &job, reading);
            give_objects(scan, &job, reading);
            return 0;
        }
    }
    return 0;
}

int derived_scan(struct derived *derived, const struct derived_query *query,
                 bool (*visit)(void *context, const struct derived_row *row), void *context,
                 struct error *error)
{
    SCOPED(release_scan)
    struct scan scan = {.derived = derived,
                        .query = query,
                        .kind = derived_kind_of(query->resource),
                        .visit = visit,
                        .context = context,
                        .namespace = text_copy(query->after_key ? query->after_namespace : ""),
                        .key = text_copy(query->after_key ? query->after_key : "")};
    if (query->namespace && strcmp(scan.namespace, query->namespace) > 0)
        return 0;
    if (query->namespace && query->name)
        return give_named(&scan, error);
    int more;
    while ((more = give_batch(&scan, error)) > 0)
        continue;
    return more;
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
