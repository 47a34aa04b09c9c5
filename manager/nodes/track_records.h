/* How groups of jobs have lately fared, node by node. It tells a job that fails on one node from
 * one that fails anywhere. It does no I/O, reads no clock, and keeps only the most recent groups
 * and the last nodes of each. Noting an outcome twice changes nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TRACK_RECORDS_MOST_GROUPS = 2048,
    TRACK_RECORDS_MOST_NODES = 64
};

struct track_records;

struct track_records *track_records_create(void);
void track_records_destroy(struct track_records *records);

/* Where and when an attempt ran. */
struct track_run {
    const char *cluster;
    const char *node;
    int64_t placed_at;
    int64_t ended_at;
};

void track_records_note(struct track_records *records, const char *group,
                        const struct track_run *run, bool has_succeeded);

struct track_record {
    size_t nodes;
    size_t failing_nodes;   /* among those: it has failed first there, whatever else it did */
    int64_t latest_success; /* when the last attempt to succeed was placed; INT64_MIN for none */
};

/* The group's record since that time, on the nodes other than the run's. */
struct track_record track_records_elsewhere(const struct track_records *records, const char *group,
                                            const struct track_run *run, int64_t since);
