#include "manager/what_if/quota_scaling.h"

#include <math.h>

#include "common/kube/amounts.h"
#include "manager/what_if/trace.h"

/* Each entry of a `flavors` list in the setup's objects, in a new array. */
static json_t *list_flavor_quotas(const struct setup *setup)
{
    json_t *entries = json_array();
    TREE_EACH_MEMBER (key, object, setup->objects)
        TREE_EACH_ITEM (group, tree_get(object, "spec", "resourceGroups"))
            json_array_extend(entries, tree_get(group, "flavors"));
    return entries;
}

static int64_t multiply(int64_t amount, long double factor)
{
    long double product = roundl((long double)amount * factor);
    return product < (long double)INT64_MAX ? (int64_t)product : INT64_MAX;
}

static void set_quantity(json_t *quota, const char *member, int64_t amount)
{
    tree_set_string(quota, quantity_format(tree_string(quota, "name"), amount).text, member);
}

/* The running sum is what gets rounded, so that the queues together gain just what the nodes do. */
static void scale_quota(json_t *quota, long double factor, json_t *sums)
{
    const char *resource = tree_string(quota, "name");
    int64_t earlier = amounts_get(sums, resource);
    int64_t nominal = quantity_amount(resource, tree_get(quota, "nominalQuota"));
    if (nominal > INT64_MAX - earlier)
        return;
    amounts_set(sums, resource, earlier + nominal);
    nominal = multiply(earlier + nominal, factor) - multiply(earlier, factor);
    set_quantity(quota, "nominalQuota", nominal);
    int64_t borrowing = quantity_amount(resource, tree_get(quota, "borrowingLimit"));
    int64_t lending = multiply(quantity_amount(resource, tree_get(quota, "lendingLimit")), factor);
    if (borrowing > 0)
        set_quantity(quota, "borrowingLimit", multiply(borrowing, factor));
    if (lending > 0)
        set_quantity(quota, "lendingLimit", lending < nominal ? lending : nominal);
}

void quota_scaling_apply(struct setup *setup, const struct setup *before)
{
    json_auto_t *entries = list_flavor_quotas(setup);
    json_auto_t *flavors = json_object();
    TREE_EACH_ITEM (entry, entries) {
        const char *name = tree_string(entry, "name");
        const json_t *labels =
            tree_get(setup_find_object(setup, "ResourceFlavor", "", name), "spec", "nodeLabels");
        if (!tree_get(flavors, name))
            tree_set(flavors,
                     json_pack("{so so s{}}", "before", setup_sum_resources(before, labels),
                               "after", setup_sum_resources(setup, labels), "sums"),
                     name);
        TREE_EACH_ITEM (quota, tree_get(entry, "resources")) {
            const char *resource = tree_string(quota, "name");
            int64_t had = amounts_get(tree_get(flavors, name, "before"), resource);
            int64_t has = amounts_get(tree_get(flavors, name, "after"), resource);
            if (had > 0 && has != had)
                scale_quota(quota, (long double)has / (long double)had,
                            tree_get(flavors, name, "sums"));
        }
    }
}

int64_t quota_scaling_count_gpus(const struct setup *setup)
{
    json_auto_t *entries = list_flavor_quotas(setup);
    json_auto_t *total = json_object();
    TREE_EACH_ITEM (entry, entries) {
        TREE_EACH_ITEM (quota, tree_get(entry, "resources")) {
            json_auto_t *amount =
                json_pack("{sO}", tree_string(quota, "name"), tree_get(quota, "nominalQuota"));
            amounts_add(total, amount, 1);
        }
    }
    SCOPED(requests_release) struct requests amounts = requests_decode(total);
    return trace_count_gpus(&amounts);
}
