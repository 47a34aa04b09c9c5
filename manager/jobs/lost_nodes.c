#include "manager/jobs/lost_nodes.h"

#include "common/base/text.h"
#include "manager/jobs/loader.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/pod_tally.h"
#include "manager/jobs/transition.h"

/* An agent drops the order when it restarts, or when the node is back for a moment. */
#define REPEAT_INTERVAL (5 * CLOCK_SECOND)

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

int64_t lost_nodes_give_up_time(struct jobs *jobs, const struct attempt_row *attempt,
                                const struct pod_status *pod)
{
    const char *queue = attempt->placement.cluster_queue;
    if (pod->forgotten || pod->given_up)
        return 0;
    return scheduler_loss_policy(jobs->scheduler, queue ? queue : "").requeue_for_node
               ? pod->lost_at + jobs_cluster(jobs, attempt->cluster)->recovery_timeout
               : CLOCK_NEVER;
}

static bool is_due(struct jobs *jobs, const struct attempt_row *attempt,
                   const struct pod_status *pod)
{
    return pod_status_is_stranded(pod) &&
           clock_steady() >= lost_nodes_give_up_time(jobs, attempt, pod);
}

static int tell_owner(struct jobs *jobs, const struct attempt *attempt,
                      const struct pod_status *pod, struct error *error)
{
    SCOPED_FREE char *message = text_format(
        "Node %s of cluster %s is taken to be dead, with pod %s, because %s", pod->node,
        attempt->row.cluster, pod->name,
        pod->forgotten ? "an admin said so" : "its cluster set has onNodeLost: Requeue");
    return attempt->job ? transition_warn(jobs, stream_change_of_attempt(attempt), "NodeGivenUp",
                                          message, error)
                        : 0;
}

/* An agent that cannot abandon pods will report them for ever. */
static int write_off(struct jobs *jobs, struct attempt *attempt, struct error *error)
{
    const struct attempt_row *row = &attempt->row;
    SCOPED(pod_tally_release) struct pod_tally tally = pod_tally_of(row);
    int64_t due = 0;
    for (size_t index = 0; index < row->pods.count; index++)
        due += is_due(jobs, row, &row->pods.items[index]);
    if (row->life.order == ORDER_RUN || due == 0 || due < tally.all.live)
        return 0;
    if (tell_owner(jobs, attempt, pod_tally_find_stranded(row), error) < 0)
        return -1;
    return transition_apply(jobs, attempt->job, attempt,
                            &(struct transition){.event.type = EVENT_WRITE_OFF}, error);
}

int lost_nodes_give_up(struct jobs *jobs, struct attempt *attempt, struct error *error)
{
    struct attempt_row *row = &attempt->row;
    const struct cluster_facts *cluster = jobs_cluster(jobs, row->cluster);
    /* A backup's attempt whose mirror has gone stays in doubt, and must still be able to end. */
    bool is_unheard = row->doubt != DOUBT_NONE && row->life.order == ORDER_RUN;
    if (!attempt_index_is_stranded(attempt) || !cluster->online || is_unheard)
        return 0;
    /* A broken gang is withdrawn first, or its operator would start a pod only to have it stopped.
     */
    if (row->life.short_since != CLOCK_NEVER)
        return 0;
    if (!cluster->description.abandons_pods)
        return write_off(jobs, attempt, error);
    const struct pod_status *first_new = NULL;
    bool has_any = false;
    for (size_t index = 0; index < row->pods.count; index++) {
        struct pod_status *pod = &row->pods.items[index];
        if (!is_due(jobs, row, pod))
            continue;
        if (!first_new && !pod->given_up)
            first_new = pod;
        has_any = pod->given_up = true;
    }
    if (first_new) {
        loader_note(jobs->loader, row->job_id, attempt);
        if (attempt_table_update(jobs->store, row, error) < 0 ||
            tell_owner(jobs, attempt, first_new, error) < 0)
            return -1;
    } else if (!has_any || clock_monotonic() < attempt->abandon_again) {
        return 0;
    }
    attempt->abandon_again = clock_monotonic() + REPEAT_INTERVAL;
    struct job_change change = stream_change_of_attempt(attempt);
    change.type = JOB_ABANDONING;
    return stream_record(jobs->stream, &change, error);
}
