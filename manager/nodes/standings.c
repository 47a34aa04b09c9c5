#include "manager/nodes/standings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/base/search_tree.h"
#include "common/base/text.h"

struct entry {
    struct standing_row row;               /* first, so that each can be had from the other */
    enum scheduler_node_standing standing; /* as the scheduler was last told */
    RB_ENTRY(entry) link;
};

/* It lasts as long as the manager does, as a cluster's own record does. */
struct ledger {
    char *cluster;
    RB_HEAD(entries, entry) entries;
    struct map *accused;
    struct node_counts counts;
    bool awaits_turn;
    int64_t due_at;
    TAILQ_ENTRY(ledger) turn;
};

/* What the open transaction has written. A NULL node stands for all of the cluster's. */
struct note {
    struct ledger *ledger;
    char *node;
};

struct standings {
    struct store *store;
    struct scheduler *scheduler;
    struct map *ledgers;
    TAILQ_HEAD(, ledger) turns;
    struct note *notes;
    size_t note_count;
    size_t note_capacity;
};

static int compare_entries(const struct entry *left, const struct entry *right)
{
    return strcmp(left->row.node, right->row.node);
}

SEARCH_TREE_FUNCTIONS(entries, entry, link, compare_entries)

static struct ledger *use_ledger(struct standings *standings, const char *cluster)
{
    struct ledger *ledger = map_get(standings->ledgers, cluster);
    if (ledger)
        return ledger;
    ledger = memory_allocate(sizeof *ledger);
    *ledger = (struct ledger){.cluster = text_copy(cluster), .accused = map_create()};
    map_put(standings->ledgers, cluster, ledger);
    return ledger;
}

static void free_entry(void *value)
{
    struct entry *entry = value;
    standing_row_release(&entry->row);
    free(entry);
}

static void free_ledger(void *value)
{
    struct ledger *ledger = value;
    SEARCH_TREE_DESTROY(entries, &ledger->entries, free_entry);
    map_destroy(ledger->accused, NULL);
    free(ledger->cluster);
    free(ledger);
}

static void leave_turns(struct standings *standings, struct ledger *ledger)
{
    if (ledger->awaits_turn)
        TAILQ_REMOVE(&standings->turns, ledger, turn);
    ledger->awaits_turn = false;
}

void standings_hasten_turn(struct standings *standings, const char *cluster)
{
    struct ledger *ledger = use_ledger(standings, cluster);
    leave_turns(standings, ledger);
    ledger->awaits_turn = true;
    ledger->due_at = 0;
    TAILQ_INSERT_HEAD(&standings->turns, ledger, turn);
}

void standings_end_turn(struct standings *standings, const char *cluster, size_t spared,
                        int64_t due_at)
{
    struct ledger *ledger = use_ledger(standings, cluster);
    ledger->counts.spared = (int64_t)spared;
    leave_turns(standings, ledger);
    if (map_size(ledger->accused) == 0)
        return;
    ledger->awaits_turn = true;
    ledger->due_at = due_at;
    TAILQ_INSERT_TAIL(&standings->turns, ledger, turn);
}

const char *standings_next_turn(const struct standings *standings, int64_t *due_at)
{
    const struct ledger *ledger = TAILQ_FIRST(&standings->turns);
    *due_at = ledger ? ledger->due_at : CLOCK_NEVER;
    return ledger ? ledger->cluster : NULL;
}

static bool is_empty(const struct standing_row *row)
{
    return row->evidence.count == 0 && row->excluded_at == CLOCK_NEVER;
}

static void count_entry(struct node_counts *counts, const struct entry *entry, int64_t sign)
{
    counts->suspect += entry->standing == SCHEDULER_NODE_SUSPECT ? sign : 0;
    counts->excluded += entry->standing == SCHEDULER_NODE_EXCLUDED ? sign : 0;
}

/* Brings all that follows from the row into line with it, and frees one that is empty. */
static void refile(struct standings *standings, struct ledger *ledger, struct entry *entry)
{
    struct standing_row *row = &entry->row;
    enum scheduler_node_standing standing =
        is_empty(row) ? SCHEDULER_NODE_TRUSTED : nodes_standing_of(row);
    if (standing != entry->standing)
        scheduler_set_node_standing(standings->scheduler, row->cluster, row->node, standing);
    count_entry(&ledger->counts, entry, -1);
    entry->standing = standing;
    count_entry(&ledger->counts, entry, 1);
    if (row->evidence.count > 0)
        map_put(ledger->accused, row->node, row);
    else
        map_remove(ledger->accused, row->node);
    if (row->evidence.count > 0 && !ledger->awaits_turn)
        standings_hasten_turn(standings, ledger->cluster);
    if (is_empty(row))
        free_entry(RB_REMOVE(entries, &ledger->entries, entry));
}

static struct entry *find_entry(struct ledger *ledger, const char *node)
{
    struct entry key = {.row.node = (char *)node};
    return ledger ? RB_FIND(entries, &ledger->entries, &key) : NULL;
}

struct standing_row *standings_find(const struct standings *standings, const char *cluster,
                                    const char *node)
{
    return (struct standing_row *)find_entry(map_get(standings->ledgers, cluster), node);
}

const struct standing_row *standings_next(const struct standings *standings, const char *cluster,
                                          const char *node)
{
    struct ledger *ledger = map_get(standings->ledgers, cluster);
    struct entry key = {.row.node = (char *)node};
    struct entry *entry = ledger ? RB_NFIND(entries, &ledger->entries, &key) : NULL;
    if (entry && text_equal(entry->row.node, node))
        entry = RB_NEXT(entries, &ledger->entries, entry);
    return (const struct standing_row *)entry;
}

struct standing_row *standings_use(struct standings *standings, const char *cluster,
                                   const char *node)
{
    struct ledger *ledger = use_ledger(standings, cluster);
    struct entry *entry = find_entry(ledger, node);
    if (entry)
        return &entry->row;
    entry = memory_allocate(sizeof *entry);
    entry->row = (struct standing_row){.cluster = text_copy(cluster),
                                       .node = text_copy(node),
                                       .suspect_since = CLOCK_NEVER,
                                       .excluded_at = CLOCK_NEVER};
    RB_INSERT(entries, &ledger->entries, entry);
    return &entry->row;
}

static void add_note(struct standings *standings, struct ledger *ledger, const char *node)
{
    standings->notes = memory_reserve(standings->notes, &standings->note_capacity,
                                      standings->note_count + 1, sizeof *standings->notes);
    standings->notes[standings->note_count++] = (struct note){ledger, text_copy(node)};
}

int standings_save(struct standings *standings, struct standing_row *row, struct error *error)
{
    struct ledger *ledger = use_ledger(standings, row->cluster);
    add_note(standings, ledger, row->node);
    int result = is_empty(row)
                     ? standing_table_delete(standings->store, row->cluster, row->node, error)
                     : standing_table_save(standings->store, row, error);
    refile(standings, ledger, (struct entry *)row);
    return result;
}

/* From memory only. */
static void forget(struct standings *standings, struct ledger *ledger, const char *node)
{
    struct entry *entry;
    while ((entry = node ? find_entry(ledger, node) : RB_ROOT(&ledger->entries))) {
        evidence_list_release(&entry->row.evidence);
        entry->row.excluded_at = CLOCK_NEVER;
        refile(standings, ledger, entry);
    }
}

int standings_delete_cluster(struct standings *standings, const char *cluster, struct error *error)
{
    struct ledger *ledger = map_get(standings->ledgers, cluster);
    if (!ledger)
        return 0;
    add_note(standings, ledger, NULL);
    forget(standings, ledger, NULL);
    return standing_table_delete(standings->store, cluster, NULL, error);
}

const struct map *standings_accused(const struct standings *standings, const char *cluster)
{
    const struct ledger *ledger = map_get(standings->ledgers, cluster);
    return ledger ? ledger->accused : NULL;
}

struct node_counts standings_count(const struct standings *standings, const char *cluster)
{
    const struct ledger *ledger = map_get(standings->ledgers, cluster);
    return ledger ? ledger->counts : (struct node_counts){0};
}

static void load_row(void *context, struct standing_row *stored)
{
    struct standings *standings = context;
    struct standing_row *row = standings_use(standings, stored->cluster, stored->node);
    standing_row_release(row);
    *row = *stored;
    *stored = (struct standing_row){0};
    refile(standings, use_ledger(standings, row->cluster), (struct entry *)row);
}

static void follow_commit(void *context, const struct error *failure)
{
    struct standings *standings = context;
    for (size_t index = 0; index < standings->note_count; index++) {
        struct ledger *ledger = standings->notes[index].ledger;
        SCOPED_FREE char *node = standings->notes[index].node;
        if (!failure)
            continue;
        forget(standings, ledger, node);
        struct error error;
        if (standing_table_scan(standings->store, ledger->cluster, node, load_row, standings,
                                &error) < 0)
            objects_give_up(&error);
    }
    standings->note_count = 0;
}

struct standings *standings_create(struct store *store, struct scheduler *scheduler,
                                   struct error *error)
{
    struct standings *standings = memory_allocate(sizeof *standings);
    *standings = (struct standings){store, scheduler, .ledgers = map_create()};
    TAILQ_INIT(&standings->turns);
    store_on_commit(store, follow_commit, standings);
    if (standing_table_scan(store, NULL, NULL, load_row, standings, error) >= 0)
        return standings;
    standings_destroy(standings);
    return NULL;
}

void standings_destroy(struct standings *standings)
{
    if (!standings)
        return;
    store_forget(standings->store, standings);
    follow_commit(standings, NULL);
    map_destroy(standings->ledgers, free_ledger);
    free(standings->notes);
    free(standings);
}
