/* An AVL tree. Each item sums up its subtree in `total`, `uncounted`, `lightest` and `stages`. A
 * move is made on the root alone, which keeps it in `moves` and hands it to its children when a
 * later call passes through. So an item's own stage is right only once the path to it has been
 * walked.
 *
 * `moves` has four bits for each stage: the stage that it leads to, XOR itself. */
#include "manager/scheduler/support/ranking.h"

enum {
    STAGE_COUNT = 8
};

static unsigned destination(uint32_t moves, unsigned stage)
{
    return stage ^ (moves >> 4 * stage & 7);
}

uint32_t ranking_with_move(uint32_t moves, unsigned from, unsigned to)
{
    return (moves & ~(15U << 4 * from)) | (from ^ to) << 4 * from;
}

static void move_subtree(struct ranking_item *item, uint32_t moves)
{
    if (!item)
        return;
    unsigned stages = 0;
    uint32_t combined = 0;
    for (unsigned stage = 0; stage < STAGE_COUNT; stage++) {
        stages |= (item->stages >> stage & 1U) << destination(moves, stage);
        combined |= (stage ^ destination(moves, destination(item->moves, stage))) << 4 * stage;
    }
    item->stage = (uint8_t)destination(moves, item->stage);
    item->stages = (uint8_t)stages;
    item->moves = combined;
    if (destination(moves, RANKING_UNCOUNTED) != RANKING_UNCOUNTED)
        item->uncounted = 0;
}

static void hand_down(struct ranking_item *item)
{
    if (!item->moves)
        return;
    move_subtree(item->children[0], item->moves);
    move_subtree(item->children[1], item->moves);
    item->moves = 0;
}

static int height(const struct ranking_item *item)
{
    return item ? item->height : 0;
}

static void sum_up(struct ranking_item *item)
{
    item->total = 1;
    item->lightest = item->weight;
    item->uncounted = item->stage == RANKING_UNCOUNTED;
    item->stages = (uint8_t)RANKING_STAGE(item->stage);
    item->height = 1;
    for (int side = 0; side < 2; side++) {
        const struct ranking_item *child = item->children[side];
        if (!child)
            continue;
        item->total += child->total;
        item->uncounted += child->uncounted;
        item->stages |= child->stages;
        if (child->lightest < item->lightest)
            item->lightest = child->lightest;
        if (child->height >= item->height)
            item->height = child->height + 1;
    }
}

/* Makes the child on that side the top of the subtree. */
static struct ranking_item *rotate(struct ranking_item *top, int side)
{
    struct ranking_item *child = top->children[side];
    hand_down(top);
    hand_down(child);
    top->children[side] = child->children[!side];
    child->children[!side] = top;
    sum_up(top);
    sum_up(child);
    return child;
}

static struct ranking_item *balance(struct ranking_item *top)
{
    sum_up(top);
    int side = height(top->children[1]) > height(top->children[0]);
    struct ranking_item *child = top->children[side];
    if (!child || height(child) - height(top->children[!side]) < 2)
        return top;
    if (height(child->children[!side]) > height(child->children[side]))
        top->children[side] = rotate(child, !side);
    return rotate(top, side);
}

/* Items of equal rank and key are told apart by their addresses. */
static int side_of(const struct ranking_item *top, const struct ranking_item *item)
{
    if (top->rank == item->rank && top->key == item->key)
        return (uintptr_t)top < (uintptr_t)item;
    return ranking_precedes(top, item);
}

static struct ranking_item *add_below(struct ranking_item *top, struct ranking_item *item)
{
    if (!top)
        return item;
    hand_down(top);
    int side = side_of(top, item);
    top->children[side] = add_below(top->children[side], item);
    return balance(top);
}

void ranking_add(struct ranking *ranking, struct ranking_item *item, unsigned stage)
{
    *item = (struct ranking_item){
        .key = item->key, .rank = item->rank, .weight = item->weight, .stage = (uint8_t)stage};
    sum_up(item);
    ranking->root = add_below(ranking->root, item);
}

static struct ranking_item *remove_first(struct ranking_item *top, struct ranking_item **first)
{
    hand_down(top);
    if (!top->children[0]) {
        *first = top;
        return top->children[1];
    }
    top->children[0] = remove_first(top->children[0], first);
    return balance(top);
}

static struct ranking_item *remove_below(struct ranking_item *top, const struct ranking_item *item)
{
    hand_down(top);
    if (top != item) {
        int side = side_of(top, item);
        top->children[side] = remove_below(top->children[side], item);
        return balance(top);
    }
    if (!top->children[1])
        return top->children[0];
    struct ranking_item *next;
    struct ranking_item *rest = remove_first(top->children[1], &next);
    next->children[0] = top->children[0];
    next->children[1] = rest;
    return balance(next);
}

void ranking_remove(struct ranking *ranking, struct ranking_item *item)
{
    if (!ranking_is_listed(item))
        return;
    ranking->root = remove_below(ranking->root, item);
    item->height = 0;
}

unsigned ranking_stage(const struct ranking *ranking, const struct ranking_item *item)
{
    for (struct ranking_item *top = ranking->root; top != item;
         top = top->children[side_of(top, item)])
        hand_down(top);
    return item->stage;
}

static void set_stage_below(struct ranking_item *top, const struct ranking_item *item,
                            unsigned stage)
{
    hand_down(top);
    if (top == item)
        top->stage = (uint8_t)stage;
    else
        set_stage_below(top->children[side_of(top, item)], item, stage);
    sum_up(top);
}

void ranking_set_stage(struct ranking *ranking, struct ranking_item *item, unsigned stage)
{
    set_stage_below(ranking->root, item, stage);
}

void ranking_move(struct ranking *ranking, uint32_t moves)
{
    move_subtree(ranking->root, moves);
}

bool ranking_has(const struct ranking *ranking, unsigned stages)
{
    return ranking->root && ranking->root->stages & stages;
}

static struct ranking_item *first_below(struct ranking_item *top, unsigned stages,
                                        const struct ranking_item *after)
{
    for (; top && top->stages & stages; top = top->children[1]) {
        hand_down(top);
        if (after && !ranking_precedes(after, top))
            continue;
        struct ranking_item *first = first_below(top->children[0], stages, after);
        if (first || RANKING_STAGE(top->stage) & stages)
            return first ? first : top;
    }
    return NULL;
}

struct ranking_item *ranking_first(const struct ranking *ranking, unsigned stages,
                                   const struct ranking_item *after)
{
    return first_below(ranking->root, stages, after);
}

static struct ranking_item *first_light_below(struct ranking_item *top, uint32_t most,
                                              const struct ranking_item *after)
{
    for (; top && top->lightest <= most; top = top->children[1]) {
        if (after && !ranking_precedes(after, top))
            continue;
        struct ranking_item *first = first_light_below(top->children[0], most, after);
        if (first || top->weight <= most)
            return first ? first : top;
    }
    return NULL;
}

struct ranking_item *ranking_first_light(const struct ranking *ranking, uint32_t most,
                                         const struct ranking_item *after)
{
    return first_light_below(ranking->root, most, after);
}

uint32_t ranking_lightest(const struct ranking *ranking)
{
    return ranking->root ? ranking->root->lightest : UINT32_MAX;
}

size_t ranking_size(const struct ranking *ranking)
{
    return ranking->root ? ranking->root->total : 0;
}

static size_t counted(const struct ranking_item *top)
{
    return top ? top->total - top->uncounted : 0;
}

size_t ranking_count_before(const struct ranking *ranking, const struct ranking_item *bound)
{
    size_t count = 0;
    for (struct ranking_item *top = ranking->root; top;) {
        hand_down(top);
        bool precedes = ranking_precedes(top, bound);
        if (precedes)
            count += counted(top) - counted(top->children[1]);
        top = top->children[precedes];
    }
    return count;
}
