#include "manager/scheduler/order/turns.h"

#include <stdlib.h>

enum {
    ACCOUNT_WORK = 20
};

/* The stages of a queue's turn. Without fair sharing, one that is deferred has its bid's height as
 * its stage, and the tallest share the last. */
enum {
    TURN_OPEN,
    TURN_NEAREST,
    TURN_FURTHEST = RANKING_UNCOUNTED - 1
};

struct queue_turn {
    struct ranking_item item;
    struct turns *turns;
    struct queue *queue;
    void *owner;
    /* Of its bid, while it is deferred. */
    charge_list charges;
    bool waits;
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
    free(turn->charges.items);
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

static unsigned stage_at(int height)
{
    return (unsigned)tally_min(tally_max(height, TURN_NEAREST), TURN_FURTHEST);
}

void turns_defer(struct queue_turn *turn, const struct bid *bid)
{
    turn->charges.count = 0;
    charge_list_raise(&turn->charges, bid->charges);
    turn->waits = bid->waits;
    ranking_set_stage(&turn->turns->offered, &turn->item, stage_at(bid->height));
}

static struct queue_turn *first_turn(const struct turns *turns, unsigned stages)
{
    struct ranking_item *item = ranking_first(&turns->offered, stages, NULL);
    return item ? CONTAINER_OF(item, struct queue_turn, item) : NULL;
}

/* The rest is for when no queue has an open turn. What is only held for a waiting job is not
 * counted against a queue, since it may be held for the very job that bids. */

static int present_height(const struct queue_turn *turn)
{
    account_use_claimed(queue_account(turn->queue), -1);
    int height = charge_list_height(&turn->charges);
    account_use_claimed(queue_account(turn->queue), 1);
    return height;
}

/* Jobs that have started since a bid was made may have used up its lender. */
static struct queue_turn *nearest_borrower(struct turns *turns)
{
    for (unsigned stage = TURN_NEAREST; stage <= TURN_FURTHEST; stage++) {
        for (struct queue_turn *turn; (turn = first_turn(turns, RANKING_STAGE(stage)));) {
            unsigned due = turn->waits ? stage : stage_at(present_height(turn));
            *turns->work += ACCOUNT_WORK;
            if (due <= stage)
                return turn;
            ranking_set_stage(&turns->offered, &turn->item, due);
        }
    }
    return NULL;
}

/* A branch of a cohort, as it would be if the job that it puts forward had started. */
struct contender {
    struct queue_turn *turn;
    bool borrows; /* what that job asks for */
    struct share share;
};

static struct contender contend(struct queue_turn *turn, const struct account *branch)
{
    struct contender contender = {turn,
                                  .borrows = charge_list_is_borrowed_by(&turn->charges, branch)};
    charge_list_use(&turn->charges, 1);
    contender.share = account_standing(branch);
    charge_list_use(&turn->charges, -1);
    return contender;
}

static bool beats(const struct contender *contender, const struct contender *other)
{
    if (contender->borrows != other->borrows)
        return other->borrows;
    int order = share_compare(contender->share, other->share);
    return order ? order < 0 : ranking_precedes(&contender->turn->item, &other->turn->item);
}

/* Each cohort puts forward the best of the jobs that its children put forward. */
static struct queue_turn *fairest_borrower(const struct turns *turns, const struct account *account)
{
    *turns->work += ACCOUNT_WORK;
    if (account_owner(account)) {
        struct queue_turn *own = map_get(turns->queues, account_name(account));
        return own && ranking_is_listed(&own->item) ? own : NULL;
    }
    struct contender best = {0};
    ACCOUNT_EACH_CHILD (child, account) {
        struct queue_turn *turn = fairest_borrower(turns, child);
        if (!turn)
            continue;
        struct contender contender = contend(turn, child);
        if (!best.turn || beats(&contender, &best))
            best = contender;
    }
    return best.turn;
}

void *turns_next(struct turns *turns, bool *may_borrow)
{
    struct queue_turn *turn = first_turn(turns, RANKING_STAGE(TURN_OPEN));
    *may_borrow = !turn || ranking_size(&turns->offered) == 1;
    if (turn || !turns_any_offered(turns))
        return turn ? turn->owner : NULL;
    if (!configuration_is_fair(turns->configuration))
        return nearest_borrower(turns)->owner;
    const struct account *root = account_root(queue_account(first_turn(turns, RANKING_ANY)->queue));
    account_use_claimed(root, -1);
    turn = fairest_borrower(turns, root);
    account_use_claimed(root, 1);
    return turn->owner;
}
