#include "tests/simulation/referee/audit.h"

#include <sys/param.h>

#include "common/base/text.h"
#include "tests/simulation/cluster/machines.h"
#include "tests/simulation/deployment/manager_process.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/referee/failures.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/world/account.h"

#define RETRY_DELAY 500

enum {
    FEWEST_NODES_FOR_SUSPICION = 4, /* from there up to our sizes, one may be suspect */
    ROUNDING = 10                   /* in the milliseconds of a CPU */
};

struct question {
    const char *path;
    void (*judge)(const json_t *answer);
};

static int open_questions;

static void send_question(void *context);

static void on_answer(void *context, int code, json_t *body)
{
    const struct question *question = context;
    if (code != 200) {
        world_after(NULL, RETRY_DELAY, send_question, context);
        return;
    }
    open_questions--;
    question->judge(body);
}

static void send_question(void *context)
{
    const struct question *question = context;
    manager_process_request(
        MANAGER_PROCESS_ANY,
        (struct request){.path = question->path, .context = context, .done = on_answer});
}

static void ask(const struct question *question)
{
    open_questions++;
    send_question((void *)question);
}

static void judge_nodes(const json_t *list)
{
    int suspects[PLAN_CLUSTERS] = {0};
    TREE_EACH_ITEM (item, tree_get(list, "items")) {
        if (!text_equal(tree_string(item, "standing"), "Suspect"))
            continue;
        const char *name = tree_string(item, "name");
        int cluster = plan_find_cluster(tree_string(item, "cluster"));
        int share = machines_count(worker_machines(cluster)) >= FEWEST_NODES_FOR_SUSPICION;
        account_count("sightings of a suspect node");
        verdict_require(
            ++suspects[cluster] <= share &&
                records.clusters[cluster].nodes[machines_number(name)].has_failed_several,
            VERDICT_SUSPICION, name);
    }
}

void audit_nodes(void)
{
    static const struct question question = {"/apis/ferry.dev/v1/workernodes", judge_nodes};
    ask(&question);
}

/* The leader that acknowledged its end may have been replaced already. */
static int64_t latest_release_of(const struct attempt *attempt)
{
    return MIN(attempt->may_lack_history ? attempt->end_shown_at : attempt->released_at,
               world_elapsed());
}

/* From its placing to its release, at its largest. A deleted job may have had attempts unseen. */
static int64_t most_used_by(const struct job *job)
{
    int64_t pod_time = 0;
    MAP_EACH (struct attempt, attempt, records.attempts)
        if (attempt->job == job)
            pod_time += attempt->largest_size * (latest_release_of(attempt) - attempt->since);
    if (job->deleting)
        pod_time = records_most_pods(job) * (world_elapsed() - job->submitted_at);
    return pod_time * job->cpu_each;
}

/* An evicted pod may run beside its replacement, and one that was given up beside anything. */
static bool is_accounted_for(const struct attempt *attempt)
{
    return !attempt->had_incident && !attempt->may_be_written_off && !attempt->was_created_twice;
}

static int64_t least_used_by(const struct job *job)
{
    int64_t pod_time = 0;
    MAP_EACH (struct attempt, attempt, records.attempts)
        if (attempt->job == job && is_accounted_for(attempt) && !attempt->may_lack_history)
            pod_time += attempt->program_time;
    return pod_time * job->cpu_each;
}

static void judge_usage(const json_t *usage)
{
    for (int queue = 0; queue < PLAN_QUEUES; queue++) {
        const char *name = plan_queues[queue].name;
        const json_t *item = tree_find(tree_get(usage, "items"), "queue", name);
        int64_t used = (int64_t)(json_number_value(tree_get(item, "cpuHours")) * CLOCK_HOUR);
        int64_t least = 0, most = 0;
        MAP_EACH (struct job, job, records.jobs) {
            least += job->queue == queue ? least_used_by(job) : 0;
            most += job->queue == queue ? most_used_by(job) : 0;
        }
        verdict_require(used >= least - ROUNDING && used <= most + ROUNDING, VERDICT_USAGE,
                        world_format("%s has %lld, which is not from %lld to %lld", name,
                                     (long long)used, (long long)least, (long long)most));
    }
}

static int64_t milliseconds_in(const json_t *goodput, const char *member)
{
    return (int64_t)(json_number_value(tree_get(goodput, member)) * CLOCK_SECOND + 0.5);
}

/* The manager hears of everything late, so only some of the truth bounds its figures. */
void audit_goodput(const struct job *job, const json_t *details)
{
    const json_t *goodput = tree_get(details, "goodput");
    if (!goodput || !job->outcome || records.loses_data || job->deleting)
        return;
    int64_t waiting = milliseconds_in(goodput, "waitingSeconds");
    int64_t running = milliseconds_in(goodput, "runningSeconds");
    int64_t placed = milliseconds_in(goodput, "startingSeconds") + running +
                     milliseconds_in(goodput, "lostSeconds");
    int64_t age = milliseconds_in(goodput, "ageSeconds");
    int64_t least_placed = 0, most_placed = 0, most_running = 0;
    MAP_EACH (struct attempt, attempt, records.attempts) {
        if (attempt->job != job)
            continue;
        int64_t end = MIN(attempt->released_at, world_elapsed());
        most_placed += end - attempt->since;
        most_running += end - MIN(attempt->created_at, end);
        if (is_accounted_for(attempt) && attempt->charged_pods == 0)
            least_placed += attempt->program_time / attempt->largest_size;
    }
    account_count("goodputs checked");
    verdict_require(waiting >= 0 && waiting + placed == age &&
                        age <= world_elapsed() - job->submitted_at + CLOCK_SECOND &&
                        placed >= least_placed && placed <= most_placed && running <= most_running,
                    VERDICT_GOODPUT, job->name);
}

static void check_exclusions(const struct attempt *attempt)
{
    for (int index = 0; index < KUBELETS_LIMIT; index++) {
        const struct node_record *node = &records.clusters[attempt->cluster].nodes[index];
        if (attempt->since <= node->excluded_from || attempt->seen_at >= node->excluded_until)
            continue;
        account_count("attempts beside an excluded node");
        verdict_require(!(attempt->nodes_used >> index & 1), VERDICT_EXCLUDED, attempt->job->name);
    }
}

void audit_everything(void)
{
    static const struct question usage = {"/apis/ferry.dev/v1/usage?by=queue", judge_usage};
    MAP_EACH (struct attempt, attempt, records.attempts)
        check_exclusions(attempt);
    audit_nodes();
    if (!records.restores)
        ask(&usage);
}

void audit_begin(void)
{
    open_questions = 0;
}

bool audit_is_under_way(void)
{
    return open_questions > 0;
}
