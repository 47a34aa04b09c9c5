#include "manager/api/watch_index.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/metrics/metrics.h"

#define STEP_SECONDS 0.001
/* Not the system's, so that this work gets a share of its own. */
#define CHORE_OWNER "(watches)"

/* What a watch can be filed under, the most telling first. */
enum heading {
    HEADING_NAME,
    HEADING_LABEL_VALUE,
    HEADING_FIELD_VALUE,
    HEADING_LABEL,
    HEADING_NAMESPACE,
    HEADING_NOTHING,
    HEADINGS
};

struct feature {
    enum heading heading;
    const char *key; /* of a label or a field; otherwise "" */
    const char *value;
};

/* The watches that are filed under the same thing. */
struct group {
    char *title;
    size_t size;
    LIST_HEAD(, watch_entry) sleepers;
};

/* The watches of one resource. */
struct section {
    struct map *groups; /* by title */
    size_t sleepers[HEADINGS];
};

struct watch_entry {
    LIST_ENTRY(watch_entry) link; /* while it sleeps */
    struct watch_index *index;
    struct section *section;
    struct group *group;
    enum heading heading;
    const struct filter *filter;
    void (*wake)(void *context, int64_t revision);
    void *context;
    bool is_asleep;
    int64_t revision; /* at which it fell asleep */
};

struct watch_index {
    struct series series;
    struct map *sections; /* by the resource's key */
    struct chore *chore;
    int64_t revision; /* the last that was looked at */
    int64_t tests;
    struct buffer title;
};

/* Valid until the next call. */
static const char *title_of(struct watch_index *index, struct feature feature)
{
    const char letter = (char)('a' + feature.heading);
    buffer_truncate(&index->title, 0);
    buffer_append(&index->title, &letter, 1);
    buffer_append_text(&index->title, feature.key);
    buffer_append_text(&index->title, "=");
    buffer_append_text(&index->title, feature.value);
    return buffer_text(&index->title);
}

static void prefer(struct feature *best, struct feature other)
{
    if (other.heading < best->heading)
        *best = other;
}

static struct feature choose_feature(const struct filter *filter)
{
    struct feature best = {HEADING_NOTHING, "", ""};
    if (filter->name)
        prefer(&best, (struct feature){HEADING_NAME, "", filter->name});
    if (filter->namespace)
        prefer(&best, (struct feature){HEADING_NAMESPACE, "", filter->namespace});
    const char *path;
    for (size_t place = 0; (path = filter_content_path(filter->resource, place)); place++)
        if (filter_field(filter, path))
            prefer(&best, (struct feature){HEADING_FIELD_VALUE, path, filter_field(filter, path)});
    TREE_EACH_ITEM (term, tree_get(filter->labels, "matchExpressions")) {
        const char *key = tree_string(term, "key");
        const char *relation = tree_string(term, "operator");
        const json_t *values = tree_get(term, "values");
        if (text_equal(relation, "In") && json_array_size(values) == 1)
            prefer(&best, (struct feature){HEADING_LABEL_VALUE, key,
                                           tree_as_string(json_array_get(values, 0))});
        else if (!text_equal(relation, "NotIn") && !text_equal(relation, "DoesNotExist"))
            prefer(&best, (struct feature){HEADING_LABEL, key, ""});
    }
    return best;
}

static void stop_sleeping(struct watch_entry *entry)
{
    entry->is_asleep = false;
    entry->section->sleepers[entry->heading]--;
    LIST_REMOVE(entry, link);
}

void watch_entry_rouse(struct watch_entry *entry, int64_t *revision)
{
    if (!entry->is_asleep)
        return;
    stop_sleeping(entry);
    int64_t passed = entry->index->revision;
    *revision = passed > entry->revision ? passed : entry->revision;
}

static void wake_entry(struct watch_entry *entry)
{
    int64_t revision = 0;
    watch_entry_rouse(entry, &revision);
    entry->wake(entry->context, revision);
}

void watch_entry_sleep(struct watch_entry *entry)
{
    entry->is_asleep = true;
    entry->revision = series_revision(entry->index->series);
    entry->section->sleepers[entry->heading]++;
    LIST_INSERT_HEAD(&entry->group->sleepers, entry, link);
}

struct lookup {
    struct watch_index *index;
    struct section *section;
    struct series_change *change;
};

static void test_group(const struct lookup *lookup, struct feature feature)
{
    if (lookup->section->sleepers[feature.heading] == 0)
        return;
    struct group *group = map_get(lookup->section->groups, title_of(lookup->index, feature));
    for (struct watch_entry *entry = group ? LIST_FIRST(&group->sleepers) : NULL, *next; entry;
         entry = next) {
        next = LIST_NEXT(entry, link);
        lookup->index->tests++;
        if (entry->revision < lookup->change->revision &&
            filter_event_type(entry->filter, lookup->change))
            wake_entry(entry);
    }
}

static void test_by_content(const struct lookup *lookup, bool before)
{
    const size_t *sleepers = lookup->section->sleepers;
    struct series_change *change = lookup->change;
    if (sleepers[HEADING_LABEL_VALUE] > 0 || sleepers[HEADING_LABEL] > 0) {
        const json_t *labels = series_change_labels(change, before);
        TREE_EACH_MEMBER (key, value, labels) {
            test_group(lookup, (struct feature){HEADING_LABEL_VALUE, key, tree_as_string(value)});
            test_group(lookup, (struct feature){HEADING_LABEL, key, ""});
        }
    }
    const char *path;
    for (size_t place = 0;
         sleepers[HEADING_FIELD_VALUE] > 0 && (path = filter_content_path(change->resource, place));
         place++)
        test_group(lookup, (struct feature){
                               HEADING_FIELD_VALUE, path,
                               filter_content_value(series_change_fields(change, before), path)});
}

static void look_at(struct watch_index *index, struct series_change *change)
{
    const struct lookup lookup = {
        index, change->resource ? map_get(index->sections, change->resource->key) : NULL, change};
    if (!lookup.section)
        return;
    test_group(&lookup, (struct feature){HEADING_NOTHING, "", ""});
    test_group(&lookup, (struct feature){HEADING_NAMESPACE, "", change->namespace});
    test_group(&lookup, (struct feature){HEADING_NAME, "", change->name});
    test_by_content(&lookup, false);
    if (change->may_differ)
        test_by_content(&lookup, true);
}

static void wake_all(struct watch_index *index)
{
    MAP_EACH (struct section, section, index->sections)
        MAP_EACH (struct group, group, section->groups)
            while (!LIST_EMPTY(&group->sleepers))
                wake_entry(LIST_FIRST(&group->sleepers));
}

/* The first step follows the changes at once. Only a long run of them leaves work to the chore. */
static void follow(void *context)
{
    struct watch_index *index = context;
    if (map_size(index->sections) == 0 || !series_reaches(index->series, index->revision)) {
        wake_all(index);
        index->revision = series_revision(index->series);
        return;
    }
    double deadline = metrics_clock() + STEP_SECONDS;
    for (struct series_change change; series_next(index->series, index->revision, &change);) {
        look_at(index, &change);
        index->revision = change.revision;
        series_change_release(&change);
        if (metrics_clock() >= deadline) {
            chore_wake(index->chore);
            return;
        }
    }
}

struct watch_index *watch_index_create(struct chores *chores, struct series series)
{
    struct watch_index *index = memory_allocate(sizeof *index);
    *index = (struct watch_index){.series = series,
                                  .sections = map_create(),
                                  .chore = chore_create(chores, CHORE_OWNER, follow, index),
                                  .revision = series_revision(series)};
    if (series.stored)
        feed_subscribe(series.stored, follow, index);
    else
        derived_listen(series.derived, follow, index);
    return index;
}

void watch_index_destroy(struct watch_index *index)
{
    if (index->series.stored)
        feed_unsubscribe(index->series.stored, index);
    else
        derived_listen(index->series.derived, NULL, NULL);
    chore_destroy(index->chore);
    map_destroy(index->sections, NULL);
    buffer_release(&index->title);
    free(index);
}

static struct section *open_section(struct watch_index *index, const struct resource *resource)
{
    struct section *section = map_get(index->sections, resource->key);
    if (!section) {
        section = memory_allocate(sizeof *section);
        section->groups = map_create();
        map_put(index->sections, resource->key, section);
    }
    return section;
}

static struct group *join_group(struct section *section, const char *title)
{
    struct group *group = map_get(section->groups, title);
    if (!group) {
        group = memory_allocate(sizeof *group);
        group->title = text_copy(title);
        map_put(section->groups, title, group);
    }
    group->size++;
    return group;
}

struct watch_entry *watch_index_add(struct watch_index *index, const struct filter *filter,
                                    void (*wake)(void *context, int64_t revision), void *context)
{
    const struct feature feature = choose_feature(filter);
    struct section *section = open_section(index, filter->resource);
    struct watch_entry *entry = memory_allocate(sizeof *entry);
    *entry = (struct watch_entry){.index = index,
                                  .section = section,
                                  .group = join_group(section, title_of(index, feature)),
                                  .heading = feature.heading,
                                  .filter = filter,
                                  .wake = wake,
                                  .context = context};
    return entry;
}

void watch_entry_remove(struct watch_entry *entry)
{
    if (!entry)
        return;
    if (entry->is_asleep)
        stop_sleeping(entry);
    struct section *section = entry->section;
    if (--entry->group->size == 0) {
        map_remove(section->groups, entry->group->title);
        free(entry->group->title);
        free(entry->group);
    }
    if (map_size(section->groups) == 0) {
        map_remove(entry->index->sections, entry->filter->resource->key);
        map_destroy(section->groups, NULL);
        free(section);
    }
    free(entry);
}

int64_t watch_index_tests(const struct watch_index *index)
{
    return index->tests;
}
