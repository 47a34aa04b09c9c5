#include "manager/scheduler/explanation/explain.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/explanation/explain_promises.h"
#include "manager/scheduler/explanation/explain_reservations.h"
#include "manager/scheduler/explanation/explain_use.h"
#include "manager/scheduler/explanation/prospects.h"
#include "manager/scheduler/fit/bans.h"
#include "manager/scheduler/fit/placing.h"
#include "manager/scheduler/fit/planning.h"
#include "manager/scheduler/fit/tightening.h"
#include "manager/scheduler/order/places.h"

enum {
    ASSIGNMENTS_EXPLAINED = 16,
    CLUSTERS_IN_SUMMARY = 3,
    HOLDUPS_LIFTED = 256,
};

static json_t *answer_create(void)
{
    return json_pack("{s:s,s:s,s:[],s:[]}", "verdict", "NotNow", "summary", "", "details",
                     "clusters");
}

/* Both take over their text. */
static void conclude(json_t *answer, const char *verdict, char *summary)
{
    tree_set_string(answer, verdict, "verdict");
    tree_set_string(answer, summary, "summary");
    free(summary);
}

static void add_detail(json_t *answer, char *sentence)
{
    json_t *details = tree_get(answer, "details");
    if (!tree_contains_string(details, sentence))
        json_array_append_new(details, tree_new_string(sentence));
    free(sentence);
}

/* What stands in the way with one assignment of flavors. */
struct diagnosis {
    enum prospect quota;
    enum prospect room;
    json_t *shortages;
    json_t *clusters;
};

static void diagnosis_release(struct diagnosis *diagnosis)
{
    json_decref(diagnosis->shortages);
    json_decref(diagnosis->clusters);
}

/* Clusters with better prospects are listed first. */
static void diagnose_room(struct search *search, struct diagnosis *diagnosis)
{
    const struct cluster_set *set = search->rules->set;
    size_t counts[PROSPECT_NOW + 1] = {0};
    diagnosis->clusters = json_array();
    ARRAY_EACH (member, set->members) {
        SCOPED(buffer_release) struct buffer reason = {0};
        enum prospect prospect = explain_cluster(search, *member, &reason);
        size_t position = 0;
        for (int better = PROSPECT_NOW; better >= (int)prospect; better--)
            position += counts[better];
        counts[prospect]++;
        json_array_insert_new(diagnosis->clusters, position,
                              json_pack("{s:s,s:o}", "name", capacity_name(*member), "reason",
                                        tree_new_string(buffer_text(&reason))));
        if (prospect > diagnosis->room)
            diagnosis->room = prospect;
    }
    ARRAY_EACH (name, set->missing)
        json_array_append_new(diagnosis->clusters, json_pack("{s:s,s:s}", "name", *name, "reason",
                                                             "has no WorkerCluster"));
}

static bool is_hopeless(const struct diagnosis *diagnosis)
{
    return diagnosis->quota == PROSPECT_NEVER || diagnosis->room == PROSPECT_NEVER;
}

/* Settles on the first assignment that could work some day, or else the first of all. */
static void diagnose(struct search *search, struct diagnosis *best, json_t *answer)
{
    size_t count = flavors_count_assignments(search->flavors);
    for (size_t assignment = 0; assignment < count; assignment++) {
        struct diagnosis trial = {.shortages = json_array()};
        flavors_select(search->flavors, assignment, 0);
        trial.quota = explain_quota(search, trial.shortages);
        TREE_EACH_ITEM (sentence, assignment < ASSIGNMENTS_EXPLAINED ? trial.shortages : NULL)
            add_detail(answer, text_copy(tree_as_string(sentence)));
        bool wanted = assignment == 0 || (is_hopeless(best) && trial.quota != PROSPECT_NEVER);
        if (wanted)
            diagnose_room(search, &trial);
        if (wanted && (assignment == 0 || !is_hopeless(&trial) || best->quota == PROSPECT_NEVER)) {
            diagnosis_release(best);
            *best = trial;
        } else {
            diagnosis_release(&trial);
        }
    }
    tree_set(answer, json_incref(best->clusters), "clusters");
}

static char *summarize_clusters(const struct search *search, const struct diagnosis *diagnosis)
{
    size_t count = json_array_size(diagnosis->clusters);
    const struct cluster_set *set = search->rules->set;
    if (count == 0 && set->is_fleet)
        return text_copy("there is no WorkerCluster; add one with `ferry cluster add`");
    if (count == 0)
        return text_format("%s has no clusters", set->title);
    struct buffer text = {0};
    buffer_append_text(&text, diagnosis->room == PROSPECT_NEVER
                                  ? "no cluster can run it as configured"
                                  : "no cluster can take it now");
    for (size_t i = 0; i < count && i < CLUSTERS_IN_SUMMARY; i++) {
        const json_t *entry = json_array_get(diagnosis->clusters, i);
        buffer_format(&text, " [%s: %s]", tree_string(entry, "name"), tree_string(entry, "reason"));
    }
    if (count > CLUSTERS_IN_SUMMARY)
        buffer_format(&text, " and %zu more", count - CLUSTERS_IN_SUMMARY);
    return buffer_take(&text);
}

static void explain_flavorless(const struct search *search, json_t *answer)
{
    json_auto_t *objections = json_array();
    flavors_list_objections(search->flavors, objections);
    TREE_EACH_ITEM (objection, objections)
        add_detail(answer, text_copy(tree_as_string(objection)));
    conclude(answer, "Never",
             text_format("no flavor of ClusterQueue %s suits it: %s", queue_name(search->queue),
                         tree_as_string(json_array_get(tree_get(answer, "details"), 0))));
}

static void mention_handicap(const struct search *search, json_t *answer)
{
    struct run_time stated = search->subject.stated_run_time;
    int64_t handicap = search->subject.run_time.length - stated.length;
    if (handicap > stated.length / 10)
        add_detail(answer,
                   text_format("jobs of LocalQueue %s have been running for longer than they "
                               "said, so %s is added to its expected run time",
                               search->subject.shape->queue, clock_format_duration(handicap).text));
}

static void mention_claims(struct search *search, json_t *answer)
{
    struct claim *own = search->subject.claim;
    if (own && !claim_is_preempting(own))
        add_detail(answer, explain_own_promise(search));
    if (claims_count_preemptors(search->grounds.claims, search->queue) >
        (claim_is_preempting(own) ? 1U : 0U))
        add_detail(answer, text_copy("some quota and room are held for jobs that have preempted "
                                     "others and wait for them to stop"));
}

/* A promise makes the better summary, since a Reservation is usually in the way for longer. */
static void blame_time(struct search *search, bool has_turn, json_t *answer)
{
    char *reserved = explain_reservations(search, tree_get(answer, "details"));
    if (reserved)
        conclude(answer, "NotNow", reserved);
    if (!has_turn)
        return;
    int64_t window = explain_find_window(search);
    char *promised = explain_others_promises(search, window);
    struct run_time own = search->subject.run_time;
    int64_t handicap =
        own.basis == RUN_DECLARED ? own.length - search->subject.stated_run_time.length : 0;
    if (window > handicap && (!promised || handicap > 0))
        add_detail(answer, text_format("with a run time under %s it would start now",
                                       clock_format_duration(window - handicap).text));
    if (promised)
        conclude(answer, "NotNow", promised);
}

/* Says so if the job would fit but for attempts that are stuck. */
static void mention_holdups(struct search *search, json_t *answer)
{
    struct admitted *admitted = search->grounds.admitted;
    const booking_list *held_up = admitted_held_up(admitted);
    size_t mark = search->lifted.count;
    if (held_up->count == 0)
        return;
    admitted_lift_ending(admitted);
    bool fits_anyway = plan_find(search, false);
    for (size_t i = 0; i < held_up->count && i < HOLDUPS_LIFTED; i++)
        search_lift(search, held_up->items[i]);
    if (!fits_anyway && plan_find(search, false))
        add_detail(answer,
                   text_copy("what it needs is held by a job whose pods cannot be confirmed "
                             "to have ended; `ferry doctor` names the pod and the node"));
    search_restore_to(search, mark);
    admitted_restore_ending(admitted);
}

static void mention_refuge(const struct search *search, json_t *answer)
{
    if (!search->refuge)
        return;
    const struct capacity_facts *facts = capacity_facts(search->refuge);
    add_detail(
        answer,
        text_format("it keeps off nodes that are suspect or that it failed on, since cluster %s %s",
                    facts->name,
                    facts->nodes_known
                        ? "has enough others, counting those that are busy or away for now"
                        : "may have enough others, and has yet to report them"));
}

/* Without `has_turn`, it would wait even if it fitted. */
static void explain_wait(struct search *search, bool has_turn, json_t *answer)
{
    if (flavors_count_assignments(search->flavors) == 0) {
        explain_flavorless(search, answer);
        return;
    }
    SCOPED(diagnosis_release) struct diagnosis diagnosis = {0};
    diagnose(search, &diagnosis, answer);
    bool blames_quota = diagnosis.quota != PROSPECT_NOW && diagnosis.quota <= diagnosis.room;
    conclude(answer, is_hopeless(&diagnosis) ? "Never" : "NotNow",
             blames_quota ? text_copy(tree_as_string(json_array_get(diagnosis.shortages, 0)))
                          : summarize_clusters(search, &diagnosis));
    if (is_hopeless(&diagnosis))
        return;
    if (search->paused_until)
        add_detail(answer,
                   text_format("it preempted others and then lost its place, so it may not "
                               "preempt again for %s",
                               clock_format_duration(search->paused_until - search->now).text));
    else if (search->protected_until)
        add_detail(answer,
                   text_format("a job that it could preempt has %s of its minimum run time left",
                               clock_format_duration(search->protected_until - search->now).text));
    char *ban = bans_explain(search);
    if (ban)
        add_detail(answer, ban);
    blame_time(search, has_turn, answer);
    mention_refuge(search, answer);
    mention_claims(search, answer);
    mention_handicap(search, answer);
    mention_holdups(search, answer);
}

static void explain_fit(struct search *search, json_t *answer)
{
    const struct plan *plan = &search->plan;
    const struct gang *gang = &search->gang;
    struct buffer text = {0};
    int64_t pods = 0;
    int64_t full = 0;
    for (size_t i = 0; i < gang->count; i++) {
        pods += (int64_t)tally_min(gang_pods(gang, i, plan->size), gang->pod_sets[i].source->count);
        full += gang->pod_sets[i].source->count;
    }
    buffer_format(&text, "fits on cluster %s", capacity_name(plan->cluster));
    if (pods < full)
        buffer_format(&text, " with %" PRId64 " of its %" PRId64 " pods", pods, full);
    if (plan->victims.count)
        buffer_format(&text, " after preempting %zu job%s", plan->victims.count,
                      text_plural(plan->victims.count));
    if (plan->cuts.count)
        buffer_format(&text, " %s shrinking %zu job%s", plan->victims.count ? "and" : "after",
                      plan->cuts.count, text_plural(plan->cuts.count));
    if (plan->waits && !plan->victims.count && !plan->cuts.count)
        buffer_append_text(&text, " once the jobs that are stopping have gone");
    if (plan->borrows)
        buffer_append_text(&text, ", on borrowed quota");
    conclude(answer, plan->waits ? "NotNow" : "Fits", buffer_take(&text));
    if (search->wariness.uses_doubted)
        add_detail(answer,
                   text_copy("it may use nodes that are suspect or that it failed on, since "
                             "it could never start without them"));
    if (!plan->waits) {
        tightening_choose_nodes(search);
        SCOPED(placement_release) struct placement placement = plan_placement(search);
        tree_set(answer, placement_encode(&placement), "placement");
    }
    SCOPED(diagnosis_release) struct diagnosis diagnosis = {0};
    diagnose_room(search, &diagnosis);
    tree_set(answer, json_incref(diagnosis.clusters), "clusters");
}

/* What comes before the job's own prospects, unless it has none. */
static char *overriding_reason(const struct search *search, int64_t paused_through, size_t ahead)
{
    struct claim *claim = search->subject.claim;
    if (search->subject.job_id <= paused_through)
        return text_copy("the manager has just started, and first hears from the clusters");
    int64_t shrinks_at = claim ? resizes_pledged_time(claim_pledges(claim)) : INT64_MIN;
    if (shrinks_at > search->now)
        return text_format(
            "quota and room on cluster %s are held for it until an elastic job has "
            "shrunk, which it may do %s%s",
            capacity_name(claim_booking(claim)->cluster),
            shrinks_at == CLOCK_NEVER ? "once its last resize is done" : "in ",
            shrinks_at == CLOCK_NEVER ? "" : clock_format_duration(shrinks_at - search->now).text);
    if (claim_is_preempting(claim))
        return text_format("quota and room on cluster %s are held for it until the jobs that it "
                           "replaces have ended",
                           capacity_name(claim_booking(claim)->cluster));
    if (search->rules->strict && ahead)
        return text_format("%zu job%s ahead of it in ClusterQueue %s, which is StrictFIFO", ahead,
                           ahead == 1 ? " is" : "s are", queue_name(search->queue));
    return NULL;
}

json_t *explain_gate(const char *reason)
{
    json_t *answer = answer_create();
    conclude(answer, "Never", text_copy(reason));
    return answer;
}

static bool is_never(const json_t *answer)
{
    return text_equal(tree_string(answer, "verdict"), "Never");
}

/* Whether some assignment has both the quota and a cluster on an empty fleet. */
static bool has_hope(const struct explain_context *context, const struct search_subject *subject)
{
    SCOPED(search_end) struct search search;
    search_begin(&search, context->grounds, subject, context->now);
    for (size_t i = 0; i < flavors_count_assignments(search.flavors); i++) {
        flavors_select(search.flavors, i, 0);
        if (!charge_list_is_possible(search.charges))
            continue;
        ARRAY_EACH (member, search.rules->set->members)
            if (explain_cluster_has_hope(&search, *member))
                return true;
    }
    return false;
}

json_t *explain_subject(const struct explain_context *context, const struct search_subject *subject)
{
    json_t *answer = answer_create();
    const struct routing *routing = subject->routing;
    /* A hold ends, so what would keep the job waiting even then matters more. */
    if (routing->problem && (!routing->held || has_hope(context, subject))) {
        conclude(answer, routing->held ? "NotNow" : "Never", text_copy(routing->problem));
        return answer;
    }
    size_t ahead = places_count_ahead(context->lines, &subject->precedence, context->now);
    SCOPED(search_end) struct search search;
    search_begin(&search, context->grounds, subject, context->now);
    SCOPED_FREE char *reason = overriding_reason(&search, context->paused_through, ahead);
    if (plan_find(&search, true))
        explain_fit(&search, answer);
    else
        explain_wait(&search, !reason, answer);
    if (is_never(answer))
        return answer;

    SCOPED_FREE char *place = text_format("it is number %zu in ClusterQueue %s, with priority %d",
                                          ahead + 1, queue_name(search.queue), search.priority);
    /* Jobs that no connected cluster could run are not counted, so each would seem to be first. */
    if (cluster_set_count_online(search.rules->set) > 0)
        json_array_insert_new(tree_get(answer, "details"), 0, tree_new_string(place));
    explain_use(context->grounds->configuration, subject->shape, context->now,
                tree_get(answer, "details"));
    if (reason) {
        conclude(answer, "NotNow", TAKE(reason));
        tree_remove(answer, "placement");
    }
    return answer;
}

char *explain_hopelessness(const struct explain_context *context,
                           const struct search_subject *subject)
{
    if ((!subject->routing->problem || subject->routing->held) && has_hope(context, subject))
        return NULL;
    json_auto_t *answer = explain_subject(context, subject);
    return is_never(answer) ? text_copy(tree_string(answer, "summary")) : NULL;
}
