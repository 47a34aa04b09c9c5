/* What a successor must know and no object on the cluster says: token digests, cluster pins,
 * excluded nodes, and the clusters that are being forgotten. The leader keeps them in a Secret, as
 * the store's keeper (manager/store/keeper.h). A ledger lasts for one term. */
#pragma once

#include "manager/attach/term.h"
#include "manager/identity/identity.h"
#include "manager/store/store.h"

#define LEDGER_SECRET "ferry-manager-ledger"

struct ledger;

/* All must outlive the ledger, but for the namespace, which is copied. */
struct ledger_options {
    struct event_base *loop;
    /* NULL for a solo manager. Its ledger only notes where the tables stood, so that a later term
     * can add what has changed since to the Secret. */
    struct kube_client *client;
    const char *namespace;
    struct store *store;
    const struct term *term;
    struct identity *identity; /* NULL if nobody needs the admin's token */

    void *context;
    /* Called once, from the loop. The tables agree with the Secret, and the Secret bears this
     * term's epoch, so no earlier leader can write it. It may destroy the ledger. */
    void (*ready)(void *context);
};

/* Call it once the store is open and its clock is set, and make the job core only when it is
 * ready. It never runs the loop. It tries until it succeeds, and logs what is in its way. */
struct ledger *ledger_start(const struct ledger_options *options);
/* Fails the replies that wait for it, and has their changes undone, so call it before the API and
 * the job core are destroyed. Accepts NULL. */
void ledger_destroy(struct ledger *ledger);

/* Why the Secret cannot be read or written at present, or NULL. */
const char *ledger_problem(const struct ledger *ledger);
/* The highest epoch that it has seen in the Secret. If that is above the term's, it has called the
 * term's doubt() and writes no more. Only a term with a still higher epoch will. */
int64_t ledger_highest_epoch(const struct ledger *ledger);
/* Appends a finding if it has a problem or is nearly full; see common/model/checkup.h. */
void ledger_check_up(const struct ledger *ledger, json_t *findings);
