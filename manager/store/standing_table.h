/* What the manager holds against nodes: the evidence, its own suspicion, and admins' exclusions. */
#pragma once

#include "manager/store/store.h"

enum evidence_kind {
    EVIDENCE_EXIT, /* a container failed, and nothing says that the node is to blame */
    EVIDENCE_EVICTION,
    EVIDENCE_NODE_LOSS,
    EVIDENCE_DEVICE, /* it failed on a device that the node calls unhealthy */
};

/* What a job asked of a node besides CPUs and memory, as bits. These are stored. */
enum node_use {
    NODE_USE_DEVICES = 1 << 0,
    NODE_USE_NETWORK = 1 << 1, /* it had pods on other nodes too */
};

/* An attempt that failed first on the node. */
struct evidence {
    enum evidence_kind kind;
    int64_t at; /* on the steady clock */
    int64_t points;
    unsigned uses;
    int64_t job_id;
    char *namespace;
    char *name;
    char *job_kind;
    char *shape;   /* its job's digest */
    char *summary; /* a sentence, which may quote the job's own words */
};

/* Oldest first. It owns its items' texts. Start from {0}. */
struct evidence_list {
    struct evidence *items;
    size_t count;
};

/* Copies the texts. */
void evidence_list_add(struct evidence_list *list, const struct evidence *evidence);
void evidence_list_remove(struct evidence_list *list, size_t index);
void evidence_list_release(struct evidence_list *list);
/* These names are stored, and users' programs see them. */
const char *evidence_kind_name(enum evidence_kind kind);

/* The row owns all that it points to. A time that does not apply is CLOCK_NEVER. */
struct standing_row {
    char *cluster;
    char *node;
    struct evidence_list evidence;
    int64_t suspect_since;
    int64_t excluded_at;
    char *excluded_by;
    char *excluded_for;
};

void standing_row_release(struct standing_row *row);

/* In both, a NULL `node` stands for all of the cluster's. In a scan, `cluster` may then be NULL
 * too. The visit may take over the row, leaving {0}. It must not write. */
int standing_table_scan(struct store *store, const char *cluster, const char *node,
                        void (*visit)(void *context, struct standing_row *row), void *context,
                        struct error *error);
int standing_table_delete(struct store *store, const char *cluster, const char *node,
                          struct error *error);
int standing_table_scan_excluded(struct store *store,
                                 void (*visit)(void *context, struct standing_row *row),
                                 void *context, struct error *error);
int standing_table_save(struct store *store, const struct standing_row *row, struct error *error);
