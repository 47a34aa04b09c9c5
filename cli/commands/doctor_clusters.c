#include <inttypes.h>
#include <string.h>

#include "cli/cluster.h"
#include "cli/commands/doctor.h"
#include "common/base/text.h"

#define FIND(findings, level, ...) checkup_add(findings, CHECKUP_CLUSTERS, level, __VA_ARGS__)
#define NEW_CREDENTIAL "Give its agent a new credential from `ferry cluster add %s`."

/* When the last of a cluster's tokens expires; 0 if it has none. */
static int64_t find_expiry(const json_t *tokens, const char *cluster)
{
    int64_t latest = 0;
    TREE_EACH_ITEM (token, tokens) {
        int64_t expiry = 0;
        if (!clock_parse(tree_string(token, "expiresAt"), &expiry))
            expiry = CLOCK_NEVER;
        if (text_equal(tree_string(token, "role"), "agent") &&
            text_equal(tree_string(token, "name"), cluster) && expiry > latest)
            latest = expiry;
    }
    return latest;
}

static void report_not_ready(const char *name, const json_t *status, int64_t expiry,
                             json_t *findings)
{
    const json_t *ready = tree_find(tree_get(status, "conditions"), "type", "Ready");
    const char *heard = tree_string(status, "lastHeard");
    if (text_equal(tree_string(ready, "reason"), "ClusterUnreachable"))
        checkup_fix(
            FIND(findings, CHECKUP_FAULT, "%s: its agent is connected, but says: %s", name,
                 tree_string(ready, "message")),
            "Check that cluster's API server, and the agent's credential and rights there.");
    else if (expiry <= clock_now())
        checkup_fix(
            FIND(findings, CHECKUP_FAULT, "%s has no valid token, so no agent can connect", name),
            NEW_CREDENTIAL, name);
    else
        checkup_fix(FIND(findings, CHECKUP_FAULT, "%s: its agent %s%s", name,
                         *heard ? "has been silent since " : "is not connected", heard),
                    "Start `ferry agent` there; if it runs, its log says why it cannot connect. If "
                    "the cluster is gone for good, run `ferry cluster forget %s`.",
                    name);
}

static void report_ready(const char *name, const json_t *status, json_t *findings)
{
    SCOPED(buffer_release) struct buffer kinds = {0};
    TREE_EACH_ITEM (item, tree_get(status, "kinds")) {
        const char *slash = strrchr(tree_as_string(item), '/');
        buffer_format(&kinds, "%s%s", kinds.length ? ", " : "", slash ? slash + 1 : "");
    }
    /* Only on Kubernetes do the kinds depend on what has been installed. */
    bool shows_kinds = text_equal(tree_string(status, "backend"), "kubernetes");
    FIND(findings, CHECKUP_OK, "%s: %s agent %s, %" PRId64 " of %" PRId64 " nodes ready%s%s", name,
         tree_string(status, "backend"), tree_string(status, "agentVersion"),
         tree_integer(status, 0, "readyNodes"), tree_integer(status, 0, "nodes"),
         shows_kinds ? "; runs " : "", shows_kinds ? buffer_text(&kinds) : "");
}

static void check_cluster(const json_t *cluster, const json_t *tokens, json_t *findings)
{
    const char *name = tree_string(cluster, "metadata", "name");
    const json_t *status = tree_get(cluster, "status");
    int64_t expiry = find_expiry(tokens, name);
    if (!cluster_is_ready(cluster)) {
        report_not_ready(name, status, expiry, findings);
        return;
    }
    if (tree_integer(status, 0, "readyNodes") > 0 || tree_get(cluster, "spec", "autoscaling"))
        report_ready(name, status, findings);
    else
        checkup_fix(
            FIND(findings, CHECKUP_FAULT, "%s has no ready node", name),
            "See `kubectl get nodes` there. If it scales from zero, declare its node groups "
            "in the WorkerCluster's spec.autoscaling.");
    if (tree_is_true(cluster, "spec", "unschedulable") || tree_is_true(cluster, "spec", "drain"))
        checkup_fix(FIND(findings, CHECKUP_WARNING, "%s is cordoned, and takes no jobs", name),
                    "Run `ferry cluster uncordon %s` when it should.", name);
    if (expiry < clock_now() + CHECKUP_NOTICE)
        checkup_fix(FIND(findings, CHECKUP_WARNING, "%s: its token expires at %s", name,
                         clock_format(expiry).text),
                    NEW_CREDENTIAL, name);
    if (tree_integer(status, 0, "orphanCount") > 0)
        checkup_fix(FIND(findings, CHECKUP_WARNING,
                         "%s holds copies of jobs (%" PRId64 ") that the manager has no record of",
                         name, tree_integer(status, 0, "orphanCount")),
                    "List them with `ferry cluster orphans %s`, which can also remove them.", name);
}

void doctor_check_clusters(const json_t *clusters, const json_t *tokens, json_t *findings)
{
    if (json_array_size(clusters) == 0)
        checkup_fix(FIND(findings, CHECKUP_FAULT, "there is no worker cluster"),
                    "Run `ferry cluster add NAME`, and start `ferry agent` with what it prints.");
    TREE_EACH_ITEM (cluster, clusters)
        check_cluster(cluster, tokens, findings);
}
