#include "manager/api/series.h"

#include <stdlib.h>
#include <string.h>

int64_t series_revision(struct series series)
{
    return series.stored ? feed_revision(series.stored) : derived_revision(series.derived);
}

bool series_reaches(struct series series, int64_t revision)
{
    return series.stored ? feed_reaches(series.stored, revision)
                         : derived_reaches(series.derived, revision);
}

static bool next_stored(const struct feed *feed, int64_t revision, struct series_change *change)
{
    const struct change *next = feed_next(feed, revision);
    if (next)
        *change = (struct series_change){.revision = next->revision,
                                         .mark = next->revision,
                                         .type = next->type,
                                         .resource = next->resource,
                                         .namespace = next->namespace,
                                         .name = next->name,
                                         .may_differ = next->old_labels != NULL,
                                         .feed = feed,
                                         .stored = next};
    return next;
}

static bool next_derived(const struct derived *derived, int64_t revision,
                         struct series_change *change)
{
    const struct derived_change *next = derived_next_change(derived, revision);
    if (next)
        *change = (struct series_change){.revision = next->revision,
                                         .mark = next->edit,
                                         .type = next->type,
                                         .resource = next->resource,
                                         .namespace = next->namespace,
                                         .name = next->name,
                                         .may_differ = next->type == CHANGE_MODIFIED,
                                         .derived = next};
    return next;
}

bool series_next(struct series series, int64_t revision, struct series_change *change)
{
    return series.stored ? next_stored(series.stored, revision, change)
                         : next_derived(series.derived, revision, change);
}

void series_change_release(struct series_change *change)
{
    free(change->key);
    json_decref(change->outline);
    json_decref(change->old_outline);
    json_decref(change->object);
    *change = (struct series_change){0};
}

const char *series_change_key(struct series_change *change)
{
    if (change->derived && !change->key)
        change->key = derived_change_key(change->derived);
    return change->derived ? change->key : change->name;
}

static const json_t *outline_of(struct series_change *change, bool before)
{
    json_t **outline = before ? &change->old_outline : &change->outline;
    if (!*outline)
        *outline = derived_change_outline(change->derived, before);
    return *outline;
}

const json_t *series_change_labels(struct series_change *change, bool before)
{
    if (change->derived)
        return tree_get(outline_of(change, before), "metadata", "labels");
    const char *old = change->stored->old_labels;
    if (!before || !old)
        return feed_labels(change->stored);
    if (!change->old_outline)
        change->old_outline = tree_parse_stored(old, strlen(old));
    return change->old_outline;
}

/* The stored kinds that have selectable fields always come with their text. The feed does not say
 * what those fields were before. */
const json_t *series_change_fields(struct series_change *change, bool before)
{
    if (change->derived)
        return outline_of(change, before);
    if (!change->outline && change->stored->text)
        change->outline = tree_parse_stored(change->stored->text, change->stored->length);
    return change->outline;
}

int series_change_object(struct series_change *change, const char **text, size_t *length,
                         json_t **object, struct error *error)
{
    *text = NULL;
    *object = NULL;
    if (change->stored) {
        *text = feed_text(change->feed, change->stored, length, error);
        return *text ? 1 : -1;
    }
    if (!change->object)
        change->object = derived_change_object(change->derived);
    *object = change->object;
    return *object != NULL;
}
