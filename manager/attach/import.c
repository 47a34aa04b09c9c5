#include "manager/attach/import.h"

#include <stdlib.h>
#include <sys/param.h>

#include "adapters/operators.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/model/marks.h"
#include "manager/attach/digest.h"

/* How far the stored position may fall behind while the watch brings nothing new. */
#define POSITION_INTERVAL CLOCK_SECOND

enum {
    ROWS_PER_STEP = 16,
    WRITES_PER_STEP = 4,
    LINKS_PER_STEP = 256
};

/* One upstream object that has been taken. */
struct link {
    char *key; /* see upstream_key() */
    char *uid;
    int64_t revision;      /* the newest resourceVersion that has been imported */
    struct digest content; /* what users own of it, as last imported */
    int64_t list;          /* the number of the list during or after which it was last seen */
    TAILQ_ENTRY(link) by_age;
    struct write_back *write_back;
};

struct importer {
    struct importer_options options;
    struct map *links;                    /* by key */
    TAILQ_HEAD(links, link) links_by_age; /* in order of `list` */
    int64_t list;                         /* how many have begun */
    int64_t first_good_list;              /* the store may lack what was taken before this one */
    bool is_settled;
    bool is_list_unconfirmed;
    bool has_uncommitted_work;
    bool has_written;  /* in the present piece of work, other than to objects */
    bool has_position; /* the store has all that the watch has brought */
    struct timer *position_timer;
    struct map
        *replacements; /* by key: listed objects that await the sweep to replace stored ones */

    struct chore *sweep;
    enum {
        SWEEP_NONE,
        SWEEP_STORE, /* deleting the stored objects that the list lacked */
        SWEEP_LINKS, /* dropping their links */
        SWEEP_REPLACEMENTS,
    } stage;
    char *swept_namespace; /* the last stored object that has been looked at; NULL for none */
    char *swept_name;
};

static void free_link(void *value)
{
    struct link *link = value;
    write_back_destroy(link->write_back);
    free(link->key);
    free(link->uid);
    free(link);
}

static int drop_link(struct importer *importer, const char *key, struct error *error)
{
    const struct importer_options *options = &importer->options;
    struct link *link = map_remove(importer->links, key);
    if (!link)
        return 0;
    importer->has_written |= options->resource->adapter != NULL;
    int result = options->resource->adapter
                     ? link_table_delete(options->store, options->resource->key, key, error)
                     : 0;
    TAILQ_REMOVE(&importer->links_by_age, link, by_age);
    free_link(link);
    return result;
}

static const char *uid_of(const json_t *object)
{
    return tree_string(object, "metadata", "uid");
}

static struct link *add_link(struct importer *importer, const char *key, const char *uid,
                             struct write_back *write_back)
{
    struct link *link = memory_allocate(sizeof *link);
    *link = (struct link){text_copy(key), text_copy(uid), .write_back = write_back};
    map_put(importer->links, key, link);
    TAILQ_INSERT_TAIL(&importer->links_by_age, link, by_age);
    return link;
}

/* NULL also for one that cannot be trusted, because a commit has failed since it was made. */
static struct link *find_link(const struct importer *importer, const char *key)
{
    struct link *link = map_get(importer->links, key);
    return link && link->list >= importer->first_good_list ? link : NULL;
}

static void release_object(void *object)
{
    json_decref(object);
}

/* `stored` gets the kind even if nothing is found. */
static int find_stored(struct importer *importer, const char *namespace, const char *name,
                       struct object *stored, struct error *error)
{
    const struct importer_options *options = &importer->options;
    int found =
        objects_find(options->intake.objects, options->resource, namespace, name, stored, error);
    stored->resource = options->resource;
    return found;
}

/* Deletes the stored object if it has this UID, or any if that is NULL. */
static int delete_object(struct importer *importer, const char *namespace, const char *name,
                         const char *uid, struct error *error)
{
    SCOPED_FREE char *key = upstream_key(namespace, name);
    const struct link *link = map_get(importer->links, key);
    if (link && (!uid || text_equal(link->uid, uid)) && drop_link(importer, key, error) < 0)
        return -1;
    json_decref(map_remove(importer->replacements, key));
    SCOPED(object_release) struct object stored = {0};
    if (find_stored(importer, namespace, name, &stored, error) < 0)
        return -1;
    if (stored.body && (!uid || text_equal(uid_of(stored.body), uid)) &&
        intake_delete(&importer->options.intake, &stored, error) < 0)
        return -1;
    importer->options.took(importer->options.context, namespace, name);
    return 0;
}

static bool is_finished(const struct importer *importer, const json_t *job)
{
    return job_state_is_finished(adapter_observe(importer->options.resource->adapter, job).state);
}

static void say_why_not_taken(const struct importer *importer, const json_t *job)
{
    const struct importer_options *options = &importer->options;
    const struct adapter *adapter = options->resource->adapter;
    if (!tree_get(job, "metadata", "labels", LABEL_MANAGED)) {
        warnings_add(options->intake.warnings, job, WARNING_NOT_DISPATCHED,
                     "Ferry does not dispatch this job, because it did not pass Ferry's webhook "
                     "with its queue label when it was created");
        return;
    }
    SCOPED_FREE char *message = text_format(
        "Ferry does not dispatch this job, because the cluster has not stored " MANAGED_BY
        " as its %s. For that it needs %s. Then delete the job, and submit it again",
        operators_managed_by_path(adapter), operators_managed_by_needs(adapter));
    if (warnings_add(options->intake.warnings, job, WARNING_NOT_DISPATCHED, message))
        options->lacks_managed_by(options->context);
}

/* Without managedBy the cluster's own operator runs the job, so the mark alone is not enough. */
static bool should_take(const struct importer *importer, const json_t *job)
{
    const json_t *labels = tree_get(job, "metadata", "labels");
    bool marked =
        tree_get(labels, LABEL_MANAGED) &&
        text_equal(adapter_managed_by(importer->options.resource->adapter, job), MANAGED_BY);
    if ((!marked && !tree_get(labels, LABEL_QUEUE)) ||
        intake_is_child(importer->options.intake.objects, job))
        return false;
    if (!marked && !is_finished(importer, job))
        say_why_not_taken(importer, job);
    return marked;
}

/* For an object that has no link. Returns 1 if it is to have one, and leaves in `stored` what it is
 * to be written over. */
static int admit(struct importer *importer, const char *key, json_t *object, struct object *stored,
                 struct error *error)
{
    json_decref(map_remove(importer->replacements, key));
    if (find_stored(importer, object_namespace(object), object_name(object), stored, error) < 0)
        return -1;
    bool same = stored->body && text_equal(uid_of(stored->body), uid_of(object));
    bool outdated = stored->body && stored->resource->adapter && !same;
    if (importer->is_list_unconfirmed && stored->body && !same) {
        map_put(importer->replacements, key, json_incref(object));
        return 0;
    }
    if (drop_link(importer, key, error) < 0)
        return -1;
    if (outdated &&
        (intake_delete(&importer->options.intake, stored, error) < 0 ||
         find_stored(importer, object_namespace(object), object_name(object), stored, error) < 0))
        return -1;
    return same || !stored->resource->adapter || should_take(importer, object);
}

static int take_object(struct importer *importer, json_t *object, struct error *error)
{
    const struct importer_options *options = &importer->options;
    const char *namespace = object_namespace(object);
    const char *name = object_name(object);
    if (tree_get(object, "metadata", "deletionTimestamp") &&
        !text_equal(options->resource->key, "namespaces"))
        return delete_object(importer, namespace, name, uid_of(object), error);

    SCOPED_FREE char *key = upstream_key(namespace, name);
    SCOPED(object_release) struct object stored = {0};
    struct link *link = find_link(importer, key);
    bool is_new = !link || !text_equal(link->uid, uid_of(object));
    if (is_new) {
        int admitted = admit(importer, key, object, &stored, error);
        if (admitted <= 0)
            return admitted;
        link = add_link(importer, key, uid_of(object),
                        write_back_create(options->export_kind, object));
    }
    link->list = importer->list;
    TAILQ_REMOVE(&importer->links_by_age, link, by_age);
    TAILQ_INSERT_TAIL(&importer->links_by_age, link, by_age);
    int64_t replaced = link->revision;
    link->revision = upstream_revision_of(object);

    json_auto_t *content = intake_content(options->resource, object);
    struct digest digest = digest_of(content);
    if (!digest_equal(digest, link->content)) {
        if (!is_new && find_stored(importer, namespace, name, &stored, error) < 0)
            return -1;
        int result = intake_write(&options->intake, object, replaced, &stored, error);
        if (result < 0)
            return -1;
        link->content = result == INTAKE_HELD_BACK ? (struct digest){0} : digest;
    }
    int has_written = write_back_observe(link->write_back, object, link->content, error);
    if (has_written < 0)
        return -1;
    importer->has_written |= has_written;
    options->took(options->context, namespace, name);
    return 0;
}

static int64_t stored_revision(const struct importer *importer)
{
    return objects_revision(importer->options.intake.objects);
}

static void save_position(struct importer *importer, int64_t position)
{
    const struct importer_options *options = &importer->options;
    struct error error;
    timer_stop(importer->position_timer);
    if (options->resource->adapter)
        link_table_save_position(options->store, options->resource->key, position, &error);
}

static void save_present_position(void *context)
{
    struct importer *importer = context;
    if (importer->has_position)
        save_position(importer, importer->options.position(importer->options.context));
}

/* Ends a piece of work that began when the store was at `revision`. */
static void end_work(struct importer *importer, int64_t revision, int result,
                     const struct error *error)
{
    bool has_written = importer->has_written || stored_revision(importer) != revision;
    importer->has_written = false;
    importer->has_uncommitted_work |= result < 0 || has_written;
    if (result < 0) {
        importer->stage = SWEEP_NONE;
        store_abandon(importer->options.store, error);
    } else if (has_written) {
        /* A change that was taken twice could hold a job that has since been resumed. */
        save_present_position(importer);
    } else if (importer->options.resource->adapter) {
        timer_start_within(importer->position_timer, POSITION_INTERVAL);
    }
}

void importer_take(struct importer *importer, json_t *object)
{
    struct error error;
    int64_t revision = stored_revision(importer);
    end_work(importer, revision, take_object(importer, object, &error), &error);
}

void importer_take_deletion(struct importer *importer, const json_t *object)
{
    struct error error;
    int64_t revision = stored_revision(importer);
    int result = delete_object(importer, object_namespace(object), object_name(object),
                               uid_of(object), &error);
    end_work(importer, revision, result, &error);
}

/* A scan that stops after a few rows, or at one that the list lacked. */
struct scan {
    const struct importer *importer;
    int rows;
    bool is_missing;
    char *namespace; /* of the last row */
    char *name;
};

static bool look_at_row(void *context, const struct objects_row *row)
{
    struct scan *scan = context;
    const struct importer *importer = scan->importer;
    text_replace(&scan->namespace, row->namespace);
    text_replace(&scan->name, row->name);
    SCOPED_FREE char *key = upstream_key(row->namespace, row->name);
    const struct link *link = map_get(importer->links, key);
    scan->is_missing =
        (!link || link->list != importer->list) && !map_get(importer->replacements, key);
    return ++scan->rows < ROWS_PER_STEP && !scan->is_missing;
}

static int sweep_store(struct importer *importer, struct error *error)
{
    const struct objects_query query = {importer->options.resource,
                                        .after_namespace = importer->swept_namespace,
                                        .after_name = importer->swept_name};
    struct scan scan = {.importer = importer};
    int result = objects_scan(importer->options.intake.objects, &query, look_at_row, &scan, error);
    free(importer->swept_namespace);
    free(importer->swept_name);
    importer->swept_namespace = scan.namespace;
    importer->swept_name = scan.name;
    if (result < 0)
        return -1;
    if (scan.rows == 0)
        importer->stage = SWEEP_LINKS;
    return scan.is_missing ? delete_object(importer, scan.namespace, scan.name, NULL, error) : 0;
}

/* These are of objects that the store never had, such as invalid ones, or that are being replaced.
 */
static int sweep_links(struct importer *importer, struct error *error)
{
    struct link *link = TAILQ_FIRST(&importer->links_by_age);
    for (int count = 0; link && link->list != importer->list; count++) {
        if (count == LINKS_PER_STEP)
            return 0;
        struct link *next = TAILQ_NEXT(link, by_age);
        if (drop_link(importer, link->key, error) < 0)
            return -1;
        link = next;
    }
    importer->stage = SWEEP_REPLACEMENTS;
    return 0;
}

static int sweep_replacements(struct importer *importer, struct error *error)
{
    for (int count = 0; count < WRITES_PER_STEP; count++) {
        struct map_cursor first = map_begin(importer->replacements);
        if (!map_next(&first)) {
            importer->stage = SWEEP_NONE;
            importer->has_position = true;
            save_present_position(importer);
            importer_settle(importer);
            return 0;
        }
        json_auto_t *object = map_remove(importer->replacements, first.key);
        if (take_object(importer, object, error) < 0)
            return -1;
    }
    return 0;
}

static void sweep_some(void *context)
{
    struct importer *importer = context;
    struct error error;
    int64_t revision = stored_revision(importer);
    int result = 0;
    if (importer->stage == SWEEP_STORE)
        result = sweep_store(importer, &error);
    else if (importer->stage == SWEEP_LINKS)
        result = sweep_links(importer, &error);
    else if (importer->stage == SWEEP_REPLACEMENTS)
        result = sweep_replacements(importer, &error);
    end_work(importer, revision, result, &error);
    if (importer->stage != SWEEP_NONE)
        chore_wake(importer->sweep);
}

static void load_link(void *context, const struct link_row *row)
{
    struct importer *importer = context;
    struct link *link =
        add_link(importer, row->key, row->uid, write_back_load(importer->options.export_kind, row));
    link->revision = row->revision;
    link->content = digest_read(row->content);
}

int importer_load(struct importer *importer, int64_t *position, struct error *error)
{
    const struct importer_options *options = &importer->options;
    const struct link *last = TAILQ_LAST(&importer->links_by_age, links);
    int rows = link_table_scan(options->store, options->resource->key, last ? last->key : "",
                               LINKS_PER_STEP, load_link, importer, error);
    if (rows != 0)
        return rows < 0 ? -1 : 1;
    return link_table_read_position(options->store, options->resource->key, position, error);
}

size_t importer_count(const struct importer *importer)
{
    return map_size(importer->links);
}

/* Jobs that were deleted together are often neighbours, so they are taken far apart. */
const struct write_back *importer_sample(const struct importer *importer, size_t index)
{
    const struct link *link = TAILQ_LAST(&importer->links_by_age, links);
    for (size_t steps = index * index * index; link && steps > 0; steps--)
        link = TAILQ_PREV(link, links, by_age);
    return link ? link->write_back : NULL;
}

void importer_resume(struct importer *importer)
{
    importer->has_position = true;
}

void importer_begin_list(struct importer *importer)
{
    importer->has_position = false;
    importer->has_uncommitted_work |= importer->options.resource->adapter != NULL;
    save_position(importer, 0);
    map_destroy(importer->replacements, release_object);
    importer->replacements = map_create();
    importer->list++;
    importer->is_list_unconfirmed = true;
    importer->stage = SWEEP_NONE;
}

void importer_sweep(struct importer *importer)
{
    importer->is_list_unconfirmed = false;
    importer->stage = SWEEP_STORE;
    free(TAKE(importer->swept_namespace));
    free(TAKE(importer->swept_name));
    chore_wake(importer->sweep);
}

void importer_settle(struct importer *importer)
{
    if (importer->is_settled)
        return;
    importer->is_settled = true;
    importer->options.settled(importer->options.context);
}

bool importer_is_settled(const struct importer *importer)
{
    return importer->is_settled;
}

/* What was imported in a lost transaction will not be sent again unless it is listed again. */
static void follow_commit(void *context, const struct error *failure)
{
    struct importer *importer = context;
    bool has_lost_work = failure && importer->has_uncommitted_work;
    importer->has_uncommitted_work = false;
    if (!has_lost_work)
        return;
    importer->first_good_list = importer->list + 1;
    importer->has_position = false;
    importer->stage = SWEEP_NONE;
    importer->is_settled = false;
    importer->options.needs_list(importer->options.context);
}

struct importer *importer_create(const struct importer_options *options)
{
    struct importer *importer = memory_allocate(sizeof *importer);
    *importer = (struct importer){
        *options, map_create(), .replacements = map_create(),
        .position_timer = timer_new(options->loop, save_present_position, importer),
        .sweep = chore_create(options->chores, CHORE_OWNER_SYSTEM, sweep_some, importer)};
    TAILQ_INIT(&importer->links_by_age);
    store_on_commit(options->store, follow_commit, importer);
    return importer;
}

void importer_destroy(struct importer *importer)
{
    store_forget(importer->options.store, importer);
    timer_destroy(importer->position_timer);
    chore_destroy(importer->sweep);
    map_destroy(importer->links, free_link);
    map_destroy(importer->replacements, release_object);
    free(importer->swept_namespace);
    free(importer->swept_name);
    free(importer);
}

struct import_progress importer_progress(const struct importer *importer, const char *namespace,
                                         const char *name)
{
    SCOPED_FREE char *key = upstream_key(namespace, name);
    const struct link *link = find_link(importer, key);
    if (!link)
        return (struct import_progress){0};
    return (struct import_progress){true, link->revision,
                                    MAX(link->revision, write_back_revision(link->write_back))};
}
