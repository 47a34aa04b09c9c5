/* A model cluster's machines, and the controllers that make Nodes of them and notice their loss. */
#pragma once

#include "common/base/clock.h"
#include "tests/simulation/cluster/kubelets.h"

/* How long a machine is silent before its Node is not ready. */
#define MACHINES_MONITOR_GRACE (2 * CLOCK_SECOND)

struct machines;

struct outage {
    bool kills_programs; /* otherwise they live on, unseen */
    int64_t toleration;  /* from then until its pods are evicted; 0 for never */
    int64_t duration;
    enum {
        OUTAGE_PASSES,
        OUTAGE_LASTS, /* the Node stays, and is never ready again */
        /* An admin turns the machine off, and says so. A sound one takes its name soon after. */
        OUTAGE_ENDS_IN_DELETION,
        OUTAGE_ENDS_OUT_OF_SERVICE
    } end;
};

/* They are called node-0, node-1 and so on, and are known by that number. */
struct machines *machines_start(struct storage *storage, int count, int cpu_each);
struct kubelets *machines_kubelets(struct machines *machines);
int machines_count(const struct machines *machines);
const char *machines_name(int node);
/* -1 for "". */
int machines_number(const char *name);

/* The machine goes silent. False if it is that already. After an outage that lasts, another machine
 * joins, so there must be room for one. */
bool machines_fail(struct machines *machines, int node, struct outage outage);
bool machines_is_lost_for_good(const struct machines *machines, int node);
/* False while an admin has said that it is off. */
bool machines_is_in_service(const struct machines *machines, int node);
/* An admin turns off a machine that is lost for good, and deletes its Node. */
void machines_delete(struct machines *machines, int node);
/* As `kubectl drain` does, though the node takes new pods. */
void machines_evict_pods(struct machines *machines, int node);
