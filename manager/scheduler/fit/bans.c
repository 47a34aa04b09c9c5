#include "manager/scheduler/fit/bans.h"

#include "common/base/text.h"

static bool says_never(const json_t *class)
{
    return text_equal(tree_string(class, "preemptionPolicy"), "Never");
}

/* NULL if the manager has none for the set. */
static const json_t *class_of(const struct search *search, const struct pod_set_demand *set)
{
    struct settings *settings = configuration_settings(search->grounds.configuration);
    const char *name = set->pod_priority_class ? set->pod_priority_class
                                               : search->subject.shape->demand.priority_class;
    return text_is_empty(name) ? settings_default_class(settings)
                               : settings_get(settings, KIND_PRIORITY_CLASS, name);
}

/* The first pod set that never preempts, or NULL. */
static const struct pod_set_demand *find_meek_set(const struct search *search)
{
    for (size_t i = 0; i < search->gang.count; i++) {
        const struct pod_set_demand *set = search->gang.pod_sets[i].source;
        if (set->evicts_nobody || says_never(class_of(search, set)))
            return set;
    }
    return NULL;
}

/* Its victims would be stopped for a job that is then held. */
static bool budget_runs_out(const struct search *search)
{
    int64_t end = routing_budget_end(search->grounds.configuration, search->queue,
                                     search->subject.precedence.local, search->subject.shape);
    return end != CLOCK_NEVER && end - search->now <= search_longest_stop(search);
}

bool bans_job_never_preempts(const struct search *search)
{
    return find_meek_set(search) || budget_runs_out(search);
}

const struct quota_charge *bans_find_excess(const struct search *search)
{
    if (search->rules->borrow_threshold != INT64_MIN ||
        configuration_is_fair(search->grounds.configuration))
        return NULL;
    ARRAY_EACH (charge, *search->charges)
        if (charge->amount > quota_available(charge->quota) &&
            charge->amount > quota_figures(charge->quota)->nominal &&
            !account_parent(quota_lender(charge->quota, charge->amount)))
            return charge;
    return NULL;
}

static char *explain_excess(struct search *search)
{
    const char *resource = NULL;
    for (size_t i = 0; i < flavors_count_assignments(search->flavors); i++) {
        flavors_select(search->flavors, i, 0);
        if (!charge_list_is_possible(search->charges))
            continue;
        const struct quota_charge *excess = bans_find_excess(search);
        if (!excess)
            return NULL;
        resource = quota_figures(excess->quota)->resource;
    }
    return resource ? text_format("it preempts nobody, since it asks for more %s than the nominal "
                                  "quota of ClusterQueue %s, which may not preempt to borrow",
                                  resource, queue_name(search->queue))
                    : NULL;
}

char *bans_explain(struct search *search)
{
    if (!queue_rules_may_preempt(search->rules))
        return NULL;
    const struct pod_set_demand *set = find_meek_set(search);
    if (!set && budget_runs_out(search))
        return text_copy(
            "it preempts nobody, since its budget could be spent before they had stopped");
    if (!set)
        return explain_excess(search);
    const json_t *class = class_of(search, set);
    if (says_never(class))
        return text_format("it preempts nobody, since PriorityClass %s has preemptionPolicy: Never",
                           tree_string(class, "metadata", "name"));
    return text_format("it preempts nobody, since the pods of %s have preemptionPolicy: Never",
                       set->name);
}
