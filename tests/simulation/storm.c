#include "tests/simulation/storm.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/hardware.h"
#include "tests/simulation/referee/records.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/network.h"
#include "tests/simulation/world/syncs.h"

#define LONGEST_FAULT (45 * CLOCK_SECOND) /* past lostAfter, and the pause after a start */

static struct {
    bool is_raging;
    struct api_server *attached;
    int commit_trouble; /* percent */
    int64_t last_fault_ends;
} storm;

static void note_end(int64_t duration)
{
    if (world_elapsed() + duration > storm.last_fault_ends)
        storm.last_fault_ends = world_elapsed() + duration;
}

static void freeze(struct event_base *process, int64_t duration)
{
    if (world_elapsed() + duration > process->frozen_until)
        process->frozen_until = world_elapsed() + duration;
}

static void freeze_manager(int cluster, int64_t duration)
{
    (void)cluster;
    freeze(manager_process_loop(), duration);
    records_note_delay(manager_process_loop()->frozen_until);
}

static void slow_down_disk(int cluster, int64_t duration)
{
    (void)cluster;
    syncs_slow_down(duration);
    records_note_delay(world_elapsed() + duration + SYNCS_SLOWEST);
}

static void cut_power(int cluster, int64_t duration)
{
    (void)cluster, (void)duration;
    manager_process_cut_power();
}

static void freeze_agent(int cluster, int64_t duration)
{
    freeze(worker_agent(cluster), duration);
}

static void cut_from_manager(int cluster, int64_t duration)
{
    network_cut(worker_agent(cluster), MANAGER_PROCESS_HOST, duration);
}

static void cut_from_cluster(int cluster, int64_t duration)
{
    network_cut(worker_agent(cluster), plan_clusters[cluster].name, duration);
}

static struct api_server *choose_server(int cluster)
{
    return storm.attached && world_chance(50) ? storm.attached : worker_server(cluster);
}

static void stop_server(int cluster, int64_t duration)
{
    api_server_go_down(choose_server(cluster), duration);
}

static void break_watches(int cluster, int64_t duration)
{
    (void)duration;
    api_server_break_watches(choose_server(cluster), world_chance(60));
}

static void lag_watches(int cluster, int64_t duration)
{
    const char *const resources[] = {NULL, "pods", "nodes", "jobs", "pytorchjobs"};
    const char *plural = resources[world_between(0, COUNT_OF(resources) - 1)];
    api_server_lag_watches(choose_server(cluster), plural, duration);
}

static void stall_scheduler(int cluster, int64_t duration)
{
    duration += world_chance(25) ? PLAN_START_TIMEOUT : 0;
    worker_stall_scheduler(cluster, duration);
    note_end(duration);
}

/* Only a mirror that the manager has seen: Ferry cannot tell any other from one never created. */
static void meddle_with_mirror(int cluster, int64_t duration)
{
    (void)duration;
    struct storage *storage = worker_storage(cluster);
    MAP_EACH (struct attempt, attempt, records.attempts) {
        struct job *job = attempt->job;
        if (attempt->cluster != cluster || !attempt->has_mirror || attempt->outcome ||
            !text_equal(job->shown, "Running") || job->interferences == RECORDS_MOST_INTERFERENCES)
            continue;
        job->interferences++;
        const char *plural = records_kind_of(job)->plural;
        const json_t *mirror = storage_get(storage, plural, job->name);
        if (world_chance(60)) {
            attempt->was_deleted_by_another = true;
            storage_remove(storage, plural, mirror);
            return;
        }
        attempt->was_suspended_by_another = true;
        json_t *changed = json_deep_copy(mirror);
        json_t *spec = tree_get(changed, "spec");
        tree_set(text_equal(plural, "pytorchjobs") ? tree_ensure(spec, "runPolicy") : spec,
                 json_true(), "suspend");
        storage_put(storage, plural, changed);
        return;
    }
}

struct fault {
    const char *name;
    int weight;
    void (*strike)(int cluster, int64_t duration);
};

/* Each list of faults ends with one that has no name. */
static const struct fault software_faults[] = {
    {"frozen managers", 2, freeze_manager},
    {"slow disks", 2, slow_down_disk},
    {"power cuts at any moment", 1, cut_power},
    {"frozen agents", 2, freeze_agent},
    {"agent restarts", 5, worker_crash_agent},
    {"agents cut off from the manager", 3, cut_from_manager},
    {"agents cut off from their cluster", 1, cut_from_cluster},
    {"API servers down", 2, stop_server},
    {"broken watches", 3, break_watches},
    {"lagging watches", 2, lag_watches},
    {"stalled schedulers", 1, stall_scheduler},
    {"tries at meddling with a mirror", 5, meddle_with_mirror},
    {0}};

static const struct fault hardware_faults[] = {{"flapping nodes", 3, hardware_flap},
                                               {"nodes cut off", 3, hardware_cut_off},
                                               {"dead nodes", 3, hardware_die},
                                               {"bad nodes", 2, hardware_go_bad},
                                               {"evictions", 2, hardware_evict},
                                               {"tries at hanging a job", 4, hardware_hang},
                                               {"tries at forgetting a node", 3, hardware_forget},
                                               {"tries at excluding a node", 1, hardware_exclude},
                                               {0}};

static const struct fault *choose_fault(const struct fault *faults)
{
    int total = 0;
    for (const struct fault *fault = faults; fault->name; fault++)
        total += fault->weight;
    const struct fault *fault = faults;
    for (int64_t lot = world_between(1, total); lot > fault->weight; fault++)
        lot -= fault->weight;
    return fault;
}

static void strike(void *faults)
{
    if (!storm.is_raging)
        return;
    const struct fault *fault = choose_fault(faults);
    int cluster = (int)world_between(0, PLAN_CLUSTERS - 1);
    int64_t duration = world_between(1, world_chance(70) ? 4 * CLOCK_SECOND : LONGEST_FAULT);
    account_note("FAULT: %s (%s) for %lld ms", fault->name, plan_clusters[cluster].name,
                 (long long)duration);
    account_count(fault->name);
    note_end(duration);
    fault->strike(cluster, duration);
    world_after(NULL, world_between(1, 12 * CLOCK_SECOND), strike, faults);
}

/* Some storms are mild in each way, so that work gets far enough to meet the other faults. */
static int choose_trouble(int most)
{
    return world_chance(30) ? 0 : (int)world_between(1, most);
}

static void set_create_trouble(int percent)
{
    for (int cluster = 0; cluster < PLAN_CLUSTERS; cluster++)
        api_server_set_create_trouble(worker_server(cluster), percent);
}

void storm_start(struct api_server *attached)
{
    storm = (__typeof__(storm)){.is_raging = true, .attached = attached};
    storm.commit_trouble = choose_trouble(attached ? 3 : 8);
    network_set_trouble(choose_trouble(attached ? 2 : 4));
    set_create_trouble(choose_trouble(60));
    int64_t lot = world_between(0, 4);
    if (lot != 0)
        world_after(NULL, world_between(1, 5 * CLOCK_SECOND), strike, (void *)software_faults);
    if (lot != 1)
        world_after(NULL, world_between(1, 15 * CLOCK_SECOND), strike, (void *)hardware_faults);
}

int64_t storm_stop(void)
{
    storm.is_raging = false;
    network_set_trouble(0);
    set_create_trouble(0);
    note_end(0);
    return storm.last_fault_ends;
}

enum commit_fate storm_decide_commit(void)
{
    return storm.is_raging && world_chance(storm.commit_trouble)
               ? (enum commit_fate)world_between(COMMIT_FAILS, COMMIT_FATES - 1)
               : COMMIT_SUCCEEDS;
}
