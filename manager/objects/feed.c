#include "manager/objects/feed.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/search_tree.h"
#include "common/base/text.h"
#include "manager/store/object_table.h"

/* Shared by the changes that are overlays on it. */
struct manifest {
    int64_t id;
    size_t users;
    char *text; /* NULL while the store has it, and it is in the feed's `stored` */
    RB_ENTRY(manifest) link;
};

static int compare_manifests(const struct manifest *left, const struct manifest *right)
{
    return (left->id > right->id) - (left->id < right->id);
}

RB_HEAD(manifests, manifest);
SEARCH_TREE_FUNCTIONS(manifests, manifest, link, compare_manifests)

struct entry {
    struct change change;
    struct manifest *manifest; /* NULL if the change has its text */
    json_t *labels;            /* NULL until they are asked for */
    size_t size;
    char strings[];
};

struct subscriber {
    void (*callback)(void *context);
    void *context;
};

struct feed {
    /* entries[first] has the revision after `dropped`, and the rest follow without gaps. */
    struct entry **entries;
    size_t first;
    size_t end;
    size_t capacity;
    size_t bytes;
    size_t limit;
    int64_t dropped;
    int64_t published;

    struct manifests stored;
    feed_manifest_reader *read_manifest;
    void *reader_context;
    struct buffer *joined; /* the last result of feed_text() */

    struct subscriber *subscribers;
    size_t subscriber_count;
    size_t subscriber_capacity;
};

struct feed *feed_create(int64_t revision)
{
    struct feed *feed = memory_allocate(sizeof *feed);
    feed->dropped = feed->published = revision;
    feed->limit = FEED_DEFAULT_BYTES;
    feed->joined = memory_allocate(sizeof *feed->joined);
    return feed;
}

void feed_set_limit(struct feed *feed, size_t bytes)
{
    feed->limit = bytes;
}

void feed_set_manifest_reader(struct feed *feed, feed_manifest_reader *read, void *context)
{
    feed->read_manifest = read;
    feed->reader_context = context;
}

static struct manifest *find_manifest(const struct feed *feed, int64_t id)
{
    return RB_FIND(manifests, (struct manifests *)&feed->stored, &(struct manifest){.id = id});
}

static struct manifest *use_manifest(struct feed *feed, int64_t id)
{
    struct manifest *manifest = find_manifest(feed, id);
    if (!manifest) {
        manifest = memory_allocate(sizeof *manifest);
        manifest->id = id;
        RB_INSERT(manifests, &feed->stored, manifest);
    }
    manifest->users++;
    return manifest;
}

static void drop_manifest(struct feed *feed, struct manifest *manifest)
{
    if (!manifest || --manifest->users > 0)
        return;
    if (manifest->text)
        feed->bytes -= strlen(manifest->text);
    else
        RB_REMOVE(manifests, &feed->stored, manifest);
    free(manifest->text);
    free(manifest);
}

bool feed_needs_manifest(const struct feed *feed, int64_t id)
{
    return find_manifest(feed, id);
}

void feed_keep_manifest(struct feed *feed, int64_t id, const char *text)
{
    struct manifest *manifest = find_manifest(feed, id);
    RB_REMOVE(manifests, &feed->stored, manifest);
    manifest->text = text_copy(text);
    feed->bytes += strlen(text);
}

static void drop(struct feed *feed, struct entry *entry)
{
    feed->bytes -= entry->size;
    drop_manifest(feed, entry->manifest);
    json_decref(entry->labels);
    free(entry);
}

void feed_destroy(struct feed *feed)
{
    for (size_t index = feed->first; index < feed->end; index++)
        drop(feed, feed->entries[index]);
    buffer_release(feed->joined);
    free(feed->joined);
    free(feed->entries);
    free(feed->subscribers);
    free(feed);
}

static const char *keep(char **cursor, const char *text)
{
    if (!text)
        return NULL;
    const char *copy = *cursor;
    *cursor = stpcpy(*cursor, text) + 1;
    return copy;
}

static size_t size_of(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

void feed_add(struct feed *feed, const struct change *change)
{
    size_t size = sizeof(struct entry) + size_of(change->namespace) + size_of(change->name) +
                  change->length + 1 + size_of(change->overlay) + size_of(change->labels) +
                  size_of(change->old_labels);
    struct entry *entry = memory_resize(NULL, 1, size);
    *entry = (struct entry){.change = *change,
                            .manifest = change->overlay ? use_manifest(feed, change->id) : NULL,
                            .size = size};
    char *cursor = entry->strings;
    entry->change.namespace = keep(&cursor, change->namespace);
    entry->change.name = keep(&cursor, change->name);
    entry->change.text = keep(&cursor, change->text);
    entry->change.overlay = keep(&cursor, change->overlay);
    entry->change.labels = keep(&cursor, change->labels);
    entry->change.old_labels = keep(&cursor, change->old_labels);

    feed->entries = memory_reserve(feed->entries, &feed->capacity, feed->end + 1, sizeof(void *));
    feed->entries[feed->end++] = entry;
    feed->bytes += size;
}

static void trim(struct feed *feed)
{
    for (; feed->bytes > feed->limit && feed->dropped < feed->published; feed->dropped++)
        drop(feed, feed->entries[feed->first++]);
    if (feed->first > feed->end / 2) {
        feed->end -= feed->first;
        memmove(feed->entries, feed->entries + feed->first, feed->end * sizeof(void *));
        feed->first = 0;
    }
}

static int64_t last_added(const struct feed *feed)
{
    return feed->dropped + (int64_t)(feed->end - feed->first);
}

void feed_publish_through(struct feed *feed, int64_t revision)
{
    if (revision <= feed->published)
        return;
    /* Trimming first keeps this whole batch for the readers that had caught up. */
    trim(feed);
    feed->published = revision;
    for (size_t index = 0; index < feed->subscriber_count; index++)
        feed->subscribers[index].callback(feed->subscribers[index].context);
}

void feed_publish(struct feed *feed)
{
    feed_publish_through(feed, last_added(feed));
}

void feed_discard_after(struct feed *feed, int64_t revision)
{
    while (last_added(feed) > revision)
        drop(feed, feed->entries[--feed->end]);
}

int64_t feed_revision(const struct feed *feed)
{
    return feed->published;
}

bool feed_reaches(const struct feed *feed, int64_t revision)
{
    return revision >= feed->dropped;
}

const struct change *feed_next(const struct feed *feed, int64_t revision)
{
    if (revision >= feed->published || revision < feed->dropped)
        return NULL;
    return &feed->entries[feed->first + (size_t)(revision - feed->dropped)]->change;
}

const struct change *feed_next_unpublished(const struct feed *feed, int64_t revision)
{
    if (revision >= last_added(feed))
        return NULL;
    return &feed->entries[feed->first + (size_t)(revision - feed->dropped)]->change;
}

const char *feed_text(const struct feed *feed, const struct change *change, size_t *length,
                      struct error *error)
{
    const struct manifest *manifest = ((const struct entry *)change)->manifest;
    *length = change->length;
    if (!manifest)
        return change->text;
    SCOPED(buffer_release) struct buffer stored = {0};
    if (!manifest->text &&
        feed->read_manifest(feed->reader_context, manifest->id, &stored, error) < 0)
        return NULL;
    const char *base = manifest->text ? manifest->text : buffer_text(&stored);
    buffer_truncate(feed->joined, 0);
    if (object_table_join(change->id, base, strlen(base), change->overlay, feed->joined, error) < 0)
        return NULL;
    *length = feed->joined->length;
    return feed->joined->bytes;
}

const json_t *feed_labels(const struct change *change)
{
    struct entry *entry = (struct entry *)change;
    if (!entry->labels && change->labels)
        entry->labels = tree_parse_stored(change->labels, strlen(change->labels));
    return entry->labels;
}

void feed_subscribe(struct feed *feed, void (*callback)(void *context), void *context)
{
    feed->subscribers = memory_reserve(feed->subscribers, &feed->subscriber_capacity,
                                       feed->subscriber_count + 1, sizeof *feed->subscribers);
    feed->subscribers[feed->subscriber_count++] = (struct subscriber){callback, context};
}

void feed_unsubscribe(struct feed *feed, void *context)
{
    for (size_t index = 0; index < feed->subscriber_count; index++)
        if (feed->subscribers[index].context == context) {
            feed->subscribers[index] = feed->subscribers[--feed->subscriber_count];
            return;
        }
}
