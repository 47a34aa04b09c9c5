#include "manager/jobs/attempt_index.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/search_tree.h"
#include "common/base/text.h"
#include "manager/jobs/pod_tally.h"
#include "manager/scheduler/scheduler.h"

/* An attempt's place among the few that are of one sort. */
struct member {
    struct attempt *attempt;
    const char *id;
    RB_ENTRY(member) link;
};

static int compare_members(const struct member *left, const struct member *right)
{
    return strcmp(left->id, right->id);
}

RB_HEAD(members, member);
SEARCH_TREE_FUNCTIONS(members, member, link, compare_members)

struct node {
    struct attempt attempt;
    struct attempt_index *attempts; /* NULL once it has been forgotten */
    size_t openings;
    struct on_cluster *filed_in; /* NULL unless it is owed */
    struct attempt_counts counted;
    struct member *troubled, *stranded; /* NULL unless it is */
    RB_ENTRY(node) link;
    RB_ENTRY(node) cluster_link;
};

static int compare_nodes(const struct node *left, const struct node *right)
{
    return strcmp(left->attempt.row.id, right->attempt.row.id);
}

RB_HEAD(all_nodes, node);
SEARCH_TREE_FUNCTIONS(all_nodes, node, link, compare_nodes)
RB_HEAD(cluster_nodes, node);
SEARCH_TREE_FUNCTIONS(cluster_nodes, node, cluster_link, compare_nodes)

/* One cluster's owed attempts. */
struct on_cluster {
    struct cluster_nodes nodes;
    struct attempt_counts counts;
};

struct attempt_index {
    struct store *store;
    struct scheduler *scheduler;
    struct all_nodes nodes;
    struct members troubled, stranded;
    struct map *clusters; /* struct on_cluster, by name */
};

struct attempt_index *attempt_index_create(struct store *store, struct scheduler *scheduler)
{
    struct attempt_index *attempts = memory_allocate(sizeof *attempts);
    *attempts = (struct attempt_index){store, scheduler, .clusters = map_create()};
    return attempts;
}

static void free_node(void *item)
{
    struct node *node = item;
    attempt_row_release(&node->attempt.row);
    free(node);
}

void attempt_index_destroy(struct attempt_index *attempts)
{
    SEARCH_TREE_DESTROY(members, &attempts->troubled, free);
    SEARCH_TREE_DESTROY(members, &attempts->stranded, free);
    SEARCH_TREE_DESTROY(all_nodes, &attempts->nodes, free_node);
    map_destroy(attempts->clusters, free);
    free(attempts);
}

static struct node *find_node(const struct attempt_index *attempts, const char *id)
{
    struct node key;
    if (strlen(id) >= sizeof key.attempt.row.id)
        return NULL;
    memcpy(key.attempt.row.id, id, strlen(id) + 1);
    return RB_FIND(all_nodes, (struct all_nodes *)&attempts->nodes, &key);
}

struct attempt *attempt_index_find_owed(const struct attempt_index *attempts, const char *id)
{
    struct node *node = find_node(attempts, id);
    return node && node->filed_in ? &node->attempt : NULL;
}

struct attempt *attempt_index_next_owed(const struct attempt_index *attempts, const char *cluster,
                                        const char *id)
{
    struct node key;
    text_store(key.attempt.row.id, sizeof key.attempt.row.id, id);
    if (!cluster) {
        struct node *node = RB_NFIND(all_nodes, (struct all_nodes *)&attempts->nodes, &key);
        while (node && (!node->filed_in || compare_nodes(node, &key) == 0))
            node = RB_NEXT(all_nodes, NULL, node);
        return (struct attempt *)node;
    }
    struct on_cluster *there = map_get(attempts->clusters, cluster);
    struct node *node = there ? RB_NFIND(cluster_nodes, &there->nodes, &key) : NULL;
    if (node && compare_nodes(node, &key) == 0)
        node = RB_NEXT(cluster_nodes, NULL, node);
    return (struct attempt *)node;
}

static struct attempt *next_member(const struct members *members, const char *id)
{
    struct member *member =
        RB_NFIND(members, (struct members *)members, &(struct member){.id = id});
    if (member && text_equal(member->id, id))
        member = RB_NEXT(members, NULL, member);
    return member ? member->attempt : NULL;
}

struct attempt *attempt_index_next_troubled(const struct attempt_index *attempts, const char *id)
{
    return next_member(&attempts->troubled, id);
}

struct attempt *attempt_index_next_stranded(const struct attempt_index *attempts, const char *id)
{
    return next_member(&attempts->stranded, id);
}

bool attempt_index_is_stranded(const struct attempt *attempt)
{
    return ((const struct node *)attempt)->stranded;
}

static void set_member(struct members *members, struct member **slot, struct attempt *attempt,
                       bool belongs)
{
    if (belongs && !*slot) {
        *slot = memory_allocate(sizeof **slot);
        **slot = (struct member){.attempt = attempt, .id = attempt->row.id};
        RB_INSERT(members, members, *slot);
    } else if (!belongs && *slot) {
        RB_REMOVE(members, members, *slot);
        free(TAKE(*slot));
    }
}

static void set_sorts(struct node *node, bool troubled, bool stranded)
{
    set_member(&node->attempts->troubled, &node->troubled, &node->attempt, troubled);
    set_member(&node->attempts->stranded, &node->stranded, &node->attempt, stranded);
}

struct attempt_counts attempt_index_count(const struct attempt_index *attempts, const char *cluster)
{
    const struct on_cluster *there = map_get(attempts->clusters, cluster);
    return there ? there->counts : (struct attempt_counts){0};
}

static void set_counts(struct node *node, struct attempt_counts counted)
{
    struct attempt_counts *counts = &node->filed_in->counts;
    counts->charged = counts->charged - node->counted.charged + counted.charged;
    counts->doubted = counts->doubted - node->counted.doubted + counted.doubted;
    counts->ending = counts->ending - node->counted.ending + counted.ending;
    counts->broken = counts->broken - node->counted.broken + counted.broken;
    counts->stranded = counts->stranded - node->counted.stranded + counted.stranded;
    node->counted = counted;
}

static void unfile(struct node *node)
{
    if (!node->filed_in)
        return;
    set_counts(node, (struct attempt_counts){0});
    set_sorts(node, false, false);
    RB_REMOVE(cluster_nodes, &node->filed_in->nodes, node);
    node->filed_in = NULL;
}

void attempt_index_refile(struct attempt *attempt)
{
    struct node *node = (struct node *)attempt;
    const struct attempt_row *row = &attempt->row;
    if (!attempt_is_owed(row)) {
        unfile(node);
        return;
    }
    if (!node->filed_in) {
        node->filed_in = map_get(node->attempts->clusters, row->cluster);
        if (!node->filed_in) {
            node->filed_in = memory_allocate(sizeof *node->filed_in);
            map_put(node->attempts->clusters, row->cluster, node->filed_in);
        }
        RB_INSERT(cluster_nodes, &node->filed_in->nodes, node);
    }
    bool charged = row->life.charged, ending = charged && lifecycle_is_ending(&row->life);
    set_sorts(node, attempt_is_troubled(row), charged && pod_tally_find_stranded(row));
    set_counts(node,
               (struct attempt_counts){.charged = charged,
                                       .doubted = charged && row->doubt != DOUBT_NONE,
                                       .ending = ending,
                                       .broken = charged && row->life.short_since != CLOCK_NEVER,
                                       .stranded = ending && node->stranded});
}

struct attempt *attempt_index_add(struct attempt_index *attempts, struct attempt_row *row)
{
    struct node *node = memory_allocate(sizeof *node);
    *node = (struct node){.attempt.row = *row, .attempts = attempts, .openings = 1};
    *row = (struct attempt_row){0};
    RB_INSERT(all_nodes, &attempts->nodes, node);
    return &node->attempt;
}

struct attempt *attempt_index_keep_open(struct attempt *attempt)
{
    ((struct node *)attempt)->openings++;
    return attempt;
}

int attempt_index_open(struct attempt_index *attempts, const char *id, struct attempt **attempt,
                       struct error *error)
{
    struct node *node = find_node(attempts, id);
    if (node) {
        *attempt = attempt_index_keep_open(&node->attempt);
        return 0;
    }
    SCOPED(attempt_row_release) struct attempt_row row = {0};
    int found = attempt_table_find(attempts->store, id, &row, error);
    if (found > 0)
        *attempt = attempt_index_add(attempts, &row);
    return found < 0 ? -1 : 0;
}

struct attempt **attempt_index_open_charged(struct attempt_index *attempts, size_t *count)
{
    struct attempt **charged = NULL;
    size_t capacity = 0;
    *count = 0;
    for (struct node *node = RB_MIN(all_nodes, &attempts->nodes); node;
         node = RB_NEXT(all_nodes, NULL, node)) {
        if (!node->counted.charged)
            continue;
        charged = (struct attempt **)memory_reserve((void *)charged, &capacity, *count + 1,
                                                    sizeof(void *));
        charged[(*count)++] = attempt_index_keep_open(&node->attempt);
    }
    return charged;
}

static void detach(struct node *node)
{
    struct attempt *attempt = &node->attempt;
    if (attempt->charge)
        scheduler_attempt_remove(node->attempts->scheduler, TAKE(attempt->charge));
    if (attempt->job)
        TAKE(attempt->job)->attempt = NULL;
    unfile(node);
    RB_REMOVE(all_nodes, &node->attempts->nodes, node);
    node->attempts = NULL;
}

void attempt_index_close(struct attempt **attempt)
{
    struct node *node = (struct node *)*attempt;
    *attempt = NULL;
    if (!node || --node->openings > 0 || node->filed_in)
        return;
    if (node->attempts)
        detach(node);
    free_node(node);
}

void attempt_index_forget(struct attempt_index *attempts, const char *id)
{
    struct node *node = find_node(attempts, id);
    if (!node)
        return;
    detach(node);
    if (node->openings == 0)
        free_node(node);
}

void attempt_index_charge_pods(struct attempt *attempt)
{
    const struct attempt_row *row = &attempt->row;
    SCOPED(pod_counts_release) struct pod_counts listed = {0};
    if (!row->pods_omitted)
        listed = pod_counts_of(&row->pods);
    const struct pod_counts *counts = row->pods_omitted ? &row->pod_counts : &listed;
    scheduler_attempt_set_pods(((struct node *)attempt)->attempts->scheduler, attempt->charge,
                               counts->groups, counts->group_count);
}

void attempt_index_recharge(struct attempt *attempt)
{
    struct scheduler *scheduler = ((struct node *)attempt)->attempts->scheduler;
    const struct attempt_row *row = &attempt->row;
    if (attempt->charge)
        scheduler_attempt_remove(scheduler, attempt->charge);
    attempt->charge =
        scheduler_attempt_add(scheduler, &row->placement, row->job_id, row->life.placed_at);
    scheduler_attempt_set_owner(attempt->charge, attempt);
    attempt->stuck = false;
    attempt_index_charge_pods(attempt);
    if (lifecycle_is_ending(&row->life))
        scheduler_attempt_set_stopping(scheduler, attempt->charge);
}
