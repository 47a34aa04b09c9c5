#include "manager/jobs/lost_nodes.h"

#include "common/base/text.h"
#include "manager/jobs/loader.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/pod_tally.h"

static bool forget_pods(struct attempt_row *attempt, const char *node)
{
    bool has_any = false;
    for (size_t index = 0; index < attempt->pods.count; index++) {
        struct pod_status *pod = &attempt->pods.items[index];
        if (pod_status_is_stranded(pod) && text_equal(pod->node, node))
            has_any = pod->forgotten = true;
    }
    return has_any;
}

/* Their watch does the rest, within a second. */
int lost_nodes_forget(struct jobs *jobs, const char *cluster, const char *node, struct error *error)
{
    int count = 0;
    for (struct attempt *attempt = attempt_index_next_stranded(jobs->attempts, ""); attempt;
         attempt = attempt_index_next_stranded(jobs->attempts, attempt->row.id)) {
        if (!text_equal(attempt->row.cluster, cluster) || !forget_pods(&attempt->row, node))
            continue;
        loader_note(jobs->loader, attempt->row.job_id, attempt);
        if (attempt_table_update(jobs->store, &attempt->row, error) < 0)
            return -1;
        count++;
    }
    return count;
}

int64_t lost_nodes_give_up_time(struct jobs *jobs, const struct attempt_row *attempt)
{
    const char *queue = attempt->placement.cluster_queue;
    bool requeues = scheduler_loss_policy(jobs->scheduler, queue ? queue : "").requeue_for_node;
    int64_t timeout = jobs_cluster(jobs, attempt->cluster)->recovery_timeout;
    int64_t last = 0, listed = 0;
    for (size_t index = 0; index < attempt->pods.count; index++) {
        const struct pod_status *pod = &attempt->pods.items[index];
        listed += pod_status_is_stranded(pod);
        if (!pod_status_is_stranded(pod) || pod->forgotten)
            continue;
        if (!requeues)
            return CLOCK_NEVER;
        last = pod->lost_at + timeout > last ? pod->lost_at + timeout : last;
    }
    SCOPED(pod_tally_release) struct pod_tally tally = pod_tally_of(attempt);
    return listed > 0 && (requeues || listed == tally.all.stranded) ? last : CLOCK_NEVER;
}
