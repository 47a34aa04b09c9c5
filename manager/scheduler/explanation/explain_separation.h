/* Why host ports or anti-affinity keep a job off a cluster. Private to this folder. */
#pragma once

#include "manager/scheduler/fit/search.h"

/* For a packing of the job's minimum that failed in this view. False, and nothing is written, if
 * its pods would have fared no better with neither. */
bool explain_separation(struct search *search, struct capacity *cluster,
                        const struct packing *packing, enum room_view view, struct buffer *reason);
