/* The list of charges that are held up. It shows the jobs that the caller could list, and those
 * that they could have listed before they were deleted. */
#include <string.h>

#include "common/base/text.h"
#include "common/kube/names.h"
#include "manager/api/handlers.h"
#include "manager/api/listable_kinds.h"
#include "manager/api/task.h"
#include "manager/auth/tokens.h"
#include "manager/metrics/metrics.h"
#include "manager/views/holdup_view.h"

struct page {
    json_t *kinds;
    json_t *namespaces; /* NULL for all */
    char after[ATTEMPT_ID_SIZE];
    int64_t limit;
    json_t *items;
};

static void destroy_page(void *state)
{
    struct page *page = state;
    json_decref(page->kinds);
    json_decref(page->namespaces);
    json_decref(page->items);
    free(page);
}

static bool passes_filter(const struct call *call, const char *parameter, const char *value)
{
    const char *wanted = http_query(call->request, parameter);
    return text_is_empty(wanted) || text_equal(wanted, value);
}

static bool is_wanted(const struct page *page, const struct call *call,
                      const struct attempt_row *attempt)
{
    if ((page->namespaces && !tree_contains_string(page->namespaces, attempt->namespace)) ||
        !passes_filter(call, "name", attempt->name) ||
        !passes_filter(call, "cluster", attempt->cluster) ||
        !passes_filter(call, "queue", attempt->placement.cluster_queue))
        return false;
    /* Ferry's own roles cover every kind of job, even one whose JobKind has gone. */
    const struct resource *resource = resource_by_kind(attempt->api_version, attempt->kind);
    return resource ? tree_contains_string(page->kinds, resource->key)
                    : !text_equal(call->caller.role, ROLE_CLUSTER_USER);
}

static enum task_progress fill_page(void *state, const struct call *call, struct task_step *step,
                                    struct error *error)
{
    struct page *page = state;
    struct jobs *jobs = call->api->core->jobs;
    double deadline = metrics_clock() + TASK_STEP_SECONDS;
    const struct attempt *attempt = NULL;
    while ((attempt = attempt_index_next_troubled(jobs_attempts(jobs), page->after)) &&
           (int64_t)json_array_size(page->items) < page->limit) {
        json_t *item = NULL;
        if (is_wanted(page, call, &attempt->row) &&
            holdup_view_make_item(jobs, &attempt->row, &item, error) < 0)
            return TASK_FAILED;
        if (item)
            json_array_append_new(page->items, item);
        text_store(page->after, sizeof page->after, attempt->row.id);
        if (metrics_clock() >= deadline)
            return TASK_MORE;
    }
    json_auto_t *reply = json_pack("{s{} sO}", "metadata", "items", page->items);
    if (attempt)
        tree_set_string(reply, page->after, "metadata", "continue");
    tree_append(&step->output, reply);
    buffer_append_text(&step->output, "\n");
    return TASK_DONE;
}

static int start_page(const struct call *call, json_t *kinds, struct error *error)
{
    static const struct task_kind kind = {.step = fill_page, .destroy = destroy_page};
    const char *after = http_query(call->request, "continue");
    int64_t limit = 0;
    if (call_query_page_size(call, &limit, error) < 0 ||
        (call->namespace && name_check(NAME_DNS_LABEL, call->namespace, "namespace", error) < 0))
        return -1;
    if (after && strlen(after) >= ATTEMPT_ID_SIZE)
        return error_set(error, ERROR_BAD_REQUEST, "continue: is not from an earlier page");
    struct page *page = memory_allocate(sizeof *page);
    *page = (struct page){json_incref(kinds), call_visible_namespaces(call), .limit = limit,
                          .items = json_array()};
    text_store(page->after, sizeof page->after, after ? after : "");
    return task_start(call, &kind, page, error);
}

int holdups_list(const struct call *call, struct error *error)
{
    return listable_kinds_serve(call, start_page, error);
}
