/* A quick bound on what any job of a queue could have now, by which many are ruled out untried. */
#pragma once

#include "manager/scheduler/fit/search.h"

struct screen {
    tally quota; /* no pod set can be charged more of the resource */
    tally room;  /* nor find room for more */
};

/* False if there is no bound, since the queue's jobs may take from others. No search may be open.
 */
bool screening_measure(const struct search_grounds *grounds, struct queue *queue,
                       const char *resource, struct screen *screen);
