/* The names of a backend's nodes, or of its attempts, and which of them the manager has yet to hear
 * of. It outlives sessions, and nothing that it does takes longer for its size.
 *
 * A session begins with every entry unvisited. An entry that changes is due, until it is taken. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "common/model/report.h"

struct ledger;

/* What holds only for one session. It is cleared for the next. */
struct ledger_session_notes {
    bool is_ordered; /* an order has named the attempt */
    bool is_known;   /* the manager has the attempt's origin */
    bool is_wanted;  /* the manager has asked for its whole report */
};

struct ledger_entry {
    /* These are the user's, and only attempts have use for them. */
    char digest[REPORT_DIGEST_SIZE]; /* of its report; "" from when it changes */
    bool is_gone;                    /* that report says that it has no mirror and is quiet */
    bool is_removed;                 /* by an order, of this session or an earlier one */
    struct ledger_session_notes session;

    /* Private. */
    bool is_due, holds_up_sync;
    uint64_t visited_in; /* the number of a session */
    TAILQ_ENTRY(ledger_entry) link;

    char name[];
};

struct ledger *ledger_create(void);
void ledger_destroy(struct ledger *ledger);

void ledger_begin_session(struct ledger *ledger);

/* Makes the entry due, and adds it if it is new. */
struct ledger_entry *ledger_note_change(struct ledger *ledger, const char *name);
/* Makes it due, and the ledger is not synced until it has been taken. */
void ledger_require(struct ledger *ledger, struct ledger_entry *entry);
/* Adds the entry if it is new, which does not make it due. One that was unvisited is required. */
struct ledger_entry *ledger_ensure(struct ledger *ledger, const char *name);
/* NULL if there is none. Its session notes mean nothing while it is unvisited. */
struct ledger_entry *ledger_find(const struct ledger *ledger, const char *name);
/* Frees the entry. */
void ledger_remove(struct ledger *ledger, struct ledger_entry *entry);

/* Each gives the entry that has waited longest, or NULL. */
struct ledger_entry *ledger_take_due(struct ledger *ledger);
struct ledger_entry *ledger_take_unvisited(struct ledger *ledger);

bool ledger_is_due(const struct ledger *ledger, const struct ledger_entry *entry);
bool ledger_has_due(const struct ledger *ledger);
/* All that there was when the session began has been taken, and so has all that was required. */
bool ledger_is_synced(const struct ledger *ledger);
