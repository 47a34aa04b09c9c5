#include "manager/http/shares.h"

#include <stdbool.h>
#include <stdlib.h>

#include "common/base/map.h"
#include "common/base/text.h"

enum {
    RESERVE_DIVISOR = 4
};

struct share {
    struct shares *shares;
    char *user;
    size_t held;
};

struct shares {
    struct share_limits limits;
    struct map *users; /* those who hold any */
    size_t taken;
    bool is_destroyed;
};

struct shares *shares_create(struct share_limits limits)
{
    struct shares *shares = memory_allocate(sizeof *shares);
    *shares = (struct shares){.limits = limits, .users = map_create()};
    return shares;
}

void shares_destroy(struct shares *shares)
{
    if (!shares)
        return;
    shares->is_destroyed = true;
    if (shares->taken > 0)
        return;
    map_destroy(shares->users, NULL);
    free(shares);
}

static bool has_room(const struct shares *shares, const char *user, size_t count)
{
    const struct share_limits *limits = &shares->limits;
    size_t all = limits->common + limits->reserve;
    if (shares->taken + count <= limits->common)
        return true;
    const struct share *share = map_get(shares->users, user);
    size_t held = share ? share->held : 0;
    return shares->taken + count <= all && held + count <= limits->few &&
           held * RESERVE_DIVISOR < all - shares->taken;
}

struct share *shares_take(struct shares *shares, const char *user, size_t count)
{
    return has_room(shares, user, count) ? shares_insist(shares, user, count) : NULL;
}

struct share *shares_insist(struct shares *shares, const char *user, size_t count)
{
    struct share *share = map_get(shares->users, user);
    if (!share) {
        share = memory_allocate(sizeof *share);
        *share = (struct share){.shares = shares, .user = text_copy(user)};
        map_put(shares->users, user, share);
    }
    share->held += count;
    shares->taken += count;
    return share;
}

void share_give_back(struct share *share, size_t count)
{
    if (!share)
        return;
    struct shares *shares = share->shares;
    shares->taken -= count;
    share->held -= count;
    if (share->held == 0) {
        map_remove(shares->users, share->user);
        free(share->user);
        free(share);
    }
    if (shares->is_destroyed)
        shares_destroy(shares);
}
