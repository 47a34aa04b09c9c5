/* Moves a stand-alone manager's objects to a Kubernetes cluster, and ties its data to that cluster.
 *
 * No manager runs meanwhile. From the first job that is created there until the tie is made, the
 * data is marked, and no manager will start on it. So a job can run in one place only, and the move
 * can be repeated or undone. The objects stay in the store, where the attached manager's first
 * lists replace them. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

struct event_base;

struct move_options {
    const char *data_folder;
    const char *kubeconfig;
    bool allow_insecure;
    /* Go on though jobs lose their finished work, their own claims or their mirrors. */
    bool starts_over;

    void *context;
    /* Told of each obstacle, and of each object that is left as the cluster has it. */
    void (*remark)(void *context, const char *text);
};

struct move_counts {
    size_t jobs;
    size_t others;
};

/* Both run the loop. The second deletes from the cluster what an unfinished move has created, but
 * for namespaces and CRDs, and makes the data stand-alone again. */
int move_run(struct event_base *loop, const struct move_options *options,
             struct move_counts *counts, struct error *error);
int move_undo(struct event_base *loop, const struct move_options *options,
              struct move_counts *counts, struct error *error);
