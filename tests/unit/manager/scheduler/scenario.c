#include "tests/unit/manager/scheduler/scenario.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "tests/unit/manager/scheduler/scenario_setup.h"

enum {
    JOB_LIMIT = 256
};

struct job {
    struct scheduler_shape *shape;
    struct scheduler_job *waiting;
    struct scheduler_attempt *attempt;
    struct placement placement;
    struct run_terms terms;
    int64_t submitted_at;
    int64_t placed_at;
    char eviction[sizeof((struct scheduler_decision){0}.message)];
};

struct stage {
    struct scheduler *scheduler;
    int64_t now;
    struct job jobs[JOB_LIMIT];
    int64_t job_count;
    struct map *shapes;
    json_t *queues;
    json_t *statuses;
};

/* Jobs */

static struct job *named_job(struct stage *stage, char **rest)
{
    int id = scenario_number(rest);
    assert_in_range(id, 1, stage->job_count);
    return &stage->jobs[id];
}

static void enqueue(struct stage *stage, struct job *job)
{
    job->waiting = scheduler_job_add(
        stage->scheduler, job->shape,
        &(struct scheduler_arrival){job - stage->jobs, stage->now, job->submitted_at, job->terms});
}

/* As the manager does, so that jobs which differ only in their times are in one line. */
static struct scheduler_shape *share_shape(struct stage *stage, const json_t *source)
{
    SCOPED(shape_release) struct shape shape = shape_decode(source);
    json_auto_t *encoded = shape_encode(&shape);
    SCOPED_FREE char *key = tree_dump(encoded);
    if (!map_get(stage->shapes, key))
        map_put(stage->shapes, key, scheduler_shape_create(stage->scheduler, &shape));
    return map_get(stage->shapes, key);
}

static void submit(struct stage *stage, int times, char *rest)
{
    const char *queue = scenario_word(&rest);
    int priority = scenario_number(&rest);
    int pods = scenario_number(&rest);
    json_auto_t *shape = scenario_shape(queue, priority, pods, scenario_word(&rest));
    json_auto_t *more = scenario_members(rest);
    json_object_update(json_array_get(tree_get(shape, "podSets"), 0), more);
    if (!tree_get(more, "podSets"))
        tree_remove(more, "topology");
    json_object_update(shape, more);
    scenario_configure(stage->scheduler, "set WorkloadPriorityClass p%d 'value':%d", priority,
                       priority);
    struct scheduler_shape *shared = share_shape(stage, shape);
    while (times-- > 0) {
        assert_true(stage->job_count + 1 < JOB_LIMIT);
        struct job *job = &stage->jobs[++stage->job_count];
        job->shape = shared;
        job->terms = (struct run_terms){tree_integer(more, 0, "expect") * CLOCK_SECOND,
                                        tree_integer(more, 0, "limit") * CLOCK_SECOND};
        job->submitted_at = stage->now;
        enqueue(stage, job);
    }
}

static void step_job(struct stage *stage, char *rest)
{
    submit(stage, 1, rest);
}

static void step_jobs(struct stage *stage, char *rest)
{
    int times = scenario_number(&rest);
    submit(stage, times, rest);
}

static void step_end(struct stage *stage, char *rest)
{
    while (rest) {
        struct job *job = named_job(stage, &rest);
        if (job->attempt)
            scheduler_attempt_remove(stage->scheduler, TAKE(job->attempt));
        else
            scheduler_job_remove(stage->scheduler, TAKE(job->waiting));
    }
}

static void step_finish(struct stage *stage, char *rest)
{
    while (rest) {
        struct job *job = named_job(stage, &rest);
        scheduler_learn(stage->scheduler, &job->placement, stage->now - job->placed_at);
        scheduler_attempt_remove(stage->scheduler, TAKE(job->attempt));
    }
}

static void step_stopped(struct stage *stage, char *rest)
{
    while (rest) {
        struct job *job = named_job(stage, &rest);
        scheduler_attempt_remove(stage->scheduler, TAKE(job->attempt));
        enqueue(stage, job);
    }
}

static void step_false_start(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    scheduler_attempt_note_false_start(stage->scheduler, job->attempt, stage->now);
    scheduler_attempt_remove(stage->scheduler, TAKE(job->attempt));
    enqueue(stage, job);
}

static void step_pods(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    json_auto_t *pods = test_json("[%s]", rest ? rest : "");
    scenario_set_pods(stage->scheduler, job->attempt, pods);
}

static void step_avoid(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    const char *cluster = scenario_word(&rest);
    int64_t until = text_equal(rest, "never") ? CLOCK_NEVER
                                              : stage->now + scenario_number(&rest) * CLOCK_SECOND;
    scheduler_job_avoid(stage->scheduler, job->waiting, cluster, until, "it did not start");
}

static void step_prefer(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    scheduler_job_prefer(stage->scheduler, job->waiting, rest);
}

static void step_gate(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    scheduler_job_gate(stage->scheduler, job->waiting, rest);
    assert_false(scheduler_job_preempts(job->waiting));
}

static void step_spare(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    scheduler_attempt_remove(stage->scheduler, job->attempt);
    job->attempt = scheduler_attempt_add(stage->scheduler, &job->placement, job - stage->jobs, 0);
    scheduler_attempt_set_owner(job->attempt, job);
}

static void step_again(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    scheduler_job_remove(stage->scheduler, job->waiting);
    enqueue(stage, job);
}

/* Healing and resizing */

static void step_shun(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    const char *cluster = scenario_word(&rest);
    const char *node = scenario_word(&rest);
    scheduler_job_avoid_node(stage->scheduler, job->waiting, cluster, node,
                             stage->now + scenario_number(&rest) * CLOCK_SECOND);
}

static struct pod_set_placement *last_set(const struct job *job)
{
    return &job->placement.pod_sets[job->placement.pod_set_count - 1];
}

static void bind_pods(struct stage *stage, const struct job *job, char *nodes)
{
    struct pod_group groups[SCENARIO_STEPS];
    size_t count = 0;
    for (; nodes; count++) {
        assert_true(count < COUNT_OF(groups));
        groups[count] = (struct pod_group){last_set(job)->name, strsep(&nodes, " "),
                                           last_set(job)->requests, 1};
    }
    scheduler_attempt_set_pods(stage->scheduler, job->attempt, groups, count);
}

static void step_bind(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    bind_pods(stage, job, rest);
}

static void step_release(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    last_set(job)->released = scenario_number(&rest);
    scheduler_attempt_recharge(stage->scheduler, job->attempt, &job->placement);
}

static void step_left(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    last_set(job)->leaving = 0;
    scheduler_attempt_recharge(stage->scheduler, job->attempt, &job->placement);
    bind_pods(stage, job, rest);
}

static void step_allow(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    struct dismissal items[SCENARIO_STEPS];
    struct dismissal_order orders[SCENARIO_STEPS] = {0};
    struct dismissal_order *order = &orders[job->placement.pod_set_count - 1];
    const struct scheduler_resizing terms = {&job->placement, job->shape,
                                             stage->now + scenario_number(&rest) * CLOCK_SECOND,
                                             true, orders};
    for (order->items = items; rest; order->count++) {
        assert_true(order->count < COUNT_OF(items));
        const char *node = scenario_word(&rest);
        const char *name = node + strspn(node, "!$");
        items[order->count] =
            (struct dismissal){text_equal(name, "-") ? NULL : name, *node == '!', name != node};
    }
    scheduler_attempt_allow_resize(stage->scheduler, job->attempt, &terms);
}

/* Checks */

static void record_resize(struct stage *stage, const struct scheduler_decision *decision,
                          struct buffer *log)
{
    struct job *job = decision->owner;
    assert_ptr_equal(job->attempt, decision->attempt);
    assert_contains(decision->message, decision->job_id ? "shrunk from" : "grown from");
    placement_release(&job->placement);
    job->placement = decision->placement;
    buffer_format(log, "%s%td=%" PRId64, decision->job_id ? ":" : "", job - stage->jobs,
                  last_set(job)->count);
}

static void record(struct stage *stage, struct scheduler_decision *decision, struct buffer *log)
{
    struct job *job = &stage->jobs[decision->job_id];
    buffer_append_text(log, log->length ? " " : "");
    if (decision->job_id)
        buffer_format(log, "%" PRId64, decision->job_id);
    if (decision->type == SCHEDULER_RESIZE) {
        record_resize(stage, decision, log);
        return;
    }
    if (decision->type != SCHEDULER_PLACE) {
        assert_int_equal(decision->type == SCHEDULER_DRAIN, decision->job_id == 0);
        assert_true(decision->message[0]);
        assert_true(decision->type == SCHEDULER_DRAIN || scheduler_job_preempts(job->waiting));
        struct job *victim = decision->owner;
        text_store(victim->eviction, sizeof(victim->eviction), decision->message);
        buffer_format(log, "!%td", victim - stage->jobs);
        return;
    }
    placement_release(&job->placement);
    *job = (struct job){job->shape,
                        NULL,
                        decision->attempt,
                        decision->placement,
                        job->terms,
                        job->submitted_at,
                        .placed_at = stage->now};
    scheduler_attempt_set_owner(job->attempt, job);
    buffer_format(log, "@%s", job->placement.cluster);
}

static void decide(struct stage *stage, const char *expected)
{
    SCOPED(buffer_release) struct buffer log = {0};
    struct scheduler_decision decision;
    for (int calls = 0; scheduler_wake_time(stage->scheduler) <= stage->now; calls++) {
        assert_true(calls < 1000);
        if (scheduler_decide(stage->scheduler, stage->now, &decision))
            record(stage, &decision, &log);
    }
    assert_false(scheduler_decide(stage->scheduler, stage->now, &decision));
    if (expected)
        assert_string_equal(buffer_text(&log), expected);
}

static void check_contains(const json_t *value, const char *part)
{
    assert_non_null(value);
    SCOPED_FREE char *text = tree_dump(value);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_contains(text, part);
}

static void step_placed(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    const struct steering *steering = &job->placement.steering;
    json_auto_t *placement = placement_encode(&job->placement);
    assert_non_null(job->placement.cluster);
    tree_set(placement, steering->preferred ? json_incref(steering->preferred) : json_null(),
             "preferred");
    tree_set(placement, steering->barred ? json_incref(steering->barred) : json_null(), "barred");
    check_contains(placement, rest);
}

static void step_why(struct stage *stage, char *rest)
{
    struct job *job = named_job(stage, &rest);
    assert_non_null(job->waiting);
    json_auto_t *answer = scheduler_explain_job(stage->scheduler, job->waiting, stage->now);
    check_contains(answer, rest);
}

static void step_evicted(struct stage *stage, char *rest)
{
    const struct job *job = named_job(stage, &rest);
    assert_contains(job->eviction, rest);
}

static void keep_status(void *statuses, const char *kind, const char *namespace, const char *name,
                        json_t *status)
{
    assert_string_equal(namespace, text_equal(kind, "LocalQueue") ? "ml" : "");
    tree_set(statuses, json_incref(status), kind, name);
}

static void step_status(struct stage *stage, char *rest)
{
    const char *kind = scenario_word(&rest);
    const char *name = scenario_word(&rest);
    while (scheduler_collect_statuses(stage->scheduler, 2, keep_status, stage->statuses))
        continue;
    check_contains(tree_get(stage->statuses, kind, name), rest);
}

static void take_step(struct stage *stage, const char *step)
{
    static const struct {
        const char *verb;
        void (*run)(struct stage *stage, char *rest);
    } verbs[] = {
        {"job", step_job},         {"jobs", step_jobs},           {"end", step_end},
        {"stopped", step_stopped}, {"pods", step_pods},           {"avoid", step_avoid},
        {"prefer", step_prefer},   {"placed", step_placed},       {"why", step_why},
        {"status", step_status},   {"refused", step_false_start}, {"gate", step_gate},
        {"spare", step_spare},     {"again", step_again},         {"shun", step_shun},
        {"bind", step_bind},       {"release", step_release},     {"left", step_left},
        {"allow", step_allow},     {"finish", step_finish},       {"evicted", step_evicted},
    };
    SCOPED_FREE char *copy = text_copy(step);
    char *rest = copy;
    const char *verb = scenario_word(&rest);
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (text_equal(verb, verbs[i].verb)) {
            verbs[i].run(stage, rest);
            return;
        }
    }
    if (text_equal(verb, ">"))
        decide(stage, rest ? rest : "");
    else if (text_equal(verb, "run"))
        decide(stage, NULL);
    else if (text_equal(verb, "stopping"))
        scheduler_attempt_set_stopping(stage->scheduler, named_job(stage, &rest)->attempt);
    else if (text_equal(verb, "pause"))
        scheduler_pause_through(stage->scheduler, scenario_number(&rest));
    else if (text_equal(verb, "wait"))
        stage->now += scenario_number(&rest) * CLOCK_SECOND;
    else if (text_equal(verb, "first"))
        scheduler_job_put_first(stage->scheduler, named_job(stage, &rest)->waiting);
    else if (text_equal(verb, "stuck") || text_equal(verb, "unstuck"))
        scheduler_attempt_set_stuck(stage->scheduler, named_job(stage, &rest)->attempt,
                                    text_equal(verb, "stuck"));
    else if (text_equal(verb, "forbid"))
        scheduler_attempt_allow_resize(stage->scheduler, named_job(stage, &rest)->attempt, NULL);
    else if (!scenario_setup_step(&(struct scenario_setup){stage->scheduler, stage->queues}, verb,
                                  rest))
        fail_msg("unknown step: %s", step);
}

static void run_scenario(void **state)
{
    const struct scenario *scenario = *state;
    struct stage stage = {.scheduler = scheduler_create(),
                          .now = CLOCK_DAY,
                          .shapes = map_create(),
                          .queues = json_object(),
                          .statuses = json_object()};
    take_step(&stage, "set ResourceFlavor f");
    take_step(&stage, "set Namespace ml 'metadata':{'labels':{'team':'vision'}}");
    for (size_t i = 0; i < SCENARIO_STEPS && scenario->steps[i]; i++)
        take_step(&stage, scenario->steps[i]);
    for (int64_t id = 1; id <= stage.job_count; id++)
        placement_release(&stage.jobs[id].placement);
    scheduler_destroy(stage.scheduler);
    map_destroy(stage.shapes, NULL);
    json_decref(stage.queues);
    json_decref(stage.statuses);
}

int scenario_run_all(const struct scenario *scenarios, size_t count)
{
    SCOPED_FREE struct CMUnitTest *tests = memory_allocate_array(count, sizeof(*tests));
    for (size_t i = 0; i < count; i++)
        tests[i] = (struct CMUnitTest){.name = scenarios[i].name,
                                       .test_func = run_scenario,
                                       .initial_state = (void *)&scenarios[i]};
    return _cmocka_run_group_tests("scenarios", tests, count, NULL, NULL);
}
