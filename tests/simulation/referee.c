#include "tests/simulation/referee.h"

#include <stdio.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/manager_process.h"

static struct {
    struct map *jobs;
    struct map *attempts; /* all that ever started */
    int cpu_in_use;
    char verdict[200];
    struct referee_counts counts;
} referee;

void referee_begin(void)
{
    memset(&referee, 0, sizeof referee);
    referee.jobs = map_create();
    referee.attempts = map_create();
}

void referee_end(void)
{
    map_destroy(TAKE(referee.jobs), NULL);
    map_destroy(TAKE(referee.attempts), NULL);
}

struct job *referee_add_job(void)
{
    struct job *job = world_allocate(sizeof *job);
    snprintf(job->name, sizeof job->name, "job-%zu", map_size(referee.jobs));
    map_put(referee.jobs, job->name, job);
    return job;
}

struct job *referee_job(const char *name)
{
    return map_get(referee.jobs, name);
}

void referee_require(bool truth, const char *verdict, const char *subject)
{
    if (truth || *referee.verdict)
        return;
    snprintf(referee.verdict, sizeof referee.verdict, "%s: %s", verdict, subject);
    world_note("VERDICT: %s", referee.verdict);
}

const char *referee_verdict(void)
{
    return *referee.verdict ? referee.verdict : NULL;
}

struct referee_counts referee_counts(void)
{
    return referee.counts;
}

static void mark_outranked(void)
{
    bool contested = false;
    MAP_EACH (struct job, job, referee.jobs)
        contested |= job->urgent && job->submitted && !job->finished && !job->deleted;
    MAP_EACH (struct job, job, referee.jobs)
        job->outranked |= contested && job->submitted && !job->urgent;
}

void referee_submitted(struct job *job)
{
    job->submitted = true;
    mark_outranked();
}

void referee_started(struct job *job, const char *attempt)
{
    world_note("%s starts as %s", job->name, attempt);
    referee.counts.runs++;
    referee.cpu_in_use += job->cpu;
    job->shown_running = false;
    referee_require(++job->copies == 1, VERDICT_TWO_COPIES, job->name);
    referee_require(!job->finished && !map_get(referee.attempts, attempt), VERDICT_RERUN,
                    job->name);
    referee_require(referee.cpu_in_use <= REFEREE_QUOTA, VERDICT_QUOTA, job->name);
    map_put(referee.attempts, attempt, job);
}

void referee_finished(struct job *job)
{
    world_note("%s finishes", job->name);
    job->finished = true;
}

void referee_stopping(struct job *job)
{
    world_note("%s is told to stop", job->name);
    if (job->deleting) {
        referee.counts.deletions++;
    } else if (job->outranked) {
        referee.counts.preemptions++;
        job->outranked = false;
        mark_outranked();
    } else {
        referee.counts.holds++;
        referee_require(job->holds-- > 0, VERDICT_NO_CAUSE, job->name);
    }
}

void referee_gone(struct job *job)
{
    world_note("%s has no pod left", job->name);
    job->copies--;
    referee.cpu_in_use -= job->cpu;
}

static const char *outcome_of(const struct job *job)
{
    return job->fails ? "Failed" : "Succeeded";
}

void referee_shown(const char *name, const char *state)
{
    struct job *job = referee_job(name);
    world_note("%s is shown as %s", name, state);
    bool finished = text_equal(state, "Succeeded") || text_equal(state, "Failed");
    referee_require(!finished || (job->finished && text_equal(state, outcome_of(job))),
                    VERDICT_LOST, name);
    referee_require(finished || !job->shown_finished, VERDICT_RERUN, name);
    job->shown_running = text_equal(state, "Running");
    job->shown_finished = finished;
}

bool referee_all_ended(void)
{
    MAP_EACH (struct job, job, referee.jobs)
        if (job->copies > 0 || !(job->finished || job->deleted))
            return false;
    return true;
}

static void check_job(const struct job *job)
{
    json_auto_t *stored = manager_process_get("Job", job->name);
    if (job->deleted) {
        referee_require(!stored, "a deleted job came back", job->name);
        return;
    }
    const char *state = tree_string(stored, "metadata", "annotations", ANNOTATION_STATE);
    referee_require(text_equal(tree_string(stored, "metadata", "uid"), job->uid), VERDICT_LOST,
                    job->name);
    referee_require(job->finished && text_equal(state, outcome_of(job)), VERDICT_STUCK, job->name);
}

void referee_check_manager(void)
{
    json_auto_t *queue = manager_process_get("ClusterQueue", "default");
    const json_t *flavor = json_array_get(tree_get(queue, "status", "flavorsUsage"), 0);
    const json_t *cpu = tree_find(tree_get(flavor, "resources"), "name", "cpu");
    referee_require(text_equal(tree_string(cpu, "total"), "0"), VERDICT_QUOTA, "the queue");
    MAP_EACH (struct job, job, referee.jobs)
        check_job(job);
}
