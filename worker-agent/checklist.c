#include "worker-agent/checklist.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/map.h"

TAILQ_HEAD(entry_list, checklist_entry);

/* Each entry is on one of the lists. Its flags hold only if it was visited in this session, so that
 * a new session need not touch any entry. */
struct checklist {
    struct map *entries; /* by name */
    struct entry_list unvisited, due, settled;
    size_t required;
    uint64_t session;
};

struct checklist *checklist_create(void)
{
    struct checklist *checklist = memory_allocate(sizeof *checklist);
    checklist->entries = map_create();
    TAILQ_INIT(&checklist->unvisited);
    TAILQ_INIT(&checklist->due);
    TAILQ_INIT(&checklist->settled);
    return checklist;
}

void checklist_destroy(struct checklist *checklist)
{
    map_destroy(checklist->entries, free);
    free(checklist);
}

void checklist_begin_session(struct checklist *checklist)
{
    TAILQ_CONCAT(&checklist->unvisited, &checklist->settled, link);
    TAILQ_CONCAT(&checklist->unvisited, &checklist->due, link);
    checklist->required = 0;
    checklist->session++;
}

static bool is_unvisited(const struct checklist *checklist, const struct checklist_entry *entry)
{
    return entry->visited_in != checklist->session;
}

/* Takes the entry off its list. */
static void unlist(struct checklist *checklist, struct checklist_entry *entry)
{
    if (is_unvisited(checklist, entry)) {
        TAILQ_REMOVE(&checklist->unvisited, entry, link);
        entry->visited_in = checklist->session;
        entry->session = (struct checklist_session_notes){0};
    } else {
        struct entry_list *list = entry->is_due ? &checklist->due : &checklist->settled;
        TAILQ_REMOVE(list, entry, link);
        checklist->required -= entry->holds_up_sync;
    }
    entry->is_due = entry->holds_up_sync = false;
}

static void make_due(struct checklist *checklist, struct checklist_entry *entry)
{
    if (checklist_is_due(checklist, entry))
        return;
    unlist(checklist, entry);
    entry->is_due = true;
    TAILQ_INSERT_TAIL(&checklist->due, entry, link);
}

void checklist_require(struct checklist *checklist, struct checklist_entry *entry)
{
    make_due(checklist, entry);
    checklist->required += !entry->holds_up_sync;
    entry->holds_up_sync = true;
}

struct checklist_entry *checklist_ensure(struct checklist *checklist, const char *name)
{
    struct checklist_entry *entry = checklist_find(checklist, name);
    if (entry) {
        if (is_unvisited(checklist, entry))
            checklist_require(checklist, entry);
        return entry;
    }
    size_t size = strlen(name) + 1;
    entry = memory_allocate(sizeof *entry + size);
    memcpy(entry->name, name, size);
    entry->visited_in = checklist->session;
    TAILQ_INSERT_TAIL(&checklist->settled, entry, link);
    map_put(checklist->entries, name, entry);
    return entry;
}

struct checklist_entry *checklist_note_change(struct checklist *checklist, const char *name)
{
    struct checklist_entry *entry = checklist_ensure(checklist, name);
    entry->digest[0] = '\0';
    make_due(checklist, entry);
    return entry;
}

struct checklist_entry *checklist_find(const struct checklist *checklist, const char *name)
{
    return map_get(checklist->entries, name);
}

void checklist_remove(struct checklist *checklist, struct checklist_entry *entry)
{
    unlist(checklist, entry);
    free(map_remove(checklist->entries, entry->name));
}

static struct checklist_entry *settle(struct checklist *checklist, struct checklist_entry *entry)
{
    if (entry) {
        unlist(checklist, entry);
        TAILQ_INSERT_TAIL(&checklist->settled, entry, link);
    }
    return entry;
}

struct checklist_entry *checklist_take_due(struct checklist *checklist)
{
    return settle(checklist, TAILQ_FIRST(&checklist->due));
}

struct checklist_entry *checklist_take_unvisited(struct checklist *checklist)
{
    return settle(checklist, TAILQ_FIRST(&checklist->unvisited));
}

bool checklist_is_due(const struct checklist *checklist, const struct checklist_entry *entry)
{
    return !is_unvisited(checklist, entry) && entry->is_due;
}

bool checklist_has_due(const struct checklist *checklist)
{
    return !TAILQ_EMPTY(&checklist->due);
}

bool checklist_is_synced(const struct checklist *checklist)
{
    return TAILQ_EMPTY(&checklist->unvisited) && checklist->required == 0;
}
