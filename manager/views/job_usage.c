#include "manager/views/job_usage.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "manager/usage/goodput.h"
#include "manager/usage/units.h"

enum {
    STEP_ROWS = 1000,
    PAGE_SHAPE_BYTES = 64 * 1024,
    ROWS_PER_ITEM = 10 /* an item takes about as long as passing over so many rows */
};

struct job_usage_page {
    struct jobs *jobs;
    struct statement_query query;
    int64_t before;
    int64_t limit;
    int64_t complete_since;
    bool is_last;
    int work; /* in this step */
    json_t *items;
    json_t *shapes; /* by digest; NULL unless it shows requests */
    size_t shape_bytes;
    struct error *error; /* of this step */
    bool has_failed;
};

struct job_usage_page *job_usage_page_create(struct jobs *jobs, const struct statement_query *query,
                                             int64_t before, int64_t limit, struct error *error)
{
    if (statement_check_range(query, error) < 0)
        return NULL;
    struct job_usage_page *page = memory_allocate(sizeof *page);
    *page = (struct job_usage_page){jobs, *query, before, limit, .items = json_array()};
    json_incref(query->namespaces);
    return page;
}

void job_usage_page_show_requests(struct job_usage_page *page)
{
    page->shapes = json_object();
}

void job_usage_page_destroy(struct job_usage_page *page)
{
    json_decref(page->shapes);
    json_decref(page->query.namespaces);
    json_decref(page->items);
    free(page);
}

static bool has_ended(const struct job_usage_row *row)
{
    return *row->outcome && !*row->attempt;
}

static bool is_wanted(const struct statement_query *query, const struct job_usage_row *row)
{
    return (!query->namespaces || tree_contains_string(query->namespaces, row->namespace)) &&
           clock_date_of(row->submitted_at) < query->until &&
           (has_ended(row) ? clock_date_of(row->changed_at) : clock_now()) >= query->since;
}

static const char *state_of(struct jobs *jobs, const struct job_usage_row *row)
{
    enum job_state state = JOB_PENDING;
    return jobs_find_state(jobs, row->job_id, &state) ? job_state_name(state) : row->outcome;
}

static json_t *describe_job(struct jobs *jobs, const struct job_usage_row *row, int64_t present)
{
    /* Data from a disk snapshot can be later than the last instant that it noted. */
    int64_t now = present > row->changed_at ? present : row->changed_at;
    struct job_usage_sums sums = row->sums;
    const struct attempt *attempt = attempt_index_find_owed(jobs_attempts(jobs), row->attempt);
    if (attempt) {
        const struct metering_span span = metering_last_span(&attempt->row, now);
        const struct metering_total total = metering_sum(&span);
        sums.gpu += total.gpu;
        sums.cpu += total.cpu;
        goodput_add_attempt(&sums.time, &attempt->row, now);
    }
    json_t *item = json_pack("{ss ss ss ss ss sI ss so so}", "namespace", row->namespace, "job",
                             row->name, "kind", row->kind, "queue", row->queue, "state",
                             state_of(jobs, row), "attempts", (json_int_t)row->attempts,
                             "submittedAt", clock_format(clock_date_of(row->submitted_at)).text,
                             "gpuHours", units_number(sums.gpu / CLOCK_HOUR), "cpuHours",
                             units_number(sums.cpu / CLOCK_HOUR));
    if (has_ended(row))
        tree_set_string(item, clock_format(clock_date_of(row->changed_at)).text, "endedAt");
    goodput_describe(item, &sums.time,
                     (has_ended(row) ? row->changed_at : now) - row->submitted_at);
    return item;
}

static bool is_full(const struct job_usage_page *page)
{
    return (int64_t)json_array_size(page->items) >= page->limit ||
           page->shape_bytes >= PAGE_SHAPE_BYTES;
}

static json_t *describe_seconds(int64_t time)
{
    return time > 0 ? units_number((double)time / CLOCK_SECOND) : NULL;
}

/* The names of the Secrets and other objects that a job needs are no part of its usage. */
static int add_requests(struct job_usage_page *page, json_t *item, const struct job_usage_row *row)
{
    tree_set(item, describe_seconds(row->times.declared), "expectedSeconds");
    tree_set(item, describe_seconds(row->times.limit), "limitSeconds");
    if (*row->shape && !tree_get(page->shapes, row->shape)) {
        SCOPED(buffer_release) struct buffer text = {0};
        if (job_usage_table_read_shape(jobs_store(page->jobs), row->shape, &text, page->error) < 0)
            return -1;
        json_t *shape = tree_parse_stored(buffer_text(&text), text.length);
        json_object_del(shape, "needs");
        tree_set(page->shapes, shape, row->shape);
        page->shape_bytes += text.length;
    }
    if (tree_get(page->shapes, row->shape))
        tree_set_string(item, row->shape, "shape");
    return 0;
}

static bool add_job(void *context, const struct job_usage_row *row)
{
    struct job_usage_page *page = context;
    page->work++;
    if (is_wanted(&page->query, row)) {
        json_t *item = describe_job(page->jobs, row, statement_present(&page->query));
        json_array_append_new(page->items, item);
        page->has_failed = page->shapes && add_requests(page, item, row) < 0;
        page->work += ROWS_PER_ITEM;
    }
    return page->work < STEP_ROWS && !is_full(page) && !page->has_failed;
}

int job_usage_page_step(struct job_usage_page *page, struct error *error)
{
    struct store *store = jobs_store(page->jobs);
    page->work = 0;
    page->error = error;
    int more = job_usage_table_scan(store, &page->before, add_job, page, error);
    if (page->has_failed)
        return -1;
    if (more < 0 || (more && !is_full(page)))
        return more;
    page->is_last = !more;
    return usage_table_complete_since(store, &page->complete_since, error);
}

json_t *job_usage_page_describe(const struct job_usage_page *page)
{
    json_t *reply = statement_describe_range(
        &page->query, clock_date_of(statement_present(&page->query)), page->complete_since);
    tree_set(reply, json_pack("[s]", STATEMENT_BY_JOB), "by");
    tree_set(reply, json_incref(page->items), "items");
    tree_set(reply, json_incref(page->shapes), "shapes");
    if (!page->is_last)
        tree_set(reply, json_sprintf("%" PRId64, page->before), "metadata", "continue");
    return reply;
}
