/* Which quota a job is short of, and who holds it. */
#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/explanation/prospects.h"

enum {
    HOLDERS_SHOWN = 5
};

struct holder {
    const char *kind;
    const char *name;
    tally amount;
};

typedef ARRAY(struct holder) holder_list;

static void add_holder(holder_list *holders, const char *kind, const struct account *account,
                       const struct quota_figures *like)
{
    const struct quota *quota = account_find_quota(account, like->flavor, like->resource);
    if (quota)
        ARRAY_ADD(*holders,
                  (struct holder){kind, account_name(account), quota_figures(quota)->usage});
}

static void find_holders(const struct search *search, const struct quota_figures *quota,
                         holder_list *holders)
{
    const struct configuration *configuration = search->grounds.configuration;
    const struct account *root = account_root(queue_account(search->queue));
    MAP_EACH (struct local_queue, local,
              local_queues_defined(configuration_local_queues(configuration)))
        if (local_queue_facts(local)->queue == search->queue)
            add_holder(holders, "LocalQueue", local_queue_facts(local)->usage, quota);
    MAP_EACH (struct queue, queue, queues_all(configuration_queues(configuration)))
        if (queue != search->queue && account_contains(root, queue_account(queue)))
            add_holder(holders, "ClusterQueue", queue_account(queue), quota);
}

static int compare_holders(const void *left, const void *right)
{
    tally first = ((const struct holder *)left)->amount;
    tally second = ((const struct holder *)right)->amount;
    return (first < second) - (first > second);
}

static void describe_holders(const struct search *search, const struct quota_figures *quota,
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

static void describe_own_part(const struct quota *quota, struct buffer *text)
{
    const struct quota_figures *figures = quota_figures(quota);
    if (quota_potential(quota) > figures->nominal)
        buffer_format(text, " (%s of its own, and the rest from its cohort)",
                      tally_format(figures->resource, figures->nominal).text);
}

/* Takes the quota of the claims that are applied out of use or, with a positive sign, puts it back.
 */
static void use_claimed(const struct search *search, int sign)
{
    for (int preempting = 0; preempting <= 1; preempting++)
        for (struct claim *claim = claims_first(search->grounds.claims, preempting); claim;
             claim = claim_next(claim))
            if (claim_booking(claim)->applied)
                charge_list_use(&claim_booking(claim)->charges, sign);
}

/* Claims and Reservations are booked as use, but are told apart from it. */
static void describe_free(const struct search *search, const struct quota *quota,
                          struct buffer *text, json_t *holders)
{
    const char *resource = quota_figures(quota)->resource;
    tally available = quota_available(quota);
    use_claimed(search, -1);
    tally promised = quota_available(quota) - available;
    charge_list_guard(&search->clearance.held, -1);
    tally kept = quota_available(quota) - available - promised;
    describe_holders(search, quota_figures(quota), holders);
    charge_list_guard(&search->clearance.held, 1);
    use_claimed(search, 1);
    buffer_format(text, "has %s of %s free",
                  tally_format(resource, available + promised + kept).text,
                  tally_format(resource, quota_potential(quota)).text);
    describe_own_part(quota, text);
    if (promised > 0)
        buffer_format(text, ", but %s of that is promised to other jobs",
                      tally_format(resource, promised).text);
    if (kept > 0)
        buffer_format(text, ", %s %s of that is kept by a Reservation",
                      promised > 0 ? "and" : "but", tally_format(resource, kept).text);
}

static void describe_shortage(const struct search *search, const struct quota_charge *charge,
                              bool never, json_t *details)
{
    const struct quota *quota = charge->quota;
    const struct quota_figures *figures = quota_figures(quota);
    const char *resource = figures->resource;
    SCOPED(buffer_release) struct buffer text = {0};
    buffer_format(&text, "needs %s %s of quota in flavor %s; ClusterQueue %s ",
                  tally_format(resource, charge->amount).text, resource, figures->flavor,
                  queue_name(search->queue));
    json_auto_t *holders = json_array();
    if (never) {
        buffer_format(&text, "has %s in all", tally_format(resource, quota_potential(quota)).text);
        describe_own_part(quota, &text);
    } else {
        describe_free(search, quota, &text, holders);
    }
    json_array_append_new(details, tree_new_string(text.bytes));
    json_array_extend(details, holders);
}

enum prospect explain_quota(struct search *search, json_t *details)
{
    const charge_list *charges = search->charges;
    bool never = !charge_list_is_possible(charges);
    ARRAY_EACH (charge, *charges)
        if (charge->amount > (never ? quota_potential : quota_available)(charge->quota))
            describe_shortage(search, charge, never, details);
    return never ? PROSPECT_NEVER : charge_list_fits(charges) ? PROSPECT_NOW : PROSPECT_LATER;
}
