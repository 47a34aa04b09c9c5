#include "manager/scheduler/quota.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/text.h"

static void quota_destroy(void *value)
{
    struct quota *quota = value;
    free(quota->flavor);
    free(quota->resource);
    free(quota);
}

/* The part that is never lent. */
static tally kept(const struct quota *quota)
{
    return quota->lending_limit < 0 ? 0 : tally_max(0, quota->subtree - quota->lending_limit);
}

static tally used_from_parent(const struct quota *quota)
{
    return tally_max(0, quota->usage - kept(quota));
}

void quota_use(struct quota *quota, tally amount)
{
    for (; quota && amount; quota = quota->parent) {
        tally before = used_from_parent(quota);
        quota->usage += amount;
        amount = used_from_parent(quota) - before;
    }
}

tally quota_available(const struct quota *quota)
{
    if (!quota->parent)
        return tally_max(0, quota->subtree - quota->usage);
    tally available = tally_max(0, kept(quota) - quota->usage) + quota_available(quota->parent);
    if (quota->borrowing_limit < 0)
        return available;
    tally allowed = quota->subtree + quota->borrowing_limit - quota->usage;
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
    return quota->parent && quota->usage > quota->subtree;
}

struct quota *account_quota(struct account *account, const char *flavor, const char *resource)
{
    SCOPED_FREE char *key = text_format("%s %s", flavor, resource);
    struct quota *quota = map_get(account->quotas, key);
    if (quota)
        return quota;
    quota = memory_allocate(sizeof(*quota));
    *quota = (struct quota){.account = account,
                            .flavor = text_copy(flavor),
                            .resource = text_copy(resource),
                            .borrowing_limit = -1,
                            .lending_limit = -1};
    if (account->parent)
        quota->parent = account_quota(account->parent, flavor, resource);
    map_put(account->quotas, key, quota);
    return quota;
}

void account_init(struct account *account, const char *name, bool is_queue)
{
    *account = (struct account){
        .name = text_copy(name), .is_queue = is_queue, .weight = 1, .quotas = map_create()};
}

void account_release(struct account *account)
{
    map_destroy(account->quotas, quota_destroy);
    free(account->name);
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
        quota->defined = true;
        quota->nominal = quantity_amount(resource, tree_get(entry, "nominalQuota"));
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
    MAP_EACH (struct quota, quota, account->quotas) {
        quota->parent = NULL;
        quota->defined = false;
        quota->nominal = 0;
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
    MAP_EACH (struct quota, quota, root->quotas) {
        quota->subtree = quota->nominal;
        if (!root->is_queue)
            quota->usage = 0;
    }
    struct account *child;
    SLIST_FOREACH (child, &root->children, sibling) {
        account_total(child);
        MAP_EACH (struct quota, quota, child->quotas) {
            quota->parent = account_quota(root, quota->flavor, quota->resource);
            quota->parent->subtree += quota->subtree - kept(quota);
            quota->parent->usage += used_from_parent(quota);
        }
    }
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

/* Over all flavors of one resource. */
static double borrowed_fraction(const struct account *account, const char *resource)
{
    tally borrowed = 0;
    tally lendable = 0;
    MAP_EACH (struct quota, quota, account->quotas)
        if (text_equal(quota->resource, resource))
            borrowed += tally_max(0, quota->usage - quota->subtree);
    MAP_EACH (struct quota, quota, account->parent->quotas)
        if (text_equal(quota->resource, resource))
            lendable += quota_potential(quota);
    return lendable > 0 ? (double)borrowed / (double)lendable : 0;
}

double account_share(const struct account *account)
{
    double dominant = 0;
    if (!account->parent)
        return 0;
    MAP_EACH (struct quota, quota, account->quotas)
        if (quota_is_borrowing(quota))
            dominant = fmax(dominant, borrowed_fraction(account, quota->resource));
    if (dominant == 0)
        return 0;
    return account->weight > 0 ? dominant / account->weight : INFINITY;
}
