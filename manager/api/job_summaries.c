/* The search over jobs of every kind. Any user may ask, and is shown the kinds that they could list
 * one by one, so this route grants nothing of its own. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "common/base/text.h"
#include "common/model/job_state.h"
#include "manager/api/handlers.h"
#include "manager/api/listable_kinds.h"
#include "manager/api/task.h"
#include "manager/jobs/expectations.h"
#include "manager/store/job_search.h"
#include "manager/views/summary.h"

struct page {
    struct job_search search;
    json_t *resources; /* these four are lent to the search */
    json_t *namespaces;
    json_t *states;
    char *name_part;
    struct jobs *jobs;
    int64_t limit;
    json_t *items;
    bool has_estimates;
};

static void destroy_page(void *state)
{
    struct page *page = state;
    json_decref(page->resources);
    json_decref(page->namespaces);
    json_decref(page->states);
    json_decref(page->items);
    free(page->name_part);
    free(page);
}

static bool is_full(const struct page *page)
{
    return (int64_t)json_array_size(page->items) == page->limit;
}

static int add_job(void *context, const json_t *job, struct error *error)
{
    struct page *page = context;
    json_t *summary = summary_of_job(page->jobs, page->search.before, job, error);
    if (!summary)
        return -1;
    json_array_append_new(page->items, summary);
    return is_full(page);
}

static enum task_progress fill_page(void *state, const struct call *call, struct task_step *step,
                                    struct error *error)
{
    struct page *page = state;
    page->has_estimates = page->has_estimates || expectations_prepare(page->jobs);
    if (!page->has_estimates)
        return TASK_MORE;
    if (job_search_step(call->api->store, &page->search, add_job, page, error) < 0)
        return TASK_FAILED;
    if (!page->search.exhausted && !is_full(page))
        return TASK_MORE;
    json_auto_t *reply = json_pack("{s{} sO}", "metadata", "items", page->items);
    if (!page->search.exhausted)
        tree_set(reply, json_sprintf("%" PRId64, page->search.before), "metadata", "continue");
    tree_append(&step->output, reply);
    buffer_append_text(&step->output, "\n");
    return TASK_DONE;
}

/* NULL if it is absent or empty. */
static const char *read_text(const struct call *call, const char *name)
{
    const char *text = http_query(call->request, name);
    return text_is_empty(text) ? NULL : text;
}

static int read_states(struct page *page, const struct call *call, struct error *error)
{
    SCOPED_FREE char *list = text_copy(read_text(call, "state"));
    page->states = list ? json_array() : NULL;
    char *rest = list;
    for (const char *name; (name = strsep(&rest, ","));) {
        enum job_state state;
        if (!job_state_parse(name, &state))
            return error_set(error, ERROR_BAD_REQUEST,
                             "state: \"%.64s\" is not one of Pending, Held, Placed, Running, "
                             "Stopping, Succeeded and Failed",
                             name);
        if (!tree_contains_string(page->states, name))
            json_array_append_new(page->states, json_string(name));
    }
    return 0;
}

static int read_query(struct page *page, const struct call *call, struct error *error)
{
    page->name_part = text_copy(read_text(call, "search"));
    for (char *letter = page->name_part; letter && *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter); /* as every name is */
    if (read_states(page, call, error) < 0)
        return -1;
    page->search = (struct job_search){.resources = page->resources,
                                       .namespaces = page->namespaces,
                                       .states = page->states,
                                       .name_part = page->name_part,
                                       .queue = read_text(call, "queue"),
                                       .cluster = read_text(call, "cluster"),
                                       .before = INT64_MAX};
    if (call_query_count(call, "continue", &page->search.before, error) < 0)
        return -1;
    return call_query_page_size(call, &page->limit, error);
}

static int start_search(const struct call *call, json_t *resources, struct error *error)
{
    static const struct task_kind kind = {.step = fill_page, .destroy = destroy_page};
    struct page *page = memory_allocate(sizeof *page);
    *page = (struct page){.resources = json_incref(resources),
                          .namespaces = call_visible_namespaces(call),
                          .jobs = call->api->core->jobs,
                          .items = json_array()};
    if (read_query(page, call, error) == 0)
        return task_start(call, &kind, page, error);
    destroy_page(page);
    return -1;
}

int job_summaries_list(const struct call *call, struct error *error)
{
    return listable_kinds_serve(call, start_search, error);
}
