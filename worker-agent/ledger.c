#include "worker-agent/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/map.h"

TAILQ_HEAD(entry_list, ledger_entry);

/* Each entry is on one of the lists. Its flags hold only if it was visited in this session, so that
 * a new session need not touch any entry. */
struct ledger {
    struct map *entries; /* by name */
    struct entry_list unvisited, due, settled;
    size_t required;
    uint64_t session;
};

struct ledger *ledger_create(void)
{
    struct ledger *ledger = memory_allocate(sizeof *ledger);
    ledger->entries = map_create();
    TAILQ_INIT(&ledger->unvisited);
    TAILQ_INIT(&ledger->due);
    TAILQ_INIT(&ledger->settled);
    return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
    map_destroy(ledger->entries, free);
    free(ledger);
}

void ledger_begin_session(struct ledger *ledger)
{
    TAILQ_CONCAT(&ledger->unvisited, &ledger->settled, link);
    TAILQ_CONCAT(&ledger->unvisited, &ledger->due, link);
    ledger->required = 0;
    ledger->session++;
}

static bool is_unvisited(const struct ledger *ledger, const struct ledger_entry *entry)
{
    return entry->visited_in != ledger->session;
}

/* Takes the entry off its list. */
static void unlist(struct ledger *ledger, struct ledger_entry *entry)
{
    if (is_unvisited(ledger, entry)) {
        TAILQ_REMOVE(&ledger->unvisited, entry, link);
        entry->visited_in = ledger->session;
        entry->session = (struct ledger_session_notes){0};
    } else {
        struct entry_list *list = entry->is_due ? &ledger->due : &ledger->settled;
        TAILQ_REMOVE(list, entry, link);
        ledger->required -= entry->holds_up_sync;
    }
    entry->is_due = entry->holds_up_sync = false;
}

static void make_due(struct ledger *ledger, struct ledger_entry *entry)
{
    if (ledger_is_due(ledger, entry))
        return;
    unlist(ledger, entry);
    entry->is_due = true;
    TAILQ_INSERT_TAIL(&ledger->due, entry, link);
}

void ledger_require(struct ledger *ledger, struct ledger_entry *entry)
{
    make_due(ledger, entry);
    ledger->required += !entry->holds_up_sync;
    entry->holds_up_sync = true;
}

struct ledger_entry *ledger_ensure(struct ledger *ledger, const char *name)
{
    struct ledger_entry *entry = ledger_find(ledger, name);
    if (entry) {
        if (is_unvisited(ledger, entry))
            ledger_require(ledger, entry);
        return entry;
    }
    size_t size = strlen(name) + 1;
    entry = memory_allocate(sizeof *entry + size);
    memcpy(entry->name, name, size);
    entry->visited_in = ledger->session;
    TAILQ_INSERT_TAIL(&ledger->settled, entry, link);
    map_put(ledger->entries, name, entry);
    return entry;
}

struct ledger_entry *ledger_note_change(struct ledger *ledger, const char *name)
{
    struct ledger_entry *entry = ledger_ensure(ledger, name);
    entry->digest[0] = '\0';
    make_due(ledger, entry);
    return entry;
}

struct ledger_entry *ledger_find(const struct ledger *ledger, const char *name)
{
    return map_get(ledger->entries, name);
}

void ledger_remove(struct ledger *ledger, struct ledger_entry *entry)
{
    unlist(ledger, entry);
    free(map_remove(ledger->entries, entry->name));
}

static struct ledger_entry *settle(struct ledger *ledger, struct ledger_entry *entry)
{
    if (entry) {
        unlist(ledger, entry);
        TAILQ_INSERT_TAIL(&ledger->settled, entry, link);
    }
    return entry;
}

struct ledger_entry *ledger_take_due(struct ledger *ledger)
{
    return settle(ledger, TAILQ_FIRST(&ledger->due));
}

struct ledger_entry *ledger_take_unvisited(struct ledger *ledger)
{
    return settle(ledger, TAILQ_FIRST(&ledger->unvisited));
}

bool ledger_is_due(const struct ledger *ledger, const struct ledger_entry *entry)
{
    return !is_unvisited(ledger, entry) && entry->is_due;
}

bool ledger_has_due(const struct ledger *ledger)
{
    return !TAILQ_EMPTY(&ledger->due);
}

bool ledger_is_synced(const struct ledger *ledger)
{
    return TAILQ_EMPTY(&ledger->unvisited) && ledger->required == 0;
}
