/* The parts of an explanation. Each works on a search's selected flavors. Private to this folder.
 */
#pragma once

#include "manager/scheduler/fit/search.h"

enum prospect {
    PROSPECT_NEVER,
    PROSPECT_LATER,
    PROSPECT_NOW
};

/* Appends what the cluster means for the search's selected flavors, as a phrase whose subject is
 * the job or the cluster: "needs 4 nodes with 8 nvidia.com/gpu free; 3 have". */
enum prospect explain_cluster(struct search *search, struct capacity *cluster,
                              struct buffer *reason);

/* Whether that would be other than PROSPECT_NEVER, at less cost. */
bool explain_cluster_has_hope(struct search *search, struct capacity *cluster);

/* Adds a sentence to `details` for each of the selected flavors' quotas that is short, and for who
 * holds it. */
enum prospect explain_quota(struct search *search, json_t *details);
