/* Which nodes a Reservation has. Private to this folder. */
#pragma once

#include "manager/scheduler/reservations/census.h"

struct choice_grounds {
    const struct configuration *configuration;
    const reservation_list *reservations;
    int64_t *work;
};

/* Makes its set of nodes afresh, from its selection or from the names that were chosen. */
void choice_resolve(const struct choice_grounds *grounds, struct reservation *reservation);
/* For one that is sized: whether one of its nodes is no longer fit to be kept. */
bool choice_has_lost_node(const struct choice_grounds *grounds,
                          const struct reservation *reservation);
/* The name of a cluster that it has chosen nodes on and that takes no jobs for now, or NULL. */
const char *choice_away_cluster(const struct choice_grounds *grounds,
                                const struct reservation *reservation);
/* When it stops waiting for that cluster; or CLOCK_NEVER. */
int64_t choice_end_of_patience(const struct reservation *reservation);

/* For one that is sized, after a census. It keeps the nodes that it has, but for those that are
 * lost, and those that will not be free while others would be. False if nothing changes. */
bool choice_review(const struct choice_grounds *grounds, struct reservation *reservation,
                   const struct census *census, int64_t now);
