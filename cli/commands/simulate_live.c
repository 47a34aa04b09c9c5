/* What `ferry simulate` reads from a manager: its objects, its nodes and its history. */
#include "cli/command.h"
#include "cli/commands/simulate.h"
#include "cli/commands/usage.h"
#include "cli/kinds.h"
#include "cli/node_search.h"
#include "cli/terminal.h"
#include "common/base/text.h"
#include "manager/resources/resource.h"

static bool bears_on_scheduling(const struct resource *resource)
{
    return !resource->adapter && (text_equal(resource->key, "namespaces") ||
                                  text_equal(resource->group, "scheduling.k8s.io") ||
                                  text_equal(resource->group, "kueue.x-k8s.io") ||
                                  text_equal(resource->group, "ferry.dev"));
}

static int add_object(struct setup *setup, json_t *object, struct error *error)
{
    const char *kind = tree_string(object, "kind");
    const char *name = tree_string(object, "metadata", "name");
    /* A manager gives queues a share only when it was started with --fair-sharing. */
    if (text_equal(kind, "ClusterQueue") &&
        tree_get(object, "status", "fairSharing", "weightedShare"))
        setup->fair_sharing = true;
    if (setup_add_object(setup, object, NULL, error) < 0)
        return error_wrap(error, "the manager's %s \"%s\"", kind, name);
    /* It may have no node yet, and get them all from an autoscaler. */
    if (text_equal(kind, "WorkerCluster") && tree_get(object, "status", "backend"))
        return setup_add_nodes(setup, name, &(struct node_report){0}, 0, error);
    return 0;
}

static int fetch_objects(struct setup *setup, struct client *client, struct error *error)
{
    for (size_t index = 0; index < resource_count(); index++) {
        const struct resource *resource = resource_at(index);
        if (!bears_on_scheduling(resource) || !kinds_find(client, resource->key))
            continue;
        json_auto_t *objects = kinds_list(client, resource->key, error);
        if (!objects)
            return -1;
        TREE_EACH_ITEM (object, objects)
            if (add_object(setup, object, error) < 0)
                return -1;
    }
    return 0;
}

static int fetch_nodes(struct setup *setup, struct client *client, struct error *error)
{
    json_auto_t *nodes =
        node_search_run(client, &(struct node_search){.with_reports = true}, error);
    if (!nodes)
        return -1;
    size_t left_out = 0;
    TREE_EACH_ITEM (node, nodes) {
        if (!tree_get(node, "allocatable"))
            continue;
        if (!tree_get(node, "report"))
            return error_set(error, ERROR_INVALID,
                             "the manager is too old to describe its nodes; upgrade it");
        SCOPED(node_report_release)
        struct node_report report = node_report_decode(tree_get(node, "report"));
        if (!report.ready || text_equal(tree_string(node, "standing"), "Excluded"))
            left_out++;
        else if (setup_add_node(setup, tree_string(node, "cluster"), &report, error) < 0)
            return -1;
    }
    if (left_out > 0)
        terminal_warning("nodes that are now down, cordoned or excluded are left out: %zu",
                         left_out);
    return 0;
}

int simulate_fetch_setup(struct setup *setup, struct client *client, struct error *error)
{
    return fetch_objects(setup, client, error) < 0 ? -1 : fetch_nodes(setup, client, error);
}

static void take_page(void *context, json_t *page)
{
    struct history *history = context;
    if (!history->start_date)
        usage_warn_if_incomplete(page);
    history_add_page(history, page);
}

static void warn_of_gaps(const struct history *history)
{
    int64_t waiting = 0;
    TREE_EACH_MEMBER (key, object, history->setup->objects)
        if (text_equal(tree_string(object, "kind"), "ClusterQueue"))
            waiting += tree_integer(object, 0, "status", "pendingWorkloads");
    if (waiting > 0)
        terminal_warning("jobs that have yet to start are left out; waiting now: %lld",
                         (long long)waiting);
    if (history->unfinished > 0)
        terminal_warning("jobs that have not ended count with their time so far: %zu",
                         history->unfinished);
    if (history->guessed > 0)
        terminal_warning(
            "jobs whose requests the manager did not keep are sized by what they used, "
            "and have no priority: %zu",
            history->guessed);
}

int simulate_fetch_history(struct trace *trace, struct setup *setup, struct client *client,
                           const struct arguments *arguments, struct error *error)
{
    SCOPED(buffer_release) struct buffer path = {0};
    kube_path(&path, FERRY_API_VERSION, "usage", NULL, NULL);
    kube_path_query(&path, "by", "job");
    kube_path_query(&path, "requests", "true");
    kube_path_query(&path, "limit", "500");
    kube_path_query(&path, "since", arguments_text(arguments, "history"));
    kube_path_query(&path, "until", arguments_text(arguments, "until"));
    struct history history = {trace, .setup = setup};
    if (client_list_pages(client, path.bytes, NULL, take_page, &history, error) < 0) {
        if (error->kind != ERROR_BAD_REQUEST)
            return -1;
        error_wrap(error, "--history");
        return COMMAND_MISUSED;
    }
    if (history.is_too_long)
        return error_set(error, ERROR_TOO_LARGE,
                         "that history has more than %d jobs; take a shorter one", TRACE_JOB_LIMIT);
    if (trace->job_count == 0)
        return error_set(error, ERROR_NOT_FOUND, "no job ran in the history since %s",
                         clock_format(history.start_date).text);
    history_finish(&history);
    warn_of_gaps(&history);
    setup->start_date = history.start_date;
    return 0;
}
