/* Fills the feed. A job of interest is read before a transaction first changes it and again after
 * the commit, and the objects of the two readings are compared. */
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/views/derived/kind.h"

#define INTEREST_LINGERS (10 * CLOCK_SECOND)

struct derived_interest {
    const struct resource *resource;
    char *namespace; /* NULL for all */
    int64_t since;
    size_t holders;
    int64_t lapses_at; /* monotonic; counts once there are no holders */
};

struct touched_job {
    const struct resource *resource;
    char *namespace;
    char *name;
    json_t *before; /* NULL if it did not exist */
};

static void free_interest(void *value)
{
    struct derived_interest *interest = value;
    free(interest->namespace);
    free(interest);
}

static void forget_lapsed_interests(struct derived *derived)
{
    MAP_EACH (struct derived_interest, interest, derived->interests)
        if (interest->holders == 0 && clock_monotonic() >= interest->lapses_at)
            free_interest(map_remove(derived->interests, interest_cursor.key));
}

/* A NULL `resource` stands for either, and a NULL `namespace` for all at once. */
static const struct derived_interest *
find_interest(const struct derived *derived, const struct resource *resource, const char *namespace)
{
    MAP_EACH (struct derived_interest, interest, derived->interests)
        if ((!resource || interest->resource == resource) &&
            (!interest->namespace || text_equal(interest->namespace, namespace)))
            return interest;
    return NULL;
}

/* Takes a revision that stands for no change, so that those before it can be told apart. */
static int64_t mark_gap(struct derived *derived)
{
    struct change gap = {
        .revision = feed_revision(derived->feed) + 1, .namespace = "", .name = "", .text = ""};
    feed_add(derived->feed, &gap);
    feed_publish(derived->feed);
    return gap.revision;
}

struct derived_interest *derived_interest_hold(struct derived *derived,
                                               const struct resource *resource,
                                               const char *namespace)
{
    forget_lapsed_interests(derived);
    SCOPED_FREE char *key = text_format("%s/%s", resource->key, namespace ? namespace : "");
    struct derived_interest *interest = map_get(derived->interests, key);
    if (!interest) {
        const struct derived_interest *wider = find_interest(derived, resource, namespace);
        interest = memory_allocate(sizeof *interest);
        *interest = (struct derived_interest){.resource = resource,
                                              .namespace = text_copy(namespace),
                                              .since = wider ? wider->since : mark_gap(derived)};
        map_put(derived->interests, key, interest);
    }
    interest->holders++;
    return interest;
}

void derived_interest_drop(struct derived_interest *interest)
{
    if (!interest)
        return;
    interest->holders--;
    interest->lapses_at = clock_monotonic() + INTEREST_LINGERS;
}

int64_t derived_interest_since(const struct derived_interest *interest)
{
    return interest->since;
}

static json_t *read_job(struct derived *derived, const struct touched_job *job)
{
    struct error error;
    json_t *reading =
        dispatch_read_job(derived->dispatch, job->resource, job->namespace, job->name, &error);
    if (!reading && error.kind != ERROR_NOT_FOUND) {
        log_error("%s", error.message);
        derived->has_missed = true;
    }
    return reading;
}

static void note_job(void *context, const struct resource *resource, const char *namespace,
                     const char *name)
{
    struct derived *derived = context;
    if (derived->half_scanned &&
        derived_is_reading_of(derived->half_scanned, resource, namespace, name))
        json_decref(TAKE(derived->half_scanned));
    if (!find_interest(derived, NULL, namespace))
        return;
    SCOPED_FREE char *key = text_format("%s/%s/%s", resource->key, namespace, name);
    if (map_get(derived->touched, key))
        return;
    struct touched_job *job = memory_allocate(sizeof *job);
    *job = (struct touched_job){resource, text_copy(namespace), text_copy(name), NULL};
    job->before = read_job(derived, job);
    map_put(derived->touched, key, job);
}

static void free_job(void *value)
{
    struct touched_job *job = value;
    json_decref(job->before);
    free(job->namespace);
    free(job->name);
    free(job);
}

struct comparison {
    struct feed *feed;
    int64_t revision; /* the last that was added */
    const struct touched_job *job;
    const struct resource *resource;
};

static void add_change(struct comparison *comparison, enum change_type type, json_t *object,
                       const json_t *old)
{
    const struct touched_job *job = comparison->job;
    derived_set_revision(object, ++comparison->revision);
    SCOPED_FREE char *key =
        derived_key(job->resource, job->name, tree_string(object, "metadata", "name"));
    SCOPED_FREE char *text = tree_dump(object);
    SCOPED_FREE char *old_text = old ? tree_dump(old) : NULL;
    feed_add(comparison->feed, &(struct change){.revision = comparison->revision,
                                                .type = type,
                                                .resource = comparison->resource,
                                                .namespace = job->namespace,
                                                .name = key,
                                                .text = text,
                                                .length = strlen(text),
                                                .old_text = old_text});
}

static void compare_objects(struct comparison *comparison, json_t *old, json_t *new)
{
    if (tree_equal(tree_get(old, "metadata", "uid"), tree_get(new, "metadata", "uid"))) {
        if (!tree_equal(old, new))
            add_change(comparison, CHANGE_MODIFIED, new, old);
        return;
    }
    if (old)
        add_change(comparison, CHANGE_DELETED, old, NULL);
    if (new)
        add_change(comparison, CHANGE_ADDED, new, NULL);
}

static void compare_readings(struct comparison *comparison, json_t *after)
{
    const struct derived_kind *kind = derived_kind_of(comparison->resource);
    json_t *before = comparison->job->before;
    json_auto_t *old_sources = kind->sources(before);
    json_auto_t *new_sources = kind->sources(after);
    json_auto_t *names = json_copy(old_sources);
    json_object_update_missing(names, new_sources);
    TREE_EACH_MEMBER (name, either, names) {
        const json_t *old_source = tree_get(old_sources, name);
        const json_t *new_source = tree_get(new_sources, name);
        if (tree_equal(old_source, new_source))
            continue;
        json_auto_t *old = old_source ? kind->build(before, name, old_source) : NULL;
        json_auto_t *new = new_source ? kind->build(after, name, new_source) : NULL;
        compare_objects(comparison, old, new);
    }
}

static void expire_watches(struct derived *derived)
{
    int64_t since = mark_gap(derived);
    MAP_EACH (struct derived_interest, interest, derived->interests)
        interest->since = since;
    derived->has_missed = false;
}

static void follow_commit(void *context, const struct error *failure)
{
    struct derived *derived = context;
    forget_lapsed_interests(derived);
    if (failure || map_size(derived->interests) == 0)
        json_decref(TAKE(derived->half_scanned));
    struct comparison comparison = {derived->feed, feed_revision(derived->feed), NULL, NULL};
    MAP_EACH (struct touched_job, job, derived->touched) {
        json_auto_t *after = failure ? NULL : read_job(derived, job);
        comparison.job = job;
        for (size_t index = 0; !failure && (comparison.resource = resource_derived_at(index));
             index++)
            if (find_interest(derived, comparison.resource, job->namespace))
                compare_readings(&comparison, after);
        free_job(map_remove(derived->touched, job_cursor.key));
    }
    feed_publish(derived->feed);
    if (derived->has_missed)
        expire_watches(derived);
}

struct feed *derived_feed(struct derived *derived)
{
    return derived->feed;
}

struct derived *derived_create(struct store *store, struct dispatch *dispatch)
{
    struct derived *derived = memory_allocate(sizeof *derived);
    /* Counting from the time in microseconds makes every revision of an earlier run too old. */
    *derived = (struct derived){.store = store,
                                .dispatch = dispatch,
                                .feed = feed_create(clock_now() * 1000),
                                .interests = map_create(),
                                .touched = map_create()};
    dispatch_set_observer(dispatch, (struct dispatch_observer){derived, note_job});
    store_on_commit(store, follow_commit, derived);
    return derived;
}

void derived_destroy(struct derived *derived)
{
    store_forget(derived->store, derived);
    dispatch_set_observer(derived->dispatch, (struct dispatch_observer){0});
    map_destroy(derived->interests, free_interest);
    map_destroy(derived->touched, free_job);
    json_decref(derived->half_scanned);
    feed_destroy(derived->feed);
    free(derived);
}
