/* The names of a backend's nodes, or of its attempts, and which of them the manager has yet to hear
 * of. It outlives sessions, and nothing that it does takes longer for its size.
 *
 * A session begins with every entry unvisited. An entry that changes is due, until it is taken. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "common/model/report.h"

struct checklist;

/* What holds only for one session. It is cleared for the next. */
struct checklist_session_notes {
    bool is_ordered; /* an order has named the attempt */
    bool is_known;   /* the manager has the attempt's origin */
    bool is_wanted;  /* the manager has asked for its whole report */
};

struct checklist_entry {
    /* These are the user's, and only attempts have use for them. */
    char digest[REPORT_DIGEST_SIZE]; /* of its report; "" from when it changes */
    bool is_gone;                    /* that report says that it has no mirror and is quiet */
    bool is_removed;                 /* by an order, of this session or an earlier one */
    struct checklist_session_notes session;

    /* Private. */
    bool is_due, holds_up_sync;
    uint64_t visited_in; /* the number of a session */
    TAILQ_ENTRY(checklist_entry) link;

    char name[];
};

struct checklist *checklist_create(void);
void checklist_destroy(struct checklist *checklist);

void checklist_begin_session(struct checklist *checklist);

/* Makes the entry due, and adds it if it is new. */
struct checklist_entry *checklist_note_change(struct checklist *checklist, const char *name);
/* Makes it due, and the checklist is not synced until it has been taken. */
void checklist_require(struct checklist *checklist, struct checklist_entry *entry);
/* Adds the entry if it is new, which does not make it due. One that was unvisited is required. */
struct checklist_entry *checklist_ensure(struct checklist *checklist, const char *name);
/* NULL if there is none. Its session notes mean nothing while it is unvisited. */
struct checklist_entry *checklist_find(const struct checklist *checklist, const char *name);
/* Frees the entry. */
void checklist_remove(struct checklist *checklist, struct checklist_entry *entry);

/* Each gives the entry that has waited longest, or NULL. */
struct checklist_entry *checklist_take_due(struct checklist *checklist);
struct checklist_entry *checklist_take_unvisited(struct checklist *checklist);

bool checklist_is_due(const struct checklist *checklist, const struct checklist_entry *entry);
bool checklist_has_due(const struct checklist *checklist);
/* All that there was when the session began has been taken, and so has all that was required. */
bool checklist_is_synced(const struct checklist *checklist);
