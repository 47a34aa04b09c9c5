#include "manager/clusters/intake.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/clusters/liveness.h"
#include "manager/clusters/orders.h"
#include "manager/clusters/parts.h"
#include "manager/jobs/reports.h"

/* The work of a step is counted in units of about a microsecond. */
enum {
    STEP_WORK = 1024,
    BRIEF_WORK = 2,
    NODE_WORK = 12,
    ATTEMPT_WORK = 32,
    POD_WORK = 4
};

struct intake {
    struct clusters *clusters;
    struct jobs *jobs;
    struct cluster *cluster;
    struct orders *orders;
    json_t *report;
    size_t list; /* the one in `lists` that it has got to */
    size_t item;
    json_t *wanted; /* the IDs of the briefs that do not do */
};

struct intake *intake_create(struct clusters *clusters, const char *cluster, struct orders *orders,
                             json_t *report)
{
    struct intake *intake = memory_allocate(sizeof *intake);
    *intake = (struct intake){clusters, clusters->jobs,      clusters_get(clusters, cluster),
                              orders,   json_incref(report), .wanted = json_array()};
    return intake;
}

void intake_destroy(struct intake *intake)
{
    if (!intake)
        return;
    json_decref(intake->report);
    json_decref(intake->wanted);
    free(intake);
}

static void take_description(struct intake *intake, const json_t *encoded)
{
    struct cluster_facts *facts = &intake->cluster->facts;
    cluster_report_release(&facts->description);
    facts->description = cluster_report_decode(encoded);
    scheduler_describe_cluster(jobs_scheduler(intake->jobs), facts->name, &facts->description);
    if (intake->cluster->synced)
        liveness_update(intake->clusters->liveness, intake->cluster);
}

/* This and the next three return the work that they did. */
static int take_node(struct intake *intake, const json_t *encoded, struct error *error)
{
    (void)error;
    SCOPED(node_report_release) struct node_report node = node_report_decode(encoded);
    if (*node.name)
        scheduler_set_node(jobs_scheduler(intake->jobs), intake->cluster->facts.name, &node);
    return NODE_WORK;
}

static int take_removed_node(struct intake *intake, const json_t *name, struct error *error)
{
    (void)error;
    scheduler_remove_node(jobs_scheduler(intake->jobs), intake->cluster->facts.name,
                          tree_as_string(name));
    return NODE_WORK;
}

static bool is_its_own(const struct intake *intake, const struct attempt *attempt)
{
    return attempt && text_equal(attempt->row.cluster, intake->cluster->facts.name);
}

static int take_attempt(struct intake *intake, const json_t *encoded, struct error *error)
{
    SCOPED(attempt_report_release) struct attempt_report report = attempt_report_decode(encoded);
    SCOPED(attempt_index_close) struct attempt *attempt = NULL;
    int work = ATTEMPT_WORK + POD_WORK * (int)(report.pods.count + report.tail_count);
    if (!*report.id)
        return work;
    if (attempt_index_open(jobs_attempts(intake->jobs), report.id, &attempt, error) < 0)
        return -1;
    EACH_LISTENER (listener, intake->clusters, hear)
        if (listener->hear(listener->context, intake->cluster, attempt, &report, error) < 0)
            return -1;
    if (!is_its_own(intake, attempt))
        return work;
    if (reports_apply(intake->jobs, attempt, &report, error) < 0)
        return -1;
    /* This lets the agent of a mirror that stays forget the tails. */
    if (report.has_tails && attempt->row.life.order == ORDER_STOP && intake->cluster->synced)
        clusters_send(intake->cluster,
                      &(struct order){.type = ORDER_TYPE_STOP,
                                      .subject = attempt_order_subject(&attempt->row),
                                      .stop.tails_kept = true});
    return work;
}

static int take_brief(struct intake *intake, const json_t *encoded, struct error *error)
{
    struct attempt_brief brief = attempt_brief_decode(encoded);
    struct attempt_index *attempts = jobs_attempts(intake->jobs);
    bool is_owed = attempt_index_find_owed(attempts, brief.id);
    SCOPED(attempt_index_close) struct attempt *attempt = NULL;
    if (attempt_index_open(attempts, brief.id, &attempt, error) < 0)
        return -1;
    if (!is_its_own(intake, attempt) || !reports_is_known(attempt, brief.digest))
        json_array_append_new(intake->wanted, json_string(brief.id));
    if (is_owed && is_its_own(intake, attempt) && brief.holds_run_order && intake->orders)
        orders_note_held(intake->orders, brief.id);
    return is_owed ? BRIEF_WORK : ATTEMPT_WORK;
}

static int take_sync(struct intake *intake, struct error *error)
{
    struct cluster *cluster = intake->cluster;
    log_info("cluster %s connected", cluster->facts.name);
    cluster->synced = cluster->facts.heard = true;
    scheduler_sweep_nodes(jobs_scheduler(intake->jobs), cluster->facts.name);
    EACH_LISTENER (listener, intake->clusters, synced)
        listener->synced(listener->context, cluster);
    if (intake->orders)
        orders_begin(intake->orders);
    liveness_update(intake->clusters->liveness, cluster);
    return jobs_follow_heard_cluster(intake->jobs, error);
}

static int advance(struct intake *intake, struct error *error)
{
    static const struct {
        const char *member;
        int (*take)(struct intake *intake, const json_t *encoded, struct error *error);
    } lists[] = {{"nodes", take_node},
                 {"removedNodes", take_removed_node},
                 {"attempts", take_attempt},
                 {"briefs", take_brief}};
    const json_t *description = tree_get(intake->report, "cluster");
    if (intake->list == 0 && intake->item == 0 && json_is_object(description))
        take_description(intake, description);
    for (int work = 0; intake->list < COUNT_OF(lists); intake->list++, intake->item = 0) {
        const json_t *items = tree_get(intake->report, lists[intake->list].member);
        for (; intake->item < json_array_size(items); intake->item++) {
            if (work >= STEP_WORK)
                return 1;
            int done = lists[intake->list].take(intake, json_array_get(items, intake->item), error);
            if (done < 0)
                return -1;
            work += done;
        }
    }
    bool syncs = !intake->cluster->synced && tree_is_true(intake->report, "synced");
    return syncs ? take_sync(intake, error) : 0;
}

int intake_step(struct intake *intake, struct error *error)
{
    if (json_object_size(intake->report) == 0)
        return 0;
    rounds_wake(jobs_rounds(intake->jobs));
    int more = advance(intake, error);
    if (more < 0)
        store_abandon(jobs_store(intake->jobs), error);
    return more;
}

json_t *intake_reply(const struct intake *intake)
{
    return json_pack("{sO*}", "wanted", tree_get(intake->report, "briefs") ? intake->wanted : NULL);
}

void intake_note_disconnection(struct clusters *clusters, struct cluster *cluster)
{
    cluster->synced = false;
    cluster->session_number++;
    liveness_update(clusters->liveness, cluster);
    EACH_LISTENER (listener, clusters, disconnected)
        listener->disconnected(listener->context, cluster);
}
