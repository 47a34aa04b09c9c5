#include "manager/what_if/playback.h"

#include <stdlib.h>

#include "common/base/search_tree.h"
#include "common/base/text.h"
#include "manager/scheduler/start_estimates.h"

/* The scheduler's instant for the trace's time 0, since it takes an instant of 0 for "unknown". */
#define ORIGIN (1000 * CLOCK_DAY)

/* A job of the trace while it is played. */
struct player {
    const struct trace_job *job;
    struct playback_job *result;
    int64_t since; /* when it began to wait */
    int64_t kept;  /* of its duration: what earlier attempts have done for good */
    int64_t used;  /* of its time limit */
    struct scheduler_job *waiting;
    struct scheduler_attempt *attempt;
    struct placement placement;
    bool is_evicted;
    RB_ENTRY(player) link;
};

static int compare_ends(const struct player *left, const struct player *right)
{
    if (left->result->ended_at != right->result->ended_at)
        return left->result->ended_at < right->result->ended_at ? -1 : 1;
    return (left > right) - (left < right);
}

RB_HEAD(running, player);
SEARCH_TREE_FUNCTIONS(running, player, link, compare_ends)

struct stage {
    const struct trace *trace;
    const struct setup *setup;
    const struct playback_options *options;
    struct playback *playback;
    struct scheduler *scheduler;
    struct scheduler_shape **shapes;
    struct player *players; /* in order of submission; a job's ID is its place here, from 1 */
    size_t submitted;
    size_t waiting;
    struct running running;
    int64_t now;
    int64_t last_event;
};

/* A cluster runs the kinds and namespaces in its WorkerCluster's status, or without one all. */
static struct cluster_report describe_cluster(const struct stage *stage, const char *name)
{
    const json_t *status =
        tree_get(setup_find_object(stage->setup, "WorkerCluster", "", name), "status");
    json_auto_t *encoded = json_pack("{s[s] s[s]}", "kinds", TRACE_KIND, "namespaces", "*");
    json_t *kinds = tree_get(encoded, "kinds");
    if (tree_get(status, "namespaces"))
        tree_set(encoded, json_incref(tree_get(status, "namespaces")), "namespaces");
    if (json_array_extend(kinds, tree_get(status, "kinds")) == 0)
        return cluster_report_decode(encoded);
    for (size_t index = 0; index < stage->trace->shape_count; index++) {
        const char *kind = stage->trace->shapes[index].shape.kind;
        if (!tree_contains_string(kinds, kind))
            json_array_append_new(kinds, tree_new_string(kind));
    }
    return cluster_report_decode(encoded);
}

static void describe_clusters(const struct stage *stage)
{
    MAP_EACH (struct setup_cluster, cluster, stage->setup->clusters) {
        const char *name = cluster_cursor.key;
        SCOPED(cluster_report_release)
        struct cluster_report description = describe_cluster(stage, name);
        scheduler_describe_cluster(stage->scheduler, name, &description);
        for (size_t index = 0; index < cluster->node_count; index++)
            scheduler_set_node(stage->scheduler, name, &cluster->nodes[index]);
        scheduler_sweep_nodes(stage->scheduler, name);
        scheduler_set_online(stage->scheduler, name, true);
    }
}

static int compare_submissions(const void *left, const void *right)
{
    const struct trace_job *first = ((const struct player *)left)->job;
    const struct trace_job *second = ((const struct player *)right)->job;
    if (first->submitted_at != second->submitted_at)
        return first->submitted_at < second->submitted_at ? -1 : 1;
    return (first > second) - (first < second);
}

static void set_stage(struct stage *stage)
{
    const struct trace *trace = stage->trace;
    struct playback *playback = stage->playback;
    stage->scheduler = scheduler_create();
    scheduler_set_calendar(stage->scheduler, stage->setup->start_date - ORIGIN);
    scheduler_set_fair_sharing(stage->scheduler, stage->setup->fair_sharing);
    TREE_EACH_MEMBER (key, object, stage->setup->objects)
        scheduler_set_object(stage->scheduler, object);
    describe_clusters(stage);
    stage->shapes = (struct scheduler_shape **)memory_allocate_array(
        trace->shape_count + 1, sizeof(struct scheduler_shape *));
    stage->players = memory_allocate_array(trace->job_count + 1, sizeof *stage->players);
    playback->jobs = memory_allocate_array(trace->job_count + 1, sizeof *playback->jobs);
    playback->job_count = trace->job_count;
    for (size_t index = 0; index < trace->job_count; index++)
        stage->players[index] =
            (struct player){&trace->jobs[index], .result = &playback->jobs[index]};
    qsort(stage->players, trace->job_count, sizeof *stage->players, compare_submissions);
}

static struct run_terms terms_of(const struct player *player)
{
    struct run_terms given = player->job->run;
    return (struct run_terms){given.declared, given.limit ? given.limit - player->used : 0};
}

static void enqueue(struct stage *stage, struct player *player)
{
    size_t shape = player->job->shape;
    if (!stage->shapes[shape])
        stage->shapes[shape] =
            scheduler_shape_create(stage->scheduler, &stage->trace->shapes[shape].shape);
    const struct scheduler_arrival arrival = {.id = player - stage->players + 1,
                                              .since = ORIGIN + stage->now,
                                              .submitted_at = ORIGIN + player->job->submitted_at,
                                              .run = terms_of(player)};
    player->since = stage->now;
    player->waiting = scheduler_job_add(stage->scheduler, stage->shapes[shape], &arrival);
    stage->waiting++;
    stage->last_event = stage->now;
}

static const char *lasting_name(const struct setup *setup, const char *cluster)
{
    return tree_string(setup_find_object(setup, "WorkerCluster", "", cluster), "metadata", "name");
}

static void start(struct stage *stage, const struct scheduler_decision *decision)
{
    struct player *player = &stage->players[decision->job_id - 1];
    struct playback_job *result = player->result;
    int64_t work = player->job->duration - player->kept;
    int64_t limit = terms_of(player).limit;
    player->waiting = NULL;
    player->attempt = decision->attempt;
    player->placement = decision->placement;
    scheduler_attempt_set_owner(player->attempt, player);
    result->cluster = lasting_name(stage->setup, player->placement.cluster);
    result->wait += stage->now - player->since;
    result->timed_out = limit > 0 && limit < work;
    result->started_at = stage->now;
    if (result->evictions == 0)
        result->first_started_at = stage->now;
    result->ended_at = stage->now + (result->timed_out ? limit : work);
    RB_INSERT(running, &stage->running, player);
    stage->waiting--;
}

/* As with a manager, its quota and room come back only after the scheduler has had its say. */
static void evict(struct stage *stage, struct player *player)
{
    if (player->result->ended_at == stage->now)
        return;
    RB_REMOVE(running, &stage->running, player);
    player->is_evicted = true;
    player->result->ended_at = stage->now;
    RB_INSERT(running, &stage->running, player);
}

static void note_attempt(struct playback *playback, struct playback_attempt attempt)
{
    playback->attempts = memory_reserve(playback->attempts, &playback->attempt_capacity,
                                        playback->attempt_count + 1, sizeof *playback->attempts);
    playback->attempts[playback->attempt_count++] = attempt;
}

static void wait_again(struct stage *stage, struct player *player, int64_t ran_for)
{
    int64_t checkpoint = stage->options->checkpoint;
    int64_t kept = checkpoint ? ran_for / checkpoint * checkpoint : 0;
    player->is_evicted = false;
    player->used += ran_for;
    player->kept += kept;
    player->result->lost += ran_for - kept;
    if (++player->result->evictions < PLAYBACK_EVICTION_LIMIT)
        enqueue(stage, player);
    else
        player->result->obstacle = text_format("It was evicted %d times.", PLAYBACK_EVICTION_LIMIT);
}

static void end(struct stage *stage, struct player *player)
{
    int64_t ran_for = stage->now - player->result->started_at;
    RB_REMOVE(running, &stage->running, player);
    note_attempt(stage->playback,
                 (struct playback_attempt){.job = (size_t)(player->job - stage->trace->jobs),
                                           .waited_since = player->since,
                                           .started_at = player->result->started_at,
                                           .ended_at = stage->now,
                                           .gpus = trace_count_placed_gpus(&player->placement)});
    if (!player->is_evicted)
        scheduler_learn(stage->scheduler, &player->placement, ran_for);
    scheduler_attempt_remove(stage->scheduler, TAKE(player->attempt));
    placement_release(&player->placement);
    stage->last_event = stage->now;
    if (player->is_evicted)
        wait_again(stage, player, ran_for);
}

static void decide(struct stage *stage)
{
    int64_t instant = ORIGIN + stage->now;
    for (;;) {
        struct scheduler_decision decision = {0};
        if (!scheduler_decide(stage->scheduler, instant, &decision)) {
            if (scheduler_wake_time(stage->scheduler) > instant)
                return;
        } else if (decision.type == SCHEDULER_PLACE) {
            start(stage, &decision);
        } else {
            evict(stage, decision.owner);
        }
    }
}

/* CLOCK_NEVER if nothing more will happen. */
static int64_t next_time(struct stage *stage)
{
    const struct player *ending = RB_MIN(running, &stage->running);
    int64_t next = ending ? ending->result->ended_at : CLOCK_NEVER;
    if (stage->submitted < stage->trace->job_count &&
        stage->players[stage->submitted].job->submitted_at < next)
        next = stage->players[stage->submitted].job->submitted_at;
    if (stage->waiting == 0 && !ending)
        return next;
    int64_t wake = scheduler_wake_time(stage->scheduler) - ORIGIN;
    if (next == CLOCK_NEVER && wake > stage->last_event + PLAYBACK_PATIENCE)
        return CLOCK_NEVER;
    return wake < next ? wake : next;
}

static void estimate(struct stage *stage, struct player *player)
{
    while (!scheduler_look_ahead(stage->scheduler, ORIGIN + stage->now))
        continue;
    struct start_estimate *found = &player->result->estimate;
    *found = scheduler_estimate_job(stage->scheduler, player->waiting, ORIGIN + stage->now);
    if (found->sureness == START_UNKNOWN)
        return;
    found->at -= ORIGIN;
    found->earliest -= ORIGIN;
    found->latest -= ORIGIN;
}

static void play_instant(struct stage *stage)
{
    size_t first_new = stage->submitted;
    for (struct player *player;
         (player = RB_MIN(running, &stage->running)) && player->result->ended_at <= stage->now;)
        end(stage, player);
    while (stage->submitted < stage->trace->job_count &&
           stage->players[stage->submitted].job->submitted_at <= stage->now)
        enqueue(stage, &stage->players[stage->submitted++]);
    decide(stage);
    for (size_t index = first_new; stage->options->estimates && index < stage->submitted; index++)
        if (stage->players[index].waiting)
            estimate(stage, &stage->players[index]);
}

/* The oldest job of a shape speaks for the rest, which wait behind it. */
static void explain_leftovers(struct stage *stage)
{
    SCOPED_FREE const char **obstacles =
        (const char **)memory_allocate_array(stage->trace->shape_count + 1, sizeof *obstacles);
    for (size_t index = 0; index < stage->submitted; index++) {
        struct player *player = &stage->players[index];
        const char **known = &obstacles[player->job->shape];
        if (!player->waiting)
            continue;
        json_auto_t *explanation =
            *known ? NULL
                   : scheduler_explain_job(stage->scheduler, player->waiting, ORIGIN + stage->now);
        player->result->obstacle = text_copy(*known ? *known : tree_string(explanation, "summary"));
        *known = player->result->obstacle;
    }
}

void playback_run(struct playback *playback, const struct trace *trace, const struct setup *setup,
                  const struct playback_options *options)
{
    struct stage stage = {trace, setup, options, .playback = playback};
    set_stage(&stage);
    for (int64_t next; (next = next_time(&stage)) != CLOCK_NEVER;) {
        stage.now = next;
        play_instant(&stage);
    }
    explain_leftovers(&stage);
    scheduler_destroy(stage.scheduler);
    free((void *)stage.shapes);
    free(stage.players);
}

void playback_recall(struct playback *playback, const struct trace *trace)
{
    playback->jobs = memory_allocate_array(trace->job_count + 1, sizeof *playback->jobs);
    playback->job_count = trace->job_count;
    for (size_t index = 0; index < trace->job_count; index++) {
        const struct trace_job *job = &trace->jobs[index];
        int64_t start = job->submitted_at + job->real_wait;
        playback->jobs[index] = (struct playback_job){.cluster = "",
                                                      .started_at = start,
                                                      .ended_at = start + job->duration,
                                                      .wait = job->real_wait};
        note_attempt(playback, (struct playback_attempt){index, job->submitted_at, start,
                                                         start + job->duration,
                                                         trace->shapes[job->shape].gpus});
    }
}

void playback_release(struct playback *playback)
{
    for (size_t index = 0; index < playback->job_count; index++)
        free(playback->jobs[index].obstacle);
    free(playback->jobs);
    free(playback->attempts);
    *playback = (struct playback){0};
}
