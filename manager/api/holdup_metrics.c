#include "manager/api/holdup_metrics.h"

#include "common/base/text.h"
#include "manager/api/task.h"
#include "manager/metrics/exposition.h"
#include "manager/metrics/metrics.h"

#define FAMILY "ferry_cluster_held_up_stop_seconds"

/* Each sort has its own share, since a user can make their own stops overdue. */
enum {
    MOST_SAMPLES = 50
};

void holdup_metrics_release(struct holdup_metrics *metrics)
{
    json_decref(TAKE(metrics->seen));
    buffer_release(&metrics->samples);
}

static void add_sample(struct holdup_metrics *metrics, const struct attempt_row *attempt,
                       const struct holdup *holdup)
{
    int *count = holdup->kind == HOLDUP_LOST_NODE ? &metrics->lost_nodes
                 : holdup->kind == HOLDUP_OVERDUE ? &metrics->overdue
                                                  : NULL;
    if (!count || *count == MOST_SAMPLES)
        return;
    const char *reason = holdup_kind_name(holdup->kind);
    const char *pod = holdup->pod ? holdup->pod : "";
    const char *node = holdup->node ? holdup->node : "";
    /* Where pods are not known by name, two attempts could make the same series. */
    SCOPED_FREE char *key =
        text_format("%s %s %s %s %s", attempt->cluster, reason, attempt->namespace, pod, node);
    if (!metrics->seen)
        metrics->seen = json_object();
    if (tree_get(metrics->seen, key))
        return;
    tree_set(metrics->seen, json_true(), key);
    ++*count;
    int64_t now = clock_steady();
    exposition_sample(&metrics->samples, FAMILY,
                      EXPOSITION_LABELS("cluster", attempt->cluster, "reason", reason, "namespace",
                                        attempt->namespace, "pod", pod, "node", node),
                      now > holdup->since ? (double)(now - holdup->since) / CLOCK_SECOND : 0);
}

bool holdup_metrics_step(struct holdup_metrics *metrics, struct jobs *jobs, struct buffer *out)
{
    double deadline = metrics_clock() + TASK_STEP_SECONDS;
    const struct attempt *attempt = NULL;
    while ((attempt = attempt_index_next_troubled(jobs_attempts(jobs), metrics->after))) {
        const struct holdup holdup = holdup_of(jobs, &attempt->row);
        add_sample(metrics, &attempt->row, &holdup);
        text_store(metrics->after, sizeof metrics->after, attempt->row.id);
        if (metrics_clock() >= deadline)
            return true;
    }
    exposition_family(out, FAMILY, "gauge",
                      "How long a pod has held up a stop, on a lost node or past its grace.");
    buffer_append_text(out, buffer_text(&metrics->samples));
    return false;
}
