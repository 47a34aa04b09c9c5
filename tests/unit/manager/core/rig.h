/* The job core over a real database, with the test as its users and as the agent of cluster "a".
 * Nothing happens between calls, so a test sees what one call does and what it leaves for later. */
#pragma once

#include "manager/core/core.h"

struct rig {
    struct event_base *loop;
    char *folder;
    struct chores *chores;
    struct store *store;
    struct objects *objects;
    struct core *core;
    bool is_attached;
    struct error error;
};

/* It has a queue with room for anything, and a cluster that has not connected. */
struct rig *rig_create(void);
/* The same for an attached manager, which has no cluster to write to. */
struct rig *rig_create_attached(void);
void rig_destroy(struct rig *rig);
/* For cmocka: the state is a rig that has nothing left to do. */
int rig_set_up(void **state);
int rig_tear_down(void **state);
/* Commits what is pending, as a crash just after that would have, and starts the core again. */
void rig_restart(struct rig *rig);
/* Runs the loop until `is_done` holds, and commits. */
void rig_run_until(struct rig *rig, bool (*is_done)(struct rig *rig, int64_t argument),
                   int64_t argument);
void rig_commit(struct rig *rig);
/* Has the open transaction fail. */
void rig_fail_commit(struct rig *rig);

/* Takes over the object, which is in the namespace "default" if it has any. */
void rig_write(struct rig *rig, enum write_verb verb, json_t *object);
/* New reference; NULL if there is none. */
json_t *rig_get(struct rig *rig, const char *kind, const char *name);
/* Jobs "job-FIRST" and on, each of a shape of its own. None asks for a CPU. */
void rig_submit(struct rig *rig, int first, int count);
/* Takes over the report, applies all of it, and gives the reply as a new reference. */
json_t *rig_report(struct rig *rig, json_t *report);
/* Syncs the cluster, with one node that holds this many pods. */
void rig_connect(struct rig *rig, int pods);

int64_t rig_query(struct rig *rig, const char *sql);
/* How many instructions SQLite has run for the store, in all. */
int64_t rig_database_work(void);

/* For rig_run_until(). */
bool rig_has_charged(struct rig *rig, int64_t count);
bool rig_has_reviews(struct rig *rig, int64_t count);
