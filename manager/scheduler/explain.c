/* Why a job waits. The answer comes from the same search that places jobs, run when asked for. */
#include "manager/scheduler/explain.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "manager/scheduler/agenda.h"
#include "manager/scheduler/claims.h"

enum {
    ASSIGNMENTS_EXPLAINED = 16,
    CLUSTERS_IN_SUMMARY = 3,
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

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static size_t count_ahead(const struct search *search)
{

    const struct heap_item same_age = {.key = search->job_id};
    size_t ahead = 0;
    for (int stage = 0; stage < LINE_DORMANT; stage++) {
        const struct heap *lines = &search->queue->lines[stage];
        for (size_t i = 0; i < lines->count; i++) {
            const struct line *line = CONTAINER_OF(lines->items[i], struct line, order);
            if (line->shape->priority > search->shape->priority)
                ahead += line->jobs.count;
            else if (line->shape->priority == search->shape->priority)
                ahead += heap_count_before(&line->jobs, &same_age);
        }
    }
    return ahead;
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
    const struct cluster_set *set = search->queue->rules.set;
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
                              json_pack("{s:s,s:o}", "name", (*member)->name, "reason",
                                        tree_new_string(buffer_text(&reason))));
        if (prospect > diagnosis->room)
            diagnosis->room = prospect;
    }
    TREE_EACH_ITEM (name, set->missing)
        json_array_append_new(
            diagnosis->clusters,
            json_pack("{s:s,s:s}", "name", tree_as_string(name), "reason", "has no WorkerCluster"));
}

static bool is_hopeless(const struct diagnosis *diagnosis)
{
    return diagnosis->quota == PROSPECT_NEVER || diagnosis->room == PROSPECT_NEVER;
}

/* Settles on the first assignment that could work some day, or else the first of all. */
static void diagnose(struct search *search, struct diagnosis *best, json_t *answer)
{
    size_t count = search->flavors.assignments;
    for (size_t assignment = 0; assignment < count; assignment++) {
        struct diagnosis trial = {.shortages = json_array()};
        flavors_select(&search->flavors, assignment, 0);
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
    const struct cluster_set *set = search->queue->rules.set;
    if (count == 0 && set == search->scheduler->fleet)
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
    ARRAY_EACH (choice, search->flavors.choices) {
        if (choice->options.count)
            continue;
        ARRAY_EACH (flavor, choice->group->flavors)
            add_detail(answer, flavors_objection(&search->shape->demand.pod_sets[choice->pod_set],
                                                 flavor->object));
    }
    conclude(answer, "Never",
             text_format("no flavor of ClusterQueue %s suits it: %s", search->queue->account.name,
                         tree_as_string(json_array_get(tree_get(answer, "details"), 0))));
}

static void mention_claims(struct search *search, json_t *answer)
{
    const struct claim *own = search->line->claim;
    if (own && own->quota_only)
        add_detail(answer,
                   text_copy("it has waited long, so quota is kept for it as it comes free"));
    else if (own && !own->preempting)
        add_detail(answer, text_format("it has waited long, so quota and room on cluster %s are "
                                       "kept for it as they come free",
                                       own->booking.cluster->name));
    if (search->queue->claim_count > (own && own->preempting ? 1U : 0U))
        add_detail(answer, text_copy("some quota and room are held for jobs that have preempted "
                                     "others and wait for them to stop"));
    size_t mark = search->lifted.count;
    claims_lift_reservations(search);
    if (search->lifted.count > mark && search_find(search, false))
        add_detail(answer, text_copy("what is free is kept for a job that has waited longer"));
    search_restore_to(search, mark);
}

static void explain_wait(struct search *search, json_t *answer)
{
    if (search->flavors.assignments == 0) {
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
    else if (search->met_protected && !search->line->avoidances.count)
        add_detail(answer,
                   text_format("a job that it could preempt has %s of its minimum run time left",
                               clock_format_duration(search->retry_at - search->now).text));
    mention_claims(search, answer);
}

static void explain_fit(struct search *search, json_t *answer)
{
    const struct plan *plan = &search->plan;
    const struct gang *demand = &search->shape->demand;
    struct buffer text = {0};
    int64_t pods = 0;
    int64_t full = 0;
    for (size_t i = 0; i < demand->count; i++) {
        pods += gang_pods(demand, i, plan->size);
        full += demand->pod_sets[i].count;
    }
    buffer_format(&text, "fits on cluster %s", plan->cluster->name);
    if (pods < full)
        buffer_format(&text, " with %" PRId64 " of its %" PRId64 " pods", pods, full);
    if (plan->victims.count)
        buffer_format(&text, " after preempting %zu job%s", plan->victims.count,
                      plural(plan->victims.count));
    else if (plan->waits)
        buffer_append_text(&text, " once the jobs that are stopping have gone");
    if (plan->borrows)
        buffer_append_text(&text, ", on borrowed quota");
    conclude(answer, plan->waits ? "NotNow" : "Fits", buffer_take(&text));
    if (!plan->waits)
        tree_set(answer, search_placement(search), "placement");
    SCOPED(diagnosis_release) struct diagnosis diagnosis = {0};
    diagnose_room(search, &diagnosis);
    tree_set(answer, json_incref(diagnosis.clusters), "clusters");
}

/* What comes before the job's own prospects, unless it has none. */
static char *overriding_reason(const struct search *search, size_t ahead)
{
    const struct claim *claim = search->line->claim;
    if (search->job_id <= search->scheduler->paused_through)
        return text_copy("the manager has just started, and first hears from the clusters");
    if (claim && claim->preempting)
        return text_format("quota and room on cluster %s are held for it until the jobs that it "
                           "replaces have ended",
                           claim->booking.cluster->name);
    if (search->queue->rules.strict && ahead)
        return text_format("%zu job%s ahead of it in ClusterQueue %s, which is StrictFIFO", ahead,
                           ahead == 1 ? " is" : "s are", search->queue->account.name);
    return NULL;
}

static json_t *explain(struct scheduler *scheduler, const struct line *line, int64_t job_id,
                       int64_t now)
{
    json_t *answer = answer_create();
    const struct scheduler_shape *shape = line->shape;
    if (shape->problem) {
        conclude(answer, shape->held ? "NotNow" : "Never", text_copy(shape->problem));
        return answer;
    }
    SCOPED(search_end) struct search search;
    search_begin(&search, scheduler, line, job_id, now);
    if (search_find(&search, true))
        explain_fit(&search, answer);
    else
        explain_wait(&search, answer);
    if (text_equal(tree_string(answer, "verdict"), "Never"))
        return answer;

    size_t ahead = count_ahead(&search);
    SCOPED_FREE char *place = text_format("it is number %zu in ClusterQueue %s, with priority %d",
                                          ahead + 1, search.queue->account.name, shape->priority);
    json_array_insert_new(tree_get(answer, "details"), 0, tree_new_string(place));
    char *reason = overriding_reason(&search, ahead);
    if (reason) {
        conclude(answer, "NotNow", reason);
        tree_remove(answer, "placement");
    }
    return answer;
}

static json_t *explain_gate(const char *gate)
{
    json_t *answer = answer_create();
    conclude(answer, "Never", text_copy(gate));
    return answer;
}

json_t *scheduler_explain_job(struct scheduler *scheduler, const struct scheduler_job *job,
                              int64_t now)
{
    facts_refresh(scheduler);
    if (job->line->gate)
        return explain_gate(job->line->gate);
    return explain(scheduler, job->line, job->order.key, now);
}

json_t *scheduler_explain_shape(struct scheduler *scheduler, const struct shape *shape,
                                const char *gate, int64_t now)
{
    if (gate)
        return explain_gate(gate);
    struct scheduler_shape *held = scheduler_shape_create(scheduler, shape);
    json_t *answer = explain(scheduler, &held->common, INT64_MAX, now);
    scheduler_shape_release(scheduler, held);
    return answer;
}

bool scheduler_shape_is_hopeless(struct scheduler *scheduler, const struct shape *shape,
                                 const char *gate, int64_t now, char **summary)
{
    json_auto_t *answer = scheduler_explain_shape(scheduler, shape, gate, now);
    bool never = text_equal(tree_string(answer, "verdict"), "Never");
    *summary = never ? text_copy(tree_string(answer, "summary")) : NULL;
    return never;
}
