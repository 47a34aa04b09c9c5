#include "manager/scheduler/order/turns.h"

#include <math.h>
#include <stdlib.h>

enum {
    ACCOUNT_WORK = 20
};

/* The stages of a queue's turn. */
enum {
    TURN_OPEN,
    TURN_BORROWING
};

struct queue_turn {
    struct ranking_item item;
    struct turns *turns;
    struct queue *queue;
    void *owner;
};

struct turns {
    const struct configuration *configuration;
    int64_t *work;
    struct map *queues; /* of struct queue_turn */
    struct ranking offered;
};

struct turns *turns_create(const struct configuration *configuration, int64_t *work)
{
    struct turns *turns = memory_allocate(sizeof(*turns));
    turns->configuration = configuration;
    turns->work = work;
    turns->queues = map_create();
    return turns;
}

void turns_destroy(struct turns *turns)
{
    map_destroy(turns->queues, NULL);
    free(turns);
}

struct queue_turn *turns_join(struct turns *turns, struct queue *queue, void *owner)
{
    struct queue_turn *turn = memory_allocate(sizeof(*turn));
    *turn = (struct queue_turn){.turns = turns, .queue = queue, .owner = owner};
    map_put(turns->queues, queue_name(queue), turn);
    return turn;
}

void turns_leave(struct queue_turn *turn)
{
    ranking_remove(&turn->turns->offered, &turn->item);
    map_remove(turn->turns->queues, queue_name(turn->queue));
    free(turn);
}

void turns_offer(struct queue_turn *turn, const struct ranking_item *standing)
{
    ranking_remove(&turn->turns->offered, &turn->item);
    if (!standing)
        return;
    turn->item.rank = standing->rank;
    turn->item.key = standing->key;
    ranking_add(&turn->turns->offered, &turn->item, TURN_OPEN);
}

bool turns_any_offered(const struct turns *turns)
{
    return ranking_size(&turns->offered) > 0;
}

void turns_defer(struct queue_turn *turn, const struct bid *bid)
{
    (void)bid;
    ranking_set_stage(&turn->turns->offered, &turn->item, TURN_BORROWING);
}

static double admission_share(const struct account *account)
{
    return account_weight(account) > 0 ? account_share(account) : INFINITY;
}

/* Descends from `account` through the branches of lowest share that have a borrower waiting. No
 * queue has an open turn at the time. */
static struct queue_turn *fairest_borrower(const struct turns *turns, const struct account *account)
{
    struct queue_turn *best =
        account_owner(account) ? map_get(turns->queues, account_name(account)) : NULL;
    *turns->work += ACCOUNT_WORK;
    if (best)
        return ranking_is_listed(&best->item) ? best : NULL;
    double lowest = 0;
    ACCOUNT_EACH_CHILD (child, account) {
        struct queue_turn *turn = fairest_borrower(turns, child);
        if (!turn)
            continue;
        double share = admission_share(child);
        if (!best || share < lowest ||
            (share == lowest && ranking_precedes(&turn->item, &best->item))) {
            best = turn;
            lowest = share;
        }
    }
    return best;
}

void *turns_next(struct turns *turns, bool *may_borrow)
{
    struct ranking_item *open = ranking_first(&turns->offered, RANKING_STAGE(TURN_OPEN), NULL);
    struct ranking_item *first = open ? open : ranking_first(&turns->offered, RANKING_ANY, NULL);
    *may_borrow = !open || ranking_size(&turns->offered) == 1;
    if (!first)
        return NULL;
    struct queue_turn *turn = CONTAINER_OF(first, struct queue_turn, item);
    if (!open && configuration_is_fair(turns->configuration))
        turn = fairest_borrower(turns, account_root(queue_account(turn->queue)));
    return turn->owner;
}
