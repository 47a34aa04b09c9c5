/* GPU-hours, CPU-hours and goodput, for `ferry usage`. */
#include "common/base/clock.h"
#include "common/base/date.h"
#include "common/base/text.h"
#include "common/kube/names.h"
#include "manager/api/handlers.h"
#include "manager/api/task.h"
#include "manager/store/usage_table.h"
#include "manager/views/job_usage.h"
#include "manager/views/usage_query.h"

#define DEFAULT_RANGE (30 * CLOCK_DAY)

/* Takes over the reply. */
static enum task_progress finish(struct task_step *step, json_t *reply)
{
    tree_append(&step->output, reply);
    buffer_append_text(&step->output, "\n");
    json_decref(reply);
    return TASK_DONE;
}

static enum task_progress step_statement(void *state, const struct call *call,
                                         struct task_step *step, struct error *error)
{
    (void)call;
    int more = usage_query_step(state, error);
    if (more != 0)
        return more < 0 ? TASK_FAILED : TASK_MORE;
    return finish(step, usage_query_describe(state));
}

static void destroy_statement(void *state)
{
    usage_query_destroy(state);
}

static enum task_progress step_page(void *state, const struct call *call, struct task_step *step,
                                    struct error *error)
{
    (void)call;
    int more = job_usage_page_step(state, error);
    if (more != 0)
        return more < 0 ? TASK_FAILED : TASK_MORE;
    return finish(step, job_usage_page_describe(state));
}

static void destroy_page(void *state)
{
    job_usage_page_destroy(state);
}

static int serve_jobs(const struct call *call, const struct statement_query *query,
                      struct error *error)
{
    static const struct task_kind kind = {.step = step_page, .destroy = destroy_page};
    int64_t before = INT64_MAX;
    int64_t limit = 0;
    if (call_query_count(call, "continue", &before, error) < 0 ||
        call_query_page_size(call, &limit, error) < 0)
        return -1;
    struct job_usage_page *page =
        job_usage_page_create(call->api->core->jobs, query, before, limit, error);
    if (page && http_query_flag(call->request, "requests"))
        job_usage_page_show_requests(page);
    return page ? task_start(call, &kind, page, error) : -1;
}

/* Leaves `instant` alone if the parameter is absent. */
static int read_time(const struct call *call, const char *name, int64_t now, int64_t *instant,
                     struct error *error)
{
    const char *text = http_query(call->request, name);
    if (text_is_empty(text))
        return 0;
    int64_t ago = 0;
    if (clock_parse_duration(text, &ago)) {
        *instant = ago < now ? (now - ago) / USAGE_PERIOD * USAGE_PERIOD : 0;
        return 0;
    }
    if (date_parse(text, instant))
        return 0;
    return error_set(error, ERROR_BAD_REQUEST,
                     "%s: \"%.64s\" is not a date (2026-03-01), a time "
                     "(2026-03-01T00:00:00+01:00) or a duration (7d)",
                     name, text);
}

int usage_serve(const struct call *call, struct error *error)
{
    static const struct task_kind kind = {.step = step_statement, .destroy = destroy_statement};
    if (call->namespace && name_check(NAME_DNS_LABEL, call->namespace, "namespace", error) < 0)
        return -1;
    const char *by = http_query(call->request, "by");
    json_auto_t *namespaces = call_visible_namespaces(call);
    struct statement_query query = {.by = text_is_empty(by) ? "namespace" : by,
                                    .until = CLOCK_NEVER,
                                    .namespaces = namespaces,
                                    .frozen_at = api_replica_facts(call->api).frozen_at};
    int64_t now = clock_date_of(statement_present(&query));
    if (read_time(call, "until", now, &query.until, error) < 0)
        return -1;
    int64_t end = query.until < now ? query.until : now;
    query.since = end > DEFAULT_RANGE ? (end - DEFAULT_RANGE) / USAGE_PERIOD * USAGE_PERIOD : 0;
    if (read_time(call, "since", now, &query.since, error) < 0)
        return -1;
    if (text_equal(query.by, STATEMENT_BY_JOB))
        return serve_jobs(call, &query, error);
    struct usage_query *statement = usage_query_create(call->api->core->jobs, &query, error);
    return statement ? task_start(call, &kind, statement, error) : -1;
}
