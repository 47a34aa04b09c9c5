/* An ordered set of items that are embedded in other structures: highest rank first, then lowest
 * key. Each item is in one of eight stages. Every call takes logarithmic time at worst, even the
 * one that moves whole stages, which is what a plain search tree cannot do.
 *
 * A zeroed ranking is empty, and a zeroed item is in none. Nothing is allocated. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define RANKING_STAGE(stage) (1U << (stage))

enum {
    RANKING_UNCOUNTED = 7, /* the stage that ranking_count_before() leaves out */
    RANKING_ANY = 0xff     /* the set of all stages */
};

/* Set `rank`, `key` and `weight` while it is in no ranking. The rest is private. */
struct ranking_item {
    struct ranking_item *children[2];
    int64_t key;
    int32_t rank;
    uint32_t weight;
    uint32_t lightest;
    uint32_t total;
    uint32_t uncounted;
    uint32_t moves;
    uint8_t stage;
    uint8_t stages;
    uint8_t height;
};

struct ranking {
    struct ranking_item *root;
};

static inline bool ranking_precedes(const struct ranking_item *left,
                                    const struct ranking_item *right)
{
    return left->rank != right->rank ? left->rank > right->rank : left->key < right->key;
}

static inline bool ranking_is_listed(const struct ranking_item *item)
{
    return item->height > 0;
}

void ranking_add(struct ranking *ranking, struct ranking_item *item, unsigned stage);
/* Does nothing to an item that is in no ranking. */
void ranking_remove(struct ranking *ranking, struct ranking_item *item);

unsigned ranking_stage(const struct ranking *ranking, const struct ranking_item *item);
void ranking_set_stage(struct ranking *ranking, struct ranking_item *item, unsigned stage);

/* Moves that are made all at once. Start from 0. None may lead to RANKING_UNCOUNTED. */
uint32_t ranking_with_move(uint32_t moves, unsigned from, unsigned to);
void ranking_move(struct ranking *ranking, uint32_t moves);

/* `stages` is a union of RANKING_STAGE(). Of `after` and `bound`, only rank and key are read. */
bool ranking_has(const struct ranking *ranking, unsigned stages);
/* NULL if there is none. `after` may be NULL. */
struct ranking_item *ranking_first(const struct ranking *ranking, unsigned stages,
                                   const struct ranking_item *after);
/* The same, in any stage, among those that weigh at most so much. */
struct ranking_item *ranking_first_light(const struct ranking *ranking, uint32_t most,
                                         const struct ranking_item *after);
/* The least weight of any item; UINT32_MAX if there is none. */
uint32_t ranking_lightest(const struct ranking *ranking);
size_t ranking_size(const struct ranking *ranking);
size_t ranking_count_before(const struct ranking *ranking, const struct ranking_item *bound);
