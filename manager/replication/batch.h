/* Frames that a standby has received, and their way into its copy. Private to this folder. */
#pragma once

#include "common/base/buffer.h"
#include "manager/replication/heard_clock.h"
#include "manager/store/copy.h"

struct batch {
    const char *folder;
    struct copy *copy;
    struct heard_clock saved_clock;

    struct buffer frames; /* whole ones, in an order that has been checked */
    bool is_last;         /* of its stream, so that part of a snapshot is of no more use */
    int64_t format;       /* the leader's */
    struct heard_clock clock;
    int64_t date;

    bool has_installed; /* a snapshot */
    char *set_aside;    /* the name that the old database got then, if it was kept */
    bool has_failed;
    struct error failure; /* ERROR_CONFLICT if only a snapshot will help */
};

/* Waits for the disk. It takes the second group of members, and sets the third. */
void batch_apply(struct batch *batch);
