#include "tests/simulation/people/node_admin.h"

#include <sys/param.h>

#include "tests/simulation/cluster/pods.h"
#include "tests/simulation/deployment/old_agent.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/people/errand.h"
#include "tests/simulation/referee/failures.h"
#include "tests/simulation/world/account.h"

struct ruling {
    struct errand errand;
    int cluster;
    int node;
    bool is_asked;
    int64_t duration; /* of an exclusion; 0 once it is being lifted */
};

static struct node_record *record_of(const struct ruling *ruling)
{
    return &records.clusters[ruling->cluster].nodes[ruling->node];
}

static void start(struct ruling wanted, const char *method, const char *route, int64_t delay)
{
    struct ruling *ruling = world_allocate(sizeof *ruling);
    *ruling = wanted;
    ruling->errand.method = method;
    ruling->errand.path = world_format("/apis/ferry.dev/v1/workerclusters/%s/%s",
                                       plan_clusters[ruling->cluster].name, route);
    ruling->errand.to_manager = true;
    ruling->errand.context = ruling;
    errand_start(&ruling->errand, delay);
}

static json_t *ask_to_forget(void *context)
{
    struct ruling *ruling = context;
    record_of(ruling)->open_forgets += !ruling->is_asked;
    ruling->is_asked = true;
    failures_note_forgetting(ruling->cluster, ruling->node);
    return json_pack("{ss}", "node", machines_name(ruling->node));
}

static bool on_forgotten(void *ruling, int code, const json_t *body)
{
    (void)body;
    if (code != 200 && code != 404 && code != 409)
        return false;
    if (code == 200)
        account_count("nodes forgotten");
    record_of(ruling)->open_forgets--;
    return true;
}

void node_admin_forget(int cluster, int node, int64_t delay)
{
    start((struct ruling){.errand = {.prepare = ask_to_forget, .answered = on_forgotten},
                          .cluster = cluster,
                          .node = node},
          "POST", "forgottennodes", delay);
}

static json_t *ask_for_standing(void *context)
{
    const struct ruling *ruling = context;
    struct node_record *node = record_of(ruling);
    if (!ruling->duration)
        node->excluded_until = MIN(node->excluded_until, world_elapsed());
    return json_pack("{s[s] sb sb}", "nodes", machines_name(ruling->node), "excluded",
                     ruling->duration > 0, "force", true);
}

static bool on_standing(void *context, int code, const json_t *body)
{
    (void)body;
    struct ruling *ruling = context;
    if (code == 200 && ruling->duration) {
        account_count("nodes excluded");
        record_of(ruling)->excluded_from = world_elapsed();
        errand_start(&ruling->errand, ruling->duration);
        ruling->duration = 0;
    }
    return code == 200;
}

static void set_standing(int cluster, int node, int64_t duration)
{
    start((struct ruling){.errand = {.prepare = ask_for_standing, .answered = on_standing},
                          .cluster = cluster,
                          .node = node,
                          .duration = duration},
          "PATCH", "nodes", 0);
}

void node_admin_exclude(int cluster, int node, int64_t duration)
{
    struct node_record *record = &records.clusters[cluster].nodes[node];
    if (record->is_for_exclusion)
        return;
    record->is_for_exclusion = record->was_troubled = true;
    set_standing(cluster, node, duration);
}

void node_admin_include_all(void)
{
    for (int cluster = 0; cluster < PLAN_CLUSTERS; cluster++)
        for (int node = 0; node < KUBELETS_LIMIT; node++)
            if (records.clusters[cluster].nodes[node].is_for_exclusion)
                set_standing(cluster, node, 0);
}

/* Ferry has no charge for it, and so does not wait for its pods, nor see them off. Nor can an older
 * agent see off the pod that keeps a stage whose work is done from ending. */
static bool is_past_ferry(const struct attempt *attempt)
{
    if (old_agent_serves(attempt->cluster) && failures_may_be_abandoned(attempt) &&
        (attempt->removal_ordered_at != CLOCK_NEVER ||
         (attempt->job->form == FORM_STAGED &&
          attempt->finished_programs >= attempt->job->completions)))
        return true;
    return attempt->may_be_unknown || attempt->may_be_written_off;
}

static void tidy_up_after(int cluster, const json_t *pod)
{
    const struct attempt *attempt = records_attempt_of(pod);
    int node = machines_number(pods_node_of(pod));
    if (node < 0 || !pods_is_live(pod) ||
        !machines_is_lost_for_good(worker_machines(cluster), node))
        return;
    if (is_past_ferry(attempt))
        machines_delete(worker_machines(cluster), node);
    else if (attempt->was_ordered_to_stop && !plan_queues[attempt->job->queue].may_requeue)
        node_admin_forget(cluster, node, 3 * CLOCK_SECOND);
}

void node_admin_tidy_up(void)
{
    for (int cluster = 0; cluster < PLAN_CLUSTERS; cluster++)
        MAP_EACH (json_t, pod, storage_objects(worker_storage(cluster), "pods"))
            tidy_up_after(cluster, pod);
}
