/* An attempt's pods, counted by the pod sets of its placement, whether its agent lists them all or
 * gives counts. Private to this folder. */
#pragma once

#include "manager/store/attempt_table.h"

/* The names in it are NULL. Nothing is counted unless it is `known`. */
struct pod_tally {
    bool known;
    struct pod_set_count all;   /* also of sets that the placement lacks */
    struct pod_set_count *sets; /* in the placement's order */
};

struct pod_tally pod_tally_of(const struct attempt_row *attempt);
void pod_tally_release(struct pod_tally *tally);

/* True if it has live pods, and all of them are stranded. */
bool pod_tally_is_all_stranded(const struct pod_tally *tally);

/* The first of the listed pods that is stranded, or NULL. */
const struct pod_status *pod_tally_find_stranded(const struct attempt_row *attempt);
