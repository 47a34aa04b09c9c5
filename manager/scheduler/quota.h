/* Quota arithmetic with Kueue's meaning. An account is a ClusterQueue or a cohort; accounts form
 * trees, and so do their quotas for each pair of flavor and resource. */
#pragma once

#include <sys/queue.h>

#include "common/base/map.h"
#include "manager/scheduler/tally.h"

struct quota {
    struct account *account;
    struct quota *parent;
    char *flavor;
    char *resource;
    bool defined; /* the account's object lists it; otherwise it only carries usage */
    int64_t nominal;
    int64_t borrowing_limit; /* negative for none */
    int64_t lending_limit;
    tally subtree; /* nominal, plus all that the children lend */
    tally usage;   /* for a cohort, what its children use beyond what they keep to themselves */
    tally claimed; /* the part of a queue's usage that is held for jobs that still wait */
};

struct account {
    char *name;
    bool is_queue;
    double weight;
    struct map *quotas;
    struct account *parent;
    SLIST_HEAD(, account) children;
    SLIST_ENTRY(account) sibling;
};

void account_init(struct account *account, const char *name, bool is_queue);
void account_release(struct account *account);

/* Reads resourceGroups and fairSharing from `spec`, which may be NULL, and detaches the account
 * from its tree. A queue's usage is kept. */
void account_configure(struct account *account, const json_t *spec);
/* False, and no change, if that would close a cycle. */
bool account_attach(struct account *account, struct account *parent);
/* Adds up a tree once all of its accounts are configured and attached. */
void account_total(struct account *root);

struct account *account_root(struct account *account);
bool account_contains(const struct account *ancestor, const struct account *account);
/* The highest ancestor of `account`, itself included, that does not contain `other`. */
struct account *account_branch(struct account *account, const struct account *other);
/* The largest fraction of a resource that it borrows, over its weight. May be infinite. */
double account_share(const struct account *account);

/* Made, with nothing to give, if it is missing. It lives as long as the account. */
struct quota *account_quota(struct account *account, const char *flavor, const char *resource);

/* A negative amount gives back. */
void quota_use(struct quota *quota, tally amount);
/* What can be used now, and what could be if nothing else ran. Both include borrowing. */
tally quota_available(const struct quota *quota);
tally quota_potential(const struct quota *quota);
bool quota_is_borrowing(const struct quota *quota);
