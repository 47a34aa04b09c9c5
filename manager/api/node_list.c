/* The workers' nodes with their standings, a page at a time. A cluster's nodes come in two runs:
 * those that have a row, by name, and then the rest in the scheduler's order. */
#include <stdlib.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "manager/api/cluster_user.h"
#include "manager/api/handlers.h"
#include "manager/nodes/nodes.h"
#include "manager/nodes/suspicion.h"
#include "manager/scheduler/promised_room.h"
#include "manager/scheduler/reported_nodes.h"

/* A page ends when its work is done, so it may be short or even empty before the end. */
enum {
    PAGE_WORK = 2000,
    PASSING_WORK = 1,
    ITEM_WORK = 8,
    EVIDENCE_WORK = 4,
    LABELS_PER_WORK = 4
};

struct page {
    const struct core *core;
    const char *only_cluster; /* or NULL */
    const char *search;
    bool only_troubled;
    bool shows_jobs;
    bool shows_reports;
    int64_t limit;
    int64_t work;
    json_t *items;

    /* Where it has got to, which a token gives as "CLUSTER/CURSOR/AFTER". */
    char *cluster;
    char *after;    /* the last row */
    int64_t cursor; /* the scheduler's, or -1 while it goes through the rows */
};

static void page_release(struct page *page)
{
    json_decref(page->items);
    free(page->cluster);
    free(page->after);
}

static json_t *describe_time(int64_t instant)
{
    return json_string(clock_format(clock_date_of(instant)).text);
}

static json_t *describe_evidence(const struct evidence *evidence, bool shows_jobs)
{
    json_t *item = json_pack("{sssosI}", "type", evidence_kind_name(evidence->kind), "at",
                             describe_time(evidence->at), "points", (json_int_t)evidence->points);
    if (!shows_jobs)
        return item;
    tree_set_string(item, evidence->job_kind, "kind");
    tree_set_string(item, evidence->namespace, "namespace");
    tree_set_string(item, evidence->name, "name");
    tree_set_string(item, evidence->summary, "summary");
    return item;
}

static void describe_row(json_t *item, const struct standing_row *row, bool shows_jobs)
{
    int64_t points = suspicion_points(&row->evidence);
    tree_set(item, json_integer(points), "points");
    for (size_t index = 0; index < row->evidence.count; index++)
        json_array_append_new(tree_get(item, "evidence"),
                              describe_evidence(&row->evidence.items[index], shows_jobs));
    if (row->excluded_at != CLOCK_NEVER) {
        tree_set(item, describe_time(row->excluded_at), "since");
        tree_set_string(item, row->excluded_by, "excludedBy");
        tree_set_string(item, *row->excluded_for ? row->excluded_for : NULL, "reason");
    } else if (row->suspect_since != CLOCK_NEVER) {
        tree_set(item, describe_time(row->suspect_since), "since");
        if (points >= SUSPICION_THRESHOLD)
            tree_set(item, describe_time(suspicion_lapses_at(&row->evidence)), "until");
    } else if (points >= SUSPICION_THRESHOLD && tree_get(item, "allocatable")) {
        tree_set(item, json_true(), "spared");
    }
}

static const char *state_of(const struct cluster *cluster, const struct scheduler_node *node)
{
    if (!cluster->facts.online)
        return "Unknown";
    if (!node->name)
        return "Absent";
    return node->usable ? "Ready" : "Unavailable";
}

static void add_report(struct page *page, json_t *item, const char *cluster, const char *name)
{
    SCOPED(node_report_release)
    struct node_report report =
        scheduler_recall_node(jobs_scheduler(page->core->jobs), cluster, name);
    tree_set(item, node_report_encode(&report), "report");
    page->work += ITEM_WORK + (int64_t)json_object_size(report.labels) / LABELS_PER_WORK;
}

static void add_room(const struct page *page, json_t *item, const char *cluster,
                     const struct scheduler_node *node)
{
    SCOPED(requests_release)
    struct requests promised =
        scheduler_promised_room(jobs_scheduler(page->core->jobs), cluster, node->name);
    SCOPED(requests_release) struct requests idle = requests_copy(&node->free);
    for (size_t index = 0; index < idle.count; index++)
        idle.items[index].amount += requests_amount(&promised, idle.items[index].resource);
    tree_set(item, requests_encode(&node->allocatable), "allocatable");
    tree_set(item, requests_encode(&idle), "free");
    tree_set(item, requests_encode(&promised), "promised");
}

/* Either the row is NULL or the node is {0}, or neither. */
static void consider(struct page *page, const struct cluster *cluster, const char *name,
                     const struct standing_row *row, const struct scheduler_node *node)
{
    static const char *const standings[] = {[SCHEDULER_NODE_TRUSTED] = "Trusted",
                                            [SCHEDULER_NODE_SUSPECT] = "Suspect",
                                            [SCHEDULER_NODE_EXCLUDED] = "Excluded"};
    page->work += PASSING_WORK;
    bool is_troubled = row || (cluster->facts.online && !node->usable);
    if ((page->only_troubled && !is_troubled) || (page->search && !strstr(name, page->search)))
        return;
    json_t *item = json_pack("{sssosssssis[]}", "cluster", cluster->facts.name, "name",
                             tree_new_string(name), "state", state_of(cluster, node), "standing",
                             standings[nodes_standing_of(row)], "points", 0, "evidence");
    if (node->name)
        add_room(page, item, cluster->facts.name, node);
    if (node->name && page->shows_reports)
        add_report(page, item, cluster->facts.name, name);
    if (row)
        describe_row(item, row, page->shows_jobs);
    json_array_append_new(page->items, item);
    page->work += ITEM_WORK + (row ? EVIDENCE_WORK * (int64_t)row->evidence.count : 0);
}

static bool is_full(const struct page *page)
{
    return page->work >= PAGE_WORK ||
           (page->limit > 0 && (int64_t)json_array_size(page->items) >= page->limit);
}

/* Returns false once the cluster has no more nodes. */
static bool take_node(struct page *page, const struct cluster *cluster)
{
    struct scheduler *scheduler = jobs_scheduler(page->core->jobs);
    SCOPED(scheduler_node_release) struct scheduler_node node = {0};
    const struct standing_row *row =
        page->cursor < 0 ? nodes_next(page->core->nodes, page->cluster, page->after) : NULL;
    if (row) {
        text_replace(&page->after, row->node);
        scheduler_find_node(scheduler, page->cluster, row->node, &node);
        consider(page, cluster, row->node, row, &node);
        return true;
    }
    size_t cursor = page->cursor < 0 ? 0 : (size_t)page->cursor;
    if (!scheduler_next_node(scheduler, page->cluster, &cursor, &node))
        return false;
    page->cursor = (int64_t)cursor;
    if (nodes_find(page->core->nodes, page->cluster, node.name))
        page->work += PASSING_WORK;
    else
        consider(page, cluster, node.name, NULL, &node);
    return true;
}

/* Returns whether there is more. Clusters keep their order for as long as the manager runs. */
static bool fill(struct page *page)
{
    bool has_begun = !page->cluster;
    MAP_EACH (struct cluster, cluster, clusters_all(page->core->clusters)) {
        const char *name = cluster->facts.name;
        if (has_begun) {
            text_replace(&page->cluster, name);
            text_replace(&page->after, "");
            page->cursor = -1;
        }
        has_begun |= text_equal(name, page->cluster);
        if (!has_begun || !cluster->declared ||
            (page->only_cluster && !text_equal(name, page->only_cluster)))
            continue;
        do
            if (is_full(page))
                return true;
        while (take_node(page, cluster));
    }
    return false;
}

static int read_token(struct page *page, const char *token, struct error *error)
{
    if (text_is_empty(token))
        return 0;
    char *rest = page->cluster = text_copy(token);
    strsep(&rest, "/");
    const char *cursor = strsep(&rest, "/");
    if (!rest || !text_to_integer(cursor, &page->cursor) ||
        !clusters_find(page->core->clusters, page->cluster))
        return error_set(error, ERROR_BAD_REQUEST, "continue: that is no token of this list");
    page->after = text_copy(rest);
    return 0;
}

static int read_query(struct page *page, const struct call *call, struct error *error)
{
    const char *cluster = http_query(call->request, "cluster");
    page->only_cluster = text_is_empty(cluster) ? NULL : cluster;
    page->search = http_query(call->request, "search");
    page->only_troubled = http_query_flag(call->request, "troubled");
    page->shows_reports = http_query_flag(call->request, "reports");
    const struct cluster *found = clusters_find(page->core->clusters, page->only_cluster);
    if (page->only_cluster && (!found || !found->declared))
        return objects_not_found(resource_by_key(WORKER_CLUSTER_KEY), cluster, error);
    if (call_query_count(call, "limit", &page->limit, error) < 0)
        return -1;
    return read_token(page, http_query(call->request, "continue"), error);
}

static int serve(const struct call *call, bool shows_jobs, struct error *error)
{
    SCOPED(page_release)
    struct page page = {call->api->core, .shows_jobs = shows_jobs, .items = json_array()};
    if (read_query(&page, call, error) < 0)
        return -1;
    json_auto_t *reply = json_pack("{s{}sO}", "metadata", "items", page.items);
    if (fill(&page)) {
        SCOPED_FREE char *token = text_format("%s/%lld/%s", page.cluster, (long long)page.cursor,
                                              page.cursor < 0 ? page.after : "");
        tree_set_string(reply, token, "metadata", "continue");
    }
    call_reply(call, 200, reply);
    return 0;
}

static void on_cluster_answer(const struct call *call, json_t *note, const struct error *refusal)
{
    (void)note;
    struct error error;
    if (refusal && refusal->kind != ERROR_FORBIDDEN)
        call_reply_error(call, refusal);
    else if (serve(call, !refusal, &error) < 0)
        call_reply_error(call, &error);
}

/* Those of Ferry's roles that come this far may read every job. An attached cluster's user may not,
 * and evidence tells about as much of a job as its pods do. */
int node_list_serve(const struct call *call, struct error *error)
{
    if (!call->cluster_user)
        return serve(call, true, error);
    const struct access pods = {.verb = "list", .group = "", .resource = "pods"};
    cluster_user_check(call, &pods, NULL, on_cluster_answer);
    return 0;
}
