#include "manager/scheduler/order/line.h"

static struct scheduler_job *job_in_line(struct ranking_item *item)
{
    return item ? CONTAINER_OF(item, struct scheduler_job, in_line) : NULL;
}

static enum line_kind kind_of(const struct scheduler_job *job)
{
    enum run_basis basis = run_time_of_terms(job->terms).basis;
    return basis == RUN_DECLARED ? LINE_DECLARED
           : basis == RUN_LIMIT  ? LINE_LIMITED
                                 : LINE_UNSTATED;
}

struct line *line_of(const struct scheduler_job *job)
{
    return &job->shape->lines[kind_of(job)];
}

struct scheduler_job *line_first_after(const struct line *line, int64_t key)
{
    return job_in_line(ranking_first(&line->jobs, RANKING_ANY, &(struct ranking_item){.key = key}));
}

int64_t line_key_for(const struct scheduler_shape *shape, struct run_terms terms,
                     int64_t submitted_at, int64_t id)
{
    if (!route_is_timed(shape->route))
        return id;
    struct run_estimate estimate =
        run_record_estimate(route_run_record(shape->route), shape->size_class, terms);
    return route_timed_key(estimate.ranked, submitted_at, id);
}

bool line_is_led_by(const struct lines *lines, const struct scheduler_job *job)
{
    int64_t paused_through = routes_paused_through(lines->routes);
    int64_t start = job->in_line.key > paused_through ? paused_through : INT64_MIN;
    return job->single || line_of(job)->backfiller == job ||
           line_first_after(line_of(job), start) == job;
}

static bool is_following(const struct scheduler_job *job)
{
    return lane_stage(route_lane(job->shape->route), &job->in_lane) == STAGE_FOLLOWING;
}

void line_settle(const struct lines *lines, struct scheduler_job *job)
{
    if (job && line_is_led_by(lines, job) == is_following(job))
        route_set_stage(job->shape->route, &job->in_lane,
                        is_following(job) ? STAGE_NEW : STAGE_FOLLOWING);
}

/* Backfill */

/* Times beyond 49 days all weigh the same, so such a job may be tried in vain. */
static uint32_t weight_of(int64_t time)
{
    return (uint32_t)tally_min(tally_max(time, 0), UINT32_MAX);
}

/* The most that a job of this one's line may weigh. Jobs that state no time are all judged alike,
 * so none can do better than the first. */
static uint32_t heaviest_backfiller(const struct scheduler_job *job)
{
    const struct scheduler_shape *shape = job->shape;
    enum line_kind kind = kind_of(job);
    if (kind != LINE_DECLARED || shape->window == UINT32_MAX)
        return kind == LINE_UNSTATED ? 0 : shape->window;
    return weight_of(shape->window - run_record_handicap(route_run_record(shape->route)));
}

static void set_backfiller(const struct lines *lines, struct line *line, struct scheduler_job *job)
{
    struct scheduler_job *former = line->backfiller;
    line->backfiller = job;
    line_settle(lines, former);
    line_settle(lines, job);
}

static struct scheduler_job *next_backfiller(const struct scheduler_job *job)
{
    uint32_t most = heaviest_backfiller(job);
    return most ? job_in_line(ranking_first_light(&line_of(job)->jobs, most, &job->in_line)) : NULL;
}

void line_pass_on(const struct lines *lines, struct scheduler_job *job, int64_t window)
{
    job->shape->window = weight_of(window);
    set_backfiller(lines, line_of(job), next_backfiller(job));
}

/* Joining and leaving */

void line_join(const struct lines *lines, struct scheduler_job *job)
{
    struct line *line = line_of(job);
    job->in_lane.item.key = job->in_line.key =
        line_key_for(job->shape, job->terms, job->submitted_at, job->in_lane.id);
    job->in_line.weight =
        kind_of(job) == LINE_UNSTATED ? 0 : weight_of(lines_job_estimate(job).ranked);
    ranking_add(&line->jobs, &job->in_line, 0);
    bool leads = line_is_led_by(lines, job);
    route_add_job(job->shape->route, &job->in_lane, leads ? STAGE_NEW : STAGE_FOLLOWING);
    line_settle(lines, line_first_after(line, job->in_line.key));
    if (!leads && job->in_line.weight > 0 && job->in_line.weight <= heaviest_backfiller(job) &&
        (!line->backfiller || job->in_line.key < line->backfiller->in_line.key))
        set_backfiller(lines, line, job);
}

void line_leave(const struct lines *lines, struct scheduler_job *job)
{
    struct line *line = line_of(job);
    ranking_remove(&line->jobs, &job->in_line);
    route_remove_job(job->shape->route, &job->in_lane);
    if (line->backfiller == job) {
        line->backfiller = NULL;
        set_backfiller(lines, line, next_backfiller(job));
    }
    line_settle(lines, line_first_after(line, job->in_line.key - 1));
}

bool line_reorder(const struct lines *lines, struct line *line, const struct route *route,
                  int64_t limit)
{
    bool is_timed = route_is_timed(route);
    struct scheduler_job *job;
    while ((job = line_first_after(line, is_timed ? INT64_MIN : LANE_TIMED_KEYS - 1)) &&
           (job->in_line.key >= LANE_TIMED_KEYS) != is_timed) {
        if (*lines->work >= limit)
            return false;
        line_leave(lines, job);
        line_join(lines, job);
        *lines->work += 2 * (int64_t)JOB_WORK;
    }
    return true;
}
