#include "manager/objects/feed.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

struct entry {
    struct change change;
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

    struct subscriber *subscribers;
    size_t subscriber_count;
    size_t subscriber_capacity;
};

struct feed *feed_create(int64_t revision)
{
    struct feed *feed = memory_allocate(sizeof *feed);
    feed->dropped = feed->published = revision;
    feed->limit = FEED_DEFAULT_BYTES;
    return feed;
}

void feed_set_limit(struct feed *feed, size_t bytes)
{
    feed->limit = bytes;
}

void feed_destroy(struct feed *feed)
{
    for (size_t index = feed->first; index < feed->end; index++)
        free(feed->entries[index]);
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

void feed_add(struct feed *feed, const struct change *change)
{
    size_t size = sizeof(struct entry) + strlen(change->namespace) + strlen(change->name) +
                  change->length + (change->old_labels ? strlen(change->old_labels) : 0) +
                  (change->old_text ? strlen(change->old_text) : 0) + 5;
    struct entry *entry = memory_resize(NULL, 1, size);
    entry->change = *change;
    entry->size = size;
    char *cursor = entry->strings;
    entry->change.namespace = keep(&cursor, change->namespace);
    entry->change.name = keep(&cursor, change->name);
    entry->change.text = keep(&cursor, change->text);
    entry->change.old_labels = keep(&cursor, change->old_labels);
    entry->change.old_text = keep(&cursor, change->old_text);

    feed->entries = memory_reserve(feed->entries, &feed->capacity, feed->end + 1, sizeof(void *));
    feed->entries[feed->end++] = entry;
    feed->bytes += size;
}

static void drop(struct feed *feed, struct entry *entry)
{
    feed->bytes -= entry->size;
    free(entry);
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

void feed_publish(struct feed *feed)
{
    int64_t latest = feed->dropped + (int64_t)(feed->end - feed->first);
    if (latest == feed->published)
        return;
    /* Trimming first keeps this whole batch for the readers that had caught up. */
    trim(feed);
    feed->published = latest;
    for (size_t index = 0; index < feed->subscriber_count; index++)
        feed->subscribers[index].callback(feed->subscribers[index].context);
}

void feed_discard_unpublished(struct feed *feed)
{
    while (feed->end > feed->first + (size_t)(feed->published - feed->dropped))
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
