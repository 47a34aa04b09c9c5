#include "manager/scheduler/quota/quota.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/base/text.h"
#include "manager/scheduler/support/array.h"

struct quota {
    struct quota_figures figures;
    struct account *account;
    struct quota *parent;
    int64_t borrowing_limit; /* negative for none */
    int64_t lending_limit;
    tally subtree; /* nominal, plus all that the children lend */
    /* For shares, which are asked for often. */
    const struct quota *leader; /* its account's first quota of the same resource */
    double lendable;            /* of that resource, to its account; negative until it is needed */
};

struct account {
    char *name;
    void *owner;
    double weight;
    int height;
    ARRAY(struct quota *) quotas;
    struct account *parent;
    SLIST_HEAD(, account) children;
    SLIST_ENTRY(account) sibling;
};

const struct quota_figures *quota_figures(const struct quota *quota)
{
    return &quota->figures;
}

void quota_count_claimed(struct quota *quota, tally amount)
{
    quota->figures.claimed += amount;
}

/* The part that is never lent. */
static tally kept(const struct quota *quota)
{
    return quota->lending_limit < 0 ? 0 : tally_max(0, quota->subtree - quota->lending_limit);
}

static tally used_from_parent(const struct quota *quota)
{
    return tally_max(0, tally_max(quota->figures.usage, quota->figures.guarded) - kept(quota));
}

void quota_use(struct quota *quota, tally amount)
{
    for (; quota && amount; quota = quota->parent) {
        tally before = used_from_parent(quota);
        quota->figures.usage += amount;
        amount = used_from_parent(quota) - before;
    }
}

void quota_guard(struct quota *quota, tally amount)
{
    tally before = used_from_parent(quota);
    quota->figures.guarded += amount;
    quota_use(quota->parent, used_from_parent(quota) - before);
}

tally quota_available(const struct quota *quota)
{
    if (!quota->parent)
        return tally_max(0, quota->subtree - quota->figures.usage);
    tally available =
        tally_max(0, kept(quota) - quota->figures.usage) + quota_available(quota->parent);
    if (quota->borrowing_limit < 0)
        return available;
    tally allowed = quota->subtree + quota->borrowing_limit - quota->figures.usage;
    return tally_max(0, tally_min(available, allowed));
}

tally quota_potential(const struct quota *quota)
{
    if (!quota->parent)
        return quota->subtree;
    tally potential = kept(quota) + quota_potential(quota->parent);
    if (quota->borrowing_limit < 0)
        return potential;
    return tally_min(potential, quota->subtree + quota->borrowing_limit);
}

bool quota_is_borrowing(const struct quota *quota)
{
    return quota->parent && quota->figures.usage > quota->subtree;
}

bool quota_is_borrowed_by(const struct quota *quota, const struct account *ancestor)
{
    while (quota->account != ancestor)
        quota = quota->parent;
    return quota_is_borrowing(quota);
}

static const struct quota *root_quota(const struct quota *quota)
{
    while (quota->parent)
        quota = quota->parent;
    return quota;
}

bool quota_is_akin(const struct quota *quota, const struct quota *other)
{
    return root_quota(quota) == root_quota(other);
}

const struct account *quota_lender(const struct quota *quota, tally amount)
{
    for (; quota->parent && quota->figures.usage + amount > quota->subtree; quota = quota->parent)
        amount -= tally_max(0, kept(quota) - quota->figures.usage);
    return quota->account;
}

/* Accounts */

struct quota *account_quota_at(const struct account *account, size_t index)
{
    return index < account->quotas.count ? account->quotas.items[index] : NULL;
}

struct quota *account_find_quota(const struct account *account, const char *flavor,
                                 const char *resource)
{
    ACCOUNT_EACH_QUOTA (quota, account)
        if (strcmp(quota->figures.resource, resource) == 0 &&
            strcmp(quota->figures.flavor, flavor) == 0)
            return quota;
    return NULL;
}

struct quota *account_quota(struct account *account, const char *flavor, const char *resource)
{
    struct quota *quota = account_find_quota(account, flavor, resource);
    if (quota)
        return quota;
    quota = memory_allocate(sizeof(*quota));
    *quota =
        (struct quota){.figures = {.flavor = text_copy(flavor), .resource = text_copy(resource)},
                       .account = account,
                       .borrowing_limit = -1,
                       .lending_limit = -1,
                       .leader = quota,
                       .lendable = -1};
    ACCOUNT_EACH_QUOTA (other, account)
        if (text_equal(other->figures.resource, resource))
            quota->leader = other->leader;
    if (account->parent)
        quota->parent = account_quota(account->parent, flavor, resource);
    ARRAY_ADD(account->quotas, quota);
    return quota;
}

struct account *account_create(const char *name, void *owner)
{
    struct account *account = memory_allocate(sizeof(*account));
    *account = (struct account){.name = text_copy(name), .owner = owner, .weight = 1};
    return account;
}

void account_destroy(void *account)
{
    struct account *self = account;
    ARRAY_EACH (quota, self->quotas) {
        free((*quota)->figures.flavor);
        free((*quota)->figures.resource);
        free(*quota);
    }
    free(self->quotas.items);
    free(self->name);
    free(self);
}

const char *account_name(const struct account *account)
{
    return account->name;
}

void *account_owner(const struct account *account)
{
    return account->owner;
}

int account_height(const struct account *account)
{
    return account->height;
}

struct account *account_parent(const struct account *account)
{
    return account->parent;
}

struct account *account_first_child(const struct account *account)
{
    return SLIST_FIRST(&account->children);
}

struct account *account_next_sibling(const struct account *account)
{
    return SLIST_NEXT(account, sibling);
}

static int64_t read_limit(const json_t *entry, const char *member)
{
    const json_t *limit = tree_get(entry, member);
    return limit && !json_is_null(limit) ? quantity_amount(tree_string(entry, "name"), limit) : -1;
}

static void read_flavor(struct account *account, const json_t *flavor)
{
    TREE_EACH_ITEM (entry, tree_get(flavor, "resources")) {
        const char *resource = tree_string(entry, "name");
        struct quota *quota = account_quota(account, tree_string(flavor, "name"), resource);
        quota->figures.defined = true;
        quota->figures.nominal = quantity_amount(resource, tree_get(entry, "nominalQuota"));
        quota->borrowing_limit = read_limit(entry, "borrowingLimit");
        quota->lending_limit = read_limit(entry, "lendingLimit");
    }
}

static double read_weight(const json_t *weight)
{
    quantity_exact billionths;
    struct error ignored;
    if (!weight || quantity_parse_exact(weight, &billionths, &ignored) < 0)
        return 1;
    return (double)billionths / 1e9;
}

void account_configure(struct account *account, const json_t *spec)
{
    account->parent = NULL;
    SLIST_INIT(&account->children);
    account->weight = read_weight(tree_get(spec, "fairSharing", "weight"));
    ACCOUNT_EACH_QUOTA (quota, account) {
        quota->parent = NULL;
        quota->figures.defined = false;
        quota->figures.nominal = 0;
        quota->borrowing_limit = quota->lending_limit = -1;
    }
    TREE_EACH_ITEM (group, tree_get(spec, "resourceGroups"))
        TREE_EACH_ITEM (flavor, tree_get(group, "flavors"))
            read_flavor(account, flavor);
}

bool account_attach(struct account *account, struct account *parent)
{
    if (account_contains(account, parent))
        return false;
    account->parent = parent;
    SLIST_INSERT_HEAD(&parent->children, account, sibling);
    return true;
}

void account_total(struct account *root)
{
    ACCOUNT_EACH_QUOTA (quota, root) {
        quota->subtree = quota->figures.nominal;
        quota->lendable = -1;
        if (!root->owner)
            quota->figures.usage = 0;
    }
    root->height = 0;
    struct account *child;
    SLIST_FOREACH (child, &root->children, sibling) {
        account_total(child);
        root->height = (int)tally_max(root->height, child->height + 1);
        ACCOUNT_EACH_QUOTA (quota, child) {
            quota->parent = account_quota(root, quota->figures.flavor, quota->figures.resource);
            quota->parent->subtree += quota->subtree - kept(quota);
            quota->parent->figures.usage += used_from_parent(quota);
        }
    }
}

void account_use_claimed(const struct account *account, int sign)
{
    ACCOUNT_EACH_QUOTA (quota, account)
        quota_use(quota, sign * quota->figures.claimed);
    ACCOUNT_EACH_CHILD (child, account)
        account_use_claimed(child, sign);
}

struct account *account_root(struct account *account)
{
    while (account->parent)
        account = account->parent;
    return account;
}

bool account_contains(const struct account *ancestor, const struct account *account)
{
    while (account && account != ancestor)
        account = account->parent;
    return account != NULL;
}

struct account *account_branch(struct account *account, const struct account *other)
{
    while (account->parent && !account_contains(account->parent, other))
        account = account->parent;
    return account;
}

bool account_is_borrowing(const struct account *account)
{
    ARRAY_EACH (quota, account->quotas)
        if (quota_is_borrowing(*quota))
            return true;
    return false;
}

/* Shares */

/* What a cohort could get of a quota of its root's, even if nothing below it lists that flavor. */
static tally potential_at(const struct account *cohort, const struct quota *at_root)
{
    for (; cohort->parent; cohort = cohort->parent) {
        const struct quota *quota =
            account_find_quota(cohort, at_root->figures.flavor, at_root->figures.resource);
        if (quota)
            return quota_potential(quota);
    }
    return quota_potential(at_root);
}

/* Both are over all flavors of the quota's resource. */
static double count_lendable(const struct quota *quota)
{
    struct account *parent = quota->account->parent;
    tally lendable = 0;
    ACCOUNT_EACH_QUOTA (at_root, account_root(parent))
        if (text_equal(at_root->figures.resource, quota->figures.resource))
            lendable += potential_at(parent, at_root);
    return (double)lendable;
}

static double borrowed_fraction(struct quota *quota)
{
    tally borrowed = 0;
    ARRAY_EACH (other, quota->account->quotas)
        if ((*other)->leader == quota->leader)
            borrowed += tally_max(0, (*other)->figures.usage - (*other)->subtree);
    if (quota->lendable < 0)
        quota->lendable = count_lendable(quota);
    return quota->lendable > 0 ? (double)borrowed / quota->lendable : 0;
}

struct share account_standing(const struct account *account)
{
    double dominant = 0;
    ARRAY_EACH (quota, account->quotas) {
        double fraction = quota_is_borrowing(*quota) ? borrowed_fraction(*quota) : 0;
        dominant = fraction > dominant ? fraction : dominant;
    }
    if (account->weight > 0)
        return (struct share){.value = dominant / account->weight};
    return (struct share){.weightless = dominant > 0, .value = dominant};
}

double account_share(const struct account *account)
{
    struct share share = account_standing(account);
    return share.weightless ? INFINITY : share.value;
}

int share_compare(struct share left, struct share right)
{
    /* Shares that are equal on paper must tie, however their divisions were rounded. */
    const double rounding = 1e-14;
    if (left.weightless != right.weightless)
        return left.weightless ? 1 : -1;
    if (fabs(left.value - right.value) <= rounding * left.value)
        return 0;
    return left.value < right.value ? -1 : 1;
}
