#include "tests/unit/manager/scheduler/scenario.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"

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

static const char *word(char **rest)
{
    const char *found = strsep(rest, " ");
    return found ? found : "";
}

static int number(char **rest)
{
    int64_t value = 0;
    assert_true(text_to_integer(word(rest), &value));
    return (int)value;
}

static json_t *members(const char *rest)
{
    return test_json("{%s}", rest ? rest : "");
}

json_t *scenario_amounts(const char *text)
{
    SCOPED_FREE char *copy = text_copy(text);
    json_t *amounts = json_object();
    for (char *rest = text_equal(copy, "-") ? NULL : copy; rest;) {
        char *value = strsep(&rest, ",");
        const char *name = strsep(&value, "=");
        tree_set_string(amounts, value, text_equal(name, "gpu") ? "nvidia.com/gpu" : name);
    }
    return amounts;
}

json_t *scenario_shape(const char *queue, int priority, int pods, const char *amounts)
{
    json_t *shape = test_json("{'kind':'test/v1/Task','namespace':'ml','queue':'%s','podSets':"
                              "[{'name':'main','count':%d,'minCount':%d}]}",
                              queue, pods, pods);
    tree_set(json_array_get(tree_get(shape, "podSets"), 0), scenario_amounts(amounts), "requests");
    if (priority)
        tree_set(shape, json_sprintf("p%d", priority), "workloadPriorityClass");
    return shape;
}

int scenario_scaled(int quick, int full)
{
    return text_equal(getenv("FERRY_SCALE"), "full") ? full : quick;
}

double scenario_milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/* From encoded forms */

struct scheduler_shape *scenario_create_shape(struct scheduler *scheduler, const json_t *shape)
{
    SCOPED(shape_release) struct shape decoded = shape_decode(shape);
    return scheduler_shape_create(scheduler, &decoded);
}

json_t *scenario_explain_shape(struct scheduler *scheduler, const json_t *shape, int64_t now)
{
    SCOPED(shape_release) struct shape decoded = shape_decode(shape);
    SCOPED_FREE char *summary = NULL;
    bool hopeless = scheduler_shape_is_hopeless(scheduler, &decoded, NULL, now, &summary);
    json_t *answer = scheduler_explain_shape(scheduler, &decoded, (struct run_terms){0}, NULL, now);
    assert_int_equal(hopeless, text_equal(tree_string(answer, "verdict"), "Never"));
    if (hopeless)
        assert_string_equal(summary, tree_string(answer, "summary"));
    return answer;
}

struct scheduler_attempt *scenario_add_attempt(struct scheduler *scheduler, const json_t *placement,
                                               int64_t job_id)
{
    SCOPED(placement_release) struct placement decoded = placement_decode(placement);
    return scheduler_attempt_add(scheduler, &decoded, job_id, 0);
}

void scenario_set_pods(struct scheduler *scheduler, struct scheduler_attempt *attempt,
                       const json_t *pods)
{
    SCOPED_FREE struct pod_group *groups =
        memory_allocate_array(json_array_size(pods) + 1, sizeof(*groups));
    size_t count = 0;
    TREE_EACH_ITEM (pod, pods)
        if (!text_equal(tree_string(pod, "phase"), "Failed"))
            groups[count++] = (struct pod_group){(char *)tree_string(pod, "podSet"),
                                                 (char *)tree_string(pod, "node"),
                                                 requests_decode(tree_get(pod, "requests")), 1};
    scheduler_attempt_set_pods(scheduler, attempt, groups, count);
    while (count > 0)
        requests_release(&groups[--count].requests);
}

void scenario_set_node(struct scheduler *scheduler, const char *cluster, const json_t *node)
{
    SCOPED(node_report_release) struct node_report decoded = node_report_decode(node);
    scheduler_set_node(scheduler, cluster, &decoded);
}

void scenario_describe_cluster(struct scheduler *scheduler, const char *cluster,
                               const json_t *description)
{
    SCOPED(cluster_report_release)
    struct cluster_report decoded = cluster_report_decode(description);
    scheduler_describe_cluster(scheduler, cluster, &decoded);
}

/* Configuration */

/* Takes over `object`. */
static void set_object(struct stage *stage, const char *kind, const char *name, json_t *object)
{
    tree_set_string(object, kind, "kind");
    tree_set_string(object, name, "metadata", "name");
    if (text_equal(kind, "LocalQueue"))
        tree_set_string(object, "ml", "metadata", "namespace");
    scheduler_set_object(stage->scheduler, object);
    json_decref(object);
}

static void set_node(struct stage *stage, const char *cluster, const char *name,
                     const char *amounts, const char *extra)
{
    json_auto_t *node = test_json("{'name':'%s','ready':true}", name);
    json_auto_t *more = members(extra);
    tree_set_string(node, name, "labels", "kubernetes.io/hostname");
    tree_set(node, scenario_amounts(amounts), "allocatable");
    tree_set(node, scenario_amounts(amounts), "free");
    json_object_update(node, more);
    scenario_set_node(stage->scheduler, cluster, node);
}

static void step_cluster(struct stage *stage, char *rest)
{
    const char *name = word(&rest);
    int nodes = number(&rest);
    const char *amounts = word(&rest);
    json_auto_t *description =
        test_json("{'backend':'simulated','kinds':['test/v1/Task'],'namespaces':['ml']}");
    set_object(stage, "WorkerCluster", name, json_pack("{s:o}", "spec", members(rest)));
    scenario_describe_cluster(stage->scheduler, name, description);
    for (int i = 0; i < nodes; i++) {
        SCOPED_FREE char *node = text_format("n%d", i);
        set_node(stage, name, node, amounts, NULL);
    }
    scheduler_set_online(stage->scheduler, name, true);
}

static void step_node(struct stage *stage, char *rest)
{
    const char *cluster = word(&rest);
    const char *name = word(&rest);
    const char *amounts = word(&rest);
    set_node(stage, cluster, name, amounts, rest);
}

static void add_flavor(json_t *group, char *text)
{
    static const char *const fields[] = {"nominalQuota", "borrowingLimit", "lendingLimit"};
    json_t *flavor = test_json("{'name':'%s','resources':[]}", strsep(&text, ":"));
    json_auto_t *amounts = scenario_amounts(text);
    json_array_append_new(tree_get(group, "flavors"), flavor);
    tree_set(group, json_array(), "coveredResources");
    TREE_EACH_MEMBER (resource, value, amounts) {
        json_t *entry = json_pack("{s:s}", "name", resource);
        SCOPED_FREE char *copy = text_copy(json_string_value(value));
        char *rest = copy;
        for (size_t i = 0; rest && i < COUNT_OF(fields); i++) {
            const char *part = strsep(&rest, "/");
            tree_set_string(entry, *part ? part : NULL, fields[i]);
        }
        json_array_append_new(tree_get(flavor, "resources"), entry);
        json_array_append_new(tree_get(group, "coveredResources"), json_string(resource));
    }
}

static json_t *quota_object(char *rest)
{
    SCOPED_FREE char *quotas = text_copy(word(&rest));
    json_t *object = test_json("{'spec':{'namespaceSelector':{},'resourceGroups':[]}}");
    json_auto_t *more = members(rest);
    json_object_update(tree_get(object, "spec"), more);
    for (char *groups = text_equal(quotas, "-") ? NULL : quotas; groups;) {
        json_t *group = test_json("{'flavors':[]}");
        for (char *flavors = strsep(&groups, ";"); flavors;)
            add_flavor(group, strsep(&flavors, "|"));
        json_array_append_new(tree_get(object, "spec", "resourceGroups"), group);
    }
    return object;
}

static void step_queue(struct stage *stage, char *rest)
{
    const char *name = word(&rest);
    json_t *object = quota_object(rest);
    json_object_set(stage->queues, name, object);
    set_object(stage, "ClusterQueue", name, object);
    set_object(stage, "LocalQueue", name, test_json("{'spec':{'clusterQueue':'%s'}}", name));
}

static void step_cohort(struct stage *stage, char *rest)
{
    const char *name = word(&rest);
    set_object(stage, "Cohort", name, quota_object(rest));
}

static void step_annotate(struct stage *stage, char *rest)
{
    json_t *queue = json_object_get(stage->queues, word(&rest));
    const char *key = word(&rest);
    tree_set_string(queue, rest, "metadata", "annotations", key);
    scheduler_set_object(stage->scheduler, queue);
}

static void step_set(struct stage *stage, char *rest)
{
    const char *kind = word(&rest);
    const char *name = word(&rest);
    set_object(stage, kind, name, members(rest));
}

static void step_remove(struct stage *stage, char *rest)
{
    const char *kind = word(&rest);
    json_auto_t *object =
        test_json("{'kind':'%s','metadata':{'namespace':'ml','name':'%s'}}", kind, rest);
    scheduler_remove_object(stage->scheduler, object);
}

/* Jobs */

static struct job *named_job(struct stage *stage, char **rest)
{
    int id = number(rest);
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
    const char *queue = word(&rest);
    int priority = number(&rest);
    int pods = number(&rest);
    json_auto_t *shape = scenario_shape(queue, priority, pods, word(&rest));
    json_auto_t *more = members(rest);
    json_object_update(json_array_get(tree_get(shape, "podSets"), 0), more);
    if (!tree_get(more, "podSets"))
        tree_remove(more, "topology");
    json_object_update(shape, more);
    SCOPED_FREE char *class = text_format("p%d", priority);
    set_object(stage, "WorkloadPriorityClass", class, test_json("{'value':%d}", priority));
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
    int times = number(&rest);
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
    const char *cluster = word(&rest);
    int64_t until =
        text_equal(rest, "never") ? CLOCK_NEVER : stage->now + number(&rest) * CLOCK_SECOND;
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
    const char *cluster = word(&rest);
    const char *node = word(&rest);
    scheduler_job_avoid_node(stage->scheduler, job->waiting, cluster, node,
                             stage->now + number(&rest) * CLOCK_SECOND);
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
    last_set(job)->released = number(&rest);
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
    const struct scheduler_resizing terms = {
        &job->placement, job->shape, stage->now + number(&rest) * CLOCK_SECOND, true, orders};
    for (order->items = items; rest; order->count++) {
        assert_true(order->count < COUNT_OF(items));
        const char *node = word(&rest);
        const char *name = node + strspn(node, "!$");
        items[order->count] =
            (struct dismissal){text_equal(name, "-") ? NULL : name, *node == '!', name != node};
    }
    scheduler_attempt_allow_resize(stage->scheduler, job->attempt, &terms);
}

static bool step_standing(struct stage *stage, const char *verb, char *rest)
{
    static const char *const names[] = {[SCHEDULER_NODE_TRUSTED] = "trusted",
                                        [SCHEDULER_NODE_SUSPECT] = "suspect",
                                        [SCHEDULER_NODE_EXCLUDED] = "excluded"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (text_equal(verb, names[i])) {
            const char *cluster = word(&rest);
            scheduler_set_node_standing(stage->scheduler, cluster, rest, i);
            return true;
        }
    }
    return false;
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
    const char *kind = word(&rest);
    const char *name = word(&rest);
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
        {"cluster", step_cluster}, {"node", step_node},         {"queue", step_queue},
        {"cohort", step_cohort},   {"annotate", step_annotate}, {"set", step_set},
        {"remove", step_remove},   {"job", step_job},           {"jobs", step_jobs},
        {"end", step_end},         {"stopped", step_stopped},   {"pods", step_pods},
        {"avoid", step_avoid},     {"prefer", step_prefer},     {"placed", step_placed},
        {"why", step_why},         {"status", step_status},     {"refused", step_false_start},
        {"gate", step_gate},       {"spare", step_spare},       {"again", step_again},
        {"shun", step_shun},       {"bind", step_bind},         {"release", step_release},
        {"left", step_left},       {"allow", step_allow},       {"finish", step_finish},
        {"evicted", step_evicted},
    };
    SCOPED_FREE char *copy = text_copy(step);
    char *rest = copy;
    const char *verb = word(&rest);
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
    else if (text_equal(verb, "online") || text_equal(verb, "offline"))
        scheduler_set_online(stage->scheduler, rest, text_equal(verb, "online"));
    else if (text_equal(verb, "sweep"))
        scheduler_sweep_nodes(stage->scheduler, rest);
    else if (text_equal(verb, "fair"))
        scheduler_set_fair_sharing(stage->scheduler, true);
    else if (text_equal(verb, "stopping"))
        scheduler_attempt_set_stopping(stage->scheduler, named_job(stage, &rest)->attempt);
    else if (text_equal(verb, "pause"))
        scheduler_pause_through(stage->scheduler, number(&rest));
    else if (text_equal(verb, "wait"))
        stage->now += number(&rest) * CLOCK_SECOND;
    else if (text_equal(verb, "first"))
        scheduler_job_put_first(stage->scheduler, named_job(stage, &rest)->waiting);
    else if (text_equal(verb, "stuck") || text_equal(verb, "unstuck"))
        scheduler_attempt_set_stuck(stage->scheduler, named_job(stage, &rest)->attempt,
                                    text_equal(verb, "stuck"));
    else if (text_equal(verb, "forbid"))
        scheduler_attempt_allow_resize(stage->scheduler, named_job(stage, &rest)->attempt, NULL);
    else if (!step_standing(stage, verb, rest))
        fail_msg("unknown step: %s", step);
}

void scenario_configure(struct scheduler *scheduler, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *step = text_format_list(format, arguments);
    va_end(arguments);
    struct stage stage = {.scheduler = scheduler};
    take_step(&stage, step);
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
