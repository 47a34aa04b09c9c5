/* A limited number of places, such as connections or watches, that no user can use up for others.
 *
 * The common places go to whoever asks first. Once they are taken, there is a reserve for users who
 * hold few: fewer than `few`, and fewer than a quarter of what is left of it. So each user who
 * takes all that they can leaves most of the reserve for the next. */
#pragma once

#include <stddef.h>

struct shares;
/* What one user holds. */
struct share;

struct share_limits {
    size_t common;
    size_t reserve;
    size_t few;
};

struct shares *shares_create(struct share_limits limits);
/* Places that are still held may be given back afterwards. Accepts NULL. */
void shares_destroy(struct shares *shares);

/* Takes `count` places, or gives NULL if the user may have no more. */
struct share *shares_take(struct shares *shares, const char *user, size_t count);
/* Takes places whatever the limits, for a holder that is never refused. They count against the
 * others. */
struct share *shares_insist(struct shares *shares, const char *user, size_t count);
/* Undoes one call of either. Accepts NULL. */
void share_give_back(struct share *share, size_t count);
