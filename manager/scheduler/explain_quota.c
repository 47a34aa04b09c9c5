/* Which quota a job is short of, and who holds it. */
#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/explain.h"

enum {
    HOLDERS_SHOWN = 5
};

struct holder {
    const char *kind;
    const char *name;
    tally amount;
};

typedef ARRAY(struct holder) holder_list;

static tally usage_like(const struct account *account, const struct quota *like)
{
    MAP_EACH (struct quota, quota, account->quotas)
        if (text_equal(quota->flavor, like->flavor) && text_equal(quota->resource, like->resource))
            return quota->usage;
    return 0;
}

static void find_holders(const struct search *search, const struct quota *quota,
                         holder_list *holders)
{
    struct scheduler *scheduler = search->scheduler;
    const struct account *root = account_root(quota->account);
    MAP_EACH (struct local_queue, local, scheduler->local_queues) {
        const json_t *object = local->attempts ? facts_local_queue(scheduler, local) : NULL;
        if (text_equal(tree_string(object, "spec", "clusterQueue"), quota->account->name))
            ARRAY_ADD(*holders, (struct holder){"LocalQueue", local->usage.name,
                                                usage_like(&local->usage, quota)});
    }
    MAP_EACH (struct queue, queue, scheduler->queues)
        if (queue != search->queue && account_contains(root, &queue->account))
            ARRAY_ADD(*holders, (struct holder){"ClusterQueue", queue->account.name,
                                                usage_like(&queue->account, quota)});
}

static int compare_holders(const void *left, const void *right)
{
    tally first = ((const struct holder *)left)->amount;
    tally second = ((const struct holder *)right)->amount;
    return (first < second) - (first > second);
}

static void describe_holders(const struct search *search, const struct quota *quota,
                             json_t *details)
{
    holder_list holders = {0};
    find_holders(search, quota, &holders);
    if (holders.count > 1)
        qsort(holders.items, holders.count, sizeof(struct holder), compare_holders);
    SCOPED(buffer_release) struct buffer text = {0};
    for (size_t i = 0; i < holders.count && holders.items[i].amount > 0; i++) {
        const struct holder *holder = &holders.items[i];
        if (i == 0)
            buffer_format(&text, "%s in flavor %s is held by", quota->resource, quota->flavor);
        if (i == HOLDERS_SHOWN) {
            buffer_append_text(&text, " and others");
            break;
        }
        buffer_format(&text, "%s %s %s (%s)", i ? "," : "", holder->kind, holder->name,
                      tally_format(quota->resource, holder->amount).text);
    }
    if (text.length)
        json_array_append_new(details, tree_new_string(text.bytes));
    free(holders.items);
}

static void describe_shortage(const struct quota_charge *charge, bool never, json_t *details)
{
    const struct quota *quota = charge->quota;
    const char *resource = quota->resource;
    SCOPED(buffer_release) struct buffer text = {0};
    buffer_format(&text, "needs %s %s of quota in flavor %s; ClusterQueue %s ",
                  tally_format(resource, charge->amount).text, resource, quota->flavor,
                  quota->account->name);
    if (never)
        buffer_format(&text, "has %s in all", tally_format(resource, quota_potential(quota)).text);
    else
        buffer_format(&text, "has %s of %s free",
                      tally_format(resource, quota_available(quota)).text,
                      tally_format(resource, quota_potential(quota)).text);
    if (quota_potential(quota) > quota->nominal)
        buffer_format(&text, " (%s of its own, and the rest from its cohort)",
                      tally_format(resource, quota->nominal).text);
    json_array_append_new(details, tree_new_string(text.bytes));
}

enum prospect explain_quota(struct search *search, json_t *details)
{
    const charge_list *charges = &search->flavors.charges;
    bool never = !charges_are_possible(charges);
    ARRAY_EACH (charge, *charges) {
        if (charge->amount <= (never ? quota_potential : quota_available)(charge->quota))
            continue;
        describe_shortage(charge, never, details);
        if (!never)
            describe_holders(search, charge->quota, details);
    }
    return never ? PROSPECT_NEVER : charges_fit(charges) ? PROSPECT_NOW : PROSPECT_LATER;
}
