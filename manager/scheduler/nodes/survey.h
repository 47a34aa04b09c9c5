/* Counts of a cluster's nodes, from which explanations and findings are worded. */
#pragma once

#include "manager/scheduler/nodes/suitability.h"

/* How the nodes stand towards one pod set. One that is down counts as such, unless it would never
 * suit. */
struct survey {
    size_t verdicts[NODE_TAINTED + 1];
    size_t down;
    size_t suitable; /* now or some day */
    size_t nodes;
    const char *taint;                  /* one that keeps the pods off a node, or NULL */
    const struct pod_request *scarcest; /* taken alone, it leaves room for the fewest pods */
    tally largest;                      /* the most of it that one suitable node has at all */
    bool shares_nodes;                  /* some node could hold two of the pods */
};

struct survey survey_take(const struct capacity *cluster, const struct pod_set *set,
                          struct suitability *suitability, enum room_view view);

/* Whether a node with these labels is ready or could be added, and has some of the resource. Every
 * node has "pods". */
bool survey_offers(const struct capacity *cluster, const json_t *labels, const char *resource);
