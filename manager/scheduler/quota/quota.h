/* Quota arithmetic with Kueue's meaning. An account is a ClusterQueue or a cohort; accounts form
 * trees, and so do their quotas for each pair of flavor and resource. */
#pragma once

#include "manager/scheduler/support/tally.h"

struct account;
struct quota;

/* Accounts */

/* `owner` is the queue that it belongs to, or NULL for a cohort. */
struct account *account_create(const char *name, void *owner);
void account_destroy(void *account);

/* Reads resourceGroups and fairSharing from `spec`, which may be NULL, and detaches the account
 * from its tree. A queue's usage is kept. */
void account_configure(struct account *account, const json_t *spec);
/* False, and no change, if that would close a cycle. */
bool account_attach(struct account *account, struct account *parent);
/* Adds up a tree once all of its accounts are configured and attached. */
void account_total(struct account *root);

/* Takes what is claimed out of the usage of all queues from `account` down or, with a positive
 * sign, puts it back. No claim may be lifted meanwhile. */
void account_use_claimed(const struct account *account, int sign);

const char *account_name(const struct account *account);
void *account_owner(const struct account *account);
/* Each gives NULL where there is none. */
struct account *account_parent(const struct account *account);
struct account *account_first_child(const struct account *account);
struct account *account_next_sibling(const struct account *account);
struct account *account_root(struct account *account);
bool account_contains(const struct account *ancestor, const struct account *account);
/* The highest ancestor of `account`, itself included, that does not contain `other`. */
struct account *account_branch(struct account *account, const struct account *other);
/* Whether it borrows anything at all. */
bool account_is_borrowing(const struct account *account);
/* The number of levels from it down to its furthest queue: 0 for a queue. */
int account_height(const struct account *account);
/* The largest fraction of a resource that it borrows, over its weight. May be infinite. */
double account_share(const struct account *account);

/* A share in the form that is compared. Borrowers of weight 0 are above all others, and among
 * themselves go by what they borrow. */
struct share {
    bool weightless;
    double value;
};

struct share account_standing(const struct account *account);
/* Negative if `left` is the lower. */
int share_compare(struct share left, struct share right);

/* Made, with nothing to give, if it is missing. It lives as long as the account. */
struct quota *account_quota(struct account *account, const char *flavor, const char *resource);

/* NULL if it is missing. */
struct quota *account_find_quota(const struct account *account, const char *flavor,
                                 const char *resource);
/* In the order that they were made; NULL past the last. */
struct quota *account_quota_at(const struct account *account, size_t index);

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators */
#define ACCOUNT_EACH_QUOTA(item, account)                                                          \
    for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0)                   \
        for (struct quota * item; (item = account_quota_at(account, item##_index)); item##_index++)
#define ACCOUNT_EACH_CHILD(child, parent)                                                          \
    for (struct account *child = account_first_child(parent); child;                               \
         child = account_next_sibling(child))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Quotas */

struct quota_figures {
    char *flavor;
    char *resource;
    bool defined; /* the account's object lists it; otherwise it only carries usage */
    int64_t nominal;
    tally usage;   /* for a cohort, what its children use beyond what they keep to themselves */
    tally claimed; /* the part of a queue's usage that is held for jobs that still wait */
    tally guarded; /* see quota_guard() */
};

const struct quota_figures *quota_figures(const struct quota *quota);

/* A negative amount gives back. */
void quota_use(struct quota *quota, tally amount);
/* Adds to how much of a queue's quota its cohort must take to be in use, however little is. */
void quota_guard(struct quota *quota, tally amount);
void quota_count_claimed(struct quota *quota, tally amount);
/* What can be used now, and what could be if nothing else ran. Both include borrowing. */
tally quota_available(const struct quota *quota);
tally quota_potential(const struct quota *quota);
bool quota_is_borrowing(const struct quota *quota);
/* Whether `ancestor`, which contains the quota's account, borrows that flavor and resource. */
bool quota_is_borrowed_by(const struct quota *quota, const struct account *ancestor);
/* Whether the two are of one flavor and resource, in one tree. */
bool quota_is_akin(const struct quota *quota, const struct quota *other);
/* The lowest account, from the quota's own upwards, that could use `amount` more without borrowing;
 * or else the root. */
const struct account *quota_lender(const struct quota *quota, tally amount);
