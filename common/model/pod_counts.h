/* An attempt's pods in sum, which stands in for their list when that is too long to send.
 *
 * A value owns all that it points to, and starts from {0}. */
#pragma once

#include "common/model/pod_status.h"

struct pod_set_count {
    char *pod_set;
    int64_t bound;
    int64_t waiting;
    /* As pod_status.h defines them. An older agent gives none of these. */
    int64_t live;
    int64_t sound;
    int64_t stranded;
};

void pod_set_count_add_pod(struct pod_set_count *set, const struct pod_status *pod);

/* Live pods that are alike, on one node. */
struct pod_group {
    char *pod_set;
    char *node;
    struct requests requests;
    int64_t count;
};

struct pod_counts {
    bool known; /* false if the agent gave neither a list nor counts */
    int64_t total;
    struct pod_set_count *sets;
    size_t set_count;
    struct pod_group *groups; /* none if even these were too many */
    size_t group_count;
};

struct pod_counts pod_counts_of(const struct pod_list *pods);
void pod_counts_release(struct pod_counts *counts);
void pod_counts_drop_groups(struct pod_counts *counts);
struct pod_counts pod_counts_copy(const struct pod_counts *counts);
bool pod_counts_equal(const struct pod_counts *left, const struct pod_counts *right);
/* How many pods of that set have had a node. */
int64_t pod_counts_bound(const struct pod_counts *counts, const char *pod_set);
/* As `podCounts` in the agent protocol, and {} if they are not known. The first gives a new
 * reference. */
json_t *pod_counts_encode(const struct pod_counts *counts);
struct pod_counts pod_counts_decode(const json_t *encoded);
