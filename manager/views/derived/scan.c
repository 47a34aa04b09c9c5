/* The store orders jobs within each kind, so a scan merges the kinds, a batch of names at a time.
 */
#include "manager/views/derived/scan.h"

#include <stdlib.h>
#include <string.h>

#include "adapters/served_pods.h"
#include "common/base/text.h"
#include "common/model/job_state.h"
#include "common/model/marks.h"
#include "manager/store/job_keys.h"
#include "manager/views/derived/parts.h"
#include "manager/views/derived/reader.h"

enum {
    BATCH = 64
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
    struct store *store;
    struct reader *reader;
    int64_t revision;
    const struct derived_query *query;
    const struct derived_kind *kind;
    derived_visitor *visit;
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
        derived_set_revision(object, scan->revision);
    scan->stopped = !scan->visit(scan->context, &(struct derived_row){namespace, key, object});
    json_decref(object);
    text_replace(&scan->namespace, namespace);
    text_replace(&scan->key, key);
}

static struct job_address address_of(const struct candidate *job)
{
    return (struct job_address){job->resource, job->namespace, job->name};
}

static void give_object(struct scan *scan, const struct candidate *job, const struct source *source)
{
    SCOPED_FREE char *key = derived_key(job->resource, job->name, source->name);
    if (compare_with_last(scan, job->namespace, key) > 0)
        give_row(scan, job->namespace, key, scan->kind->build(source));
}

/* NULL if the job has no object of the name that the query asks for. */
static const struct source *find_named(const struct scan *scan, struct reading *reading)
{
    const struct sources sources = reading_sources(reading, scan->kind);
    size_t place = sources_seek(sources, scan->query->name);
    return place < sources.count && text_equal(sources.items[place].name, scan->query->name)
               ? &sources.items[place]
               : NULL;
}

/* Starts at the name `from`. */
static void give_objects(struct scan *scan, const struct candidate *job, struct reading *reading,
                         const char *from)
{
    if (scan->query->name) {
        const struct source *source = find_named(scan, reading);
        if (source)
            give_object(scan, job, source);
        return;
    }
    const struct sources sources = reading_sources(reading, scan->kind);
    for (size_t place = sources_seek(sources, from); place < sources.count && !scan->stopped;
         place++)
        give_object(scan, job, &sources.items[place]);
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

static int give_job(struct scan *scan, const struct candidate *job, struct error *error)
{
    SCOPED_FREE char *start = derived_key(job->resource, job->name, "");
    bool is_begun =
        text_equal(job->namespace, scan->namespace) && text_starts_with(scan->key, start);
    if (!is_begun && compare_with_last(scan, job->namespace, start) < 0)
        return 0;
    if (is_worth_reading(scan, job)) {
        /* A large job takes many steps and pages, which need not each read all of its pods. */
        bool has_pods = scan->kind == &derived_pod_kind;
        SCOPED(reading_release)
        struct reading *reading =
            is_begun && has_pods ? reader_take(scan->reader, address_of(job)) : NULL;
        if (!reading &&
            reader_read(scan->reader, address_of(job), READING_AT_REST, &reading, error) < 0)
            return -1;
        give_objects(scan, job, reading, is_begun ? scan->key + strlen(start) : "");
        if (has_pods && (scan->stopped || is_begun))
            reader_remember(scan->reader, address_of(job), reading);
    }
    if (!scan->stopped && compare_with_last(scan, job->namespace, start) > 0)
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
            job_keys_scan(scan->store, batch.resource->key, namespace,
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
static void give_explained(struct scan *scan, const struct candidate *job, struct source source)
{
    bool is_pending = job_state_of(source.basis->job) == JOB_PENDING;
    SCOPED_FREE char *why = is_pending ? reader_explain(scan->reader, address_of(job)) : NULL;
    source.why = why;
    give_object(scan, job, &source);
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
            SCOPED(reading_release) struct reading *reading = NULL;
            if (reader_read(scan->reader, address_of(&job), READING_AT_REST, &reading, error) < 0)
                return -1;
            const struct source *source = find_named(scan, reading);
            if (!source)
                continue;
            give_explained(scan, &job, *source);
            return 0;
        }
    }
    return 0;
}

int scan_jobs(struct store *store, struct reader *reader, int64_t revision,
              const struct derived_query *query, derived_visitor *visit, void *context,
              struct error *error)
{
    SCOPED(release_scan)
    struct scan scan = {.store = store,
                        .reader = reader,
                        .revision = revision,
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
