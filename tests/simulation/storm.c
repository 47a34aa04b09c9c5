#include "tests/simulation/storm.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/hardware.h"
#include "tests/simulation/outages.h"
#include "tests/simulation/referee/records.h"
#include "tests/simulation/referee/terms.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/network.h"

#define LONGEST_FAULT (45 * CLOCK_SECOND) /* past lostAfter, and the pause after a start */

static struct {
    bool is_raging;
    struct api_server *attached;
    bool stops_clocks;
    int replica;
    int commit_trouble; /* percent */
    int64_t last_fault_ends;
} storm;

static void note_end(int64_t duration)
{
    if (world_elapsed() + duration > storm.last_fault_ends)
        storm.last_fault_ends = world_elapsed() + duration;
}

static int choose_replica(void)
{
    return world_chance(60) ? terms_leader() : (int)world_between(0, manager_process_count() - 1);
}

/* The replica that a fault strikes is chosen beforehand. */
static void freeze_manager(int cluster, int64_t duration)
{
    (void)cluster;
    outages_freeze(storm.replica, duration);
}

static void slow_down_disk(int cluster, int64_t duration)
{
    (void)cluster;
    outages_slow_down_disk(storm.replica, duration);
}

static void cut_power(int cluster, int64_t duration)
{
    (void)cluster, (void)duration;
    outages_cut_power(storm.replica);
}

static void freeze_agent(int cluster, int64_t duration)
{
    world_freeze(worker_agent(cluster), duration);
}

static void restart_agent(int cluster, int64_t duration)
{
    if (!storm.stops_clocks)
        worker_crash_agent(cluster, duration);
}

static void cut_from_manager(int cluster, int64_t duration)
{
    network_cut(worker_agent(cluster), MANAGER_PROCESS_BALANCER, duration);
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

/* Faults among replicas */

static void crash_replica(int cluster, int64_t duration)
{
    (void)cluster;
    manager_process_crash(storm.replica);
    manager_process_keep_down(storm.replica, duration);
}

static void hand_over(int cluster, int64_t duration)
{
    (void)cluster, (void)duration;
    outages_hand_over(storm.replica);
}

static void wipe_replica(int cluster, int64_t duration)
{
    (void)cluster, (void)duration;
    outages_wipe(storm.replica);
}

static void wipe_all(int cluster, int64_t duration)
{
    (void)cluster, (void)duration;
    outages_wipe_all();
}

/* These last long enough for another replica to take over, more often than not. */
static int64_t outlast_lease(int64_t duration)
{
    duration += world_chance(70) ? 5 * CLOCK_SECOND : 0;
    note_end(duration);
    return duration;
}

static void pause_replica(int cluster, int64_t duration)
{
    freeze_manager(cluster, outlast_lease(duration));
}

static void cut_replica_from_cluster(int cluster, int64_t duration)
{
    (void)cluster;
    outages_cut_from_cluster(storm.replica, outlast_lease(duration));
}

static void cut_replica_from_peers(int cluster, int64_t duration)
{
    (void)cluster;
    outages_cut_from_peers(storm.replica, duration);
}

static void cut_replica_from_agent(int cluster, int64_t duration)
{
    outages_cut_from_agent(storm.replica, cluster, duration);
}

static void lose_a_stale_leader(void *context)
{
    (void)context;
    account_note("FAULT: replica-%d is lost", terms_leader());
    outages_wipe(terms_leader());
}

/* Whoever takes over has a copy from long before. */
static void let_copies_fall_behind(int cluster, int64_t duration)
{
    (void)cluster;
    duration = outlast_lease(duration);
    outages_cut_from_copying(terms_leader(), duration);
    world_after(NULL, duration, lose_a_stale_leader, NULL);
}

/* Nothing tells it that it has been replaced, unless it is what its successor writes on the jobs.
 */
static void isolate_replica(int cluster, int64_t duration)
{
    (void)cluster;
    duration = outlast_lease(duration);
    (world_chance(60) ? outages_cut_from_news : outages_cut_from_lease)(storm.replica, duration);
    outages_cut_from_peers(storm.replica, duration);
}

static void restart_attached_server(int cluster, int64_t duration)
{
    (void)cluster;
    api_server_go_down(storm.attached, duration);
}

/* An agent may be on the same suspended machine, or be led to no other replica. */
static void stop_clock(int cluster, int64_t duration)
{
    if (!storm.stops_clocks)
        return;
    account_count("stopped clocks");
    duration = outlast_lease(duration % (10 * CLOCK_SECOND));
    outages_freeze_with_clock(storm.replica, duration);
    int64_t lot = world_between(0, 3);
    if (lot == 0)
        world_freeze_with_clock(worker_agent(cluster), duration);
    if (lot <= 1)
        manager_process_pin(worker_agent(cluster), storm.replica, duration + 5 * CLOCK_SECOND);
    if (world_chance(80))
        isolate_replica(cluster, duration + 5 * CLOCK_SECOND);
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
    {"agent restarts", 5, restart_agent},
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

static const struct fault replica_faults[] = {
    {"crashed replicas", 4, crash_replica},
    {"power cuts at any moment", 1, cut_power},
    {"paused replicas", 3, pause_replica},
    {"hand-overs", 4, hand_over},
    {"wiped replicas", 3, wipe_replica},
    {"copies that fell behind", 5, let_copies_fall_behind},
    {"wipes of every replica", 1, wipe_all},
    {"replicas cut off from the attached cluster", 2, cut_replica_from_cluster},
    {"replicas cut off from their peers", 2, cut_replica_from_peers},
    {"replicas cut off from an agent", 1, cut_replica_from_agent},
    {"replicas cut off from all news", 2, isolate_replica},
    {"restarts of the attached API server", 2, restart_attached_server},
    {"tries at stopping a clock", 10, stop_clock},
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
    storm.replica = choose_replica();
    account_note("FAULT: %s (%s, replica-%d) for %lld ms", fault->name, plan_clusters[cluster].name,
                 storm.replica, (long long)duration);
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

void storm_start(struct api_server *attached, bool stops_clocks)
{
    storm =
        (__typeof__(storm)){.is_raging = true, .attached = attached, .stops_clocks = stops_clocks};
    bool has_replicas = manager_process_count() > 1;
    storm.commit_trouble = choose_trouble(has_replicas ? 1 : attached ? 3 : 8);
    network_set_trouble(choose_trouble(attached ? 2 : 4));
    set_create_trouble(choose_trouble(60));
    if (attached)
        api_server_set_write_trouble(attached, choose_trouble(15));
    if (has_replicas)
        world_after(NULL, world_between(1, 15 * CLOCK_SECOND), strike, (void *)replica_faults);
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
    if (storm.attached)
        api_server_set_write_trouble(storm.attached, 0);
    note_end(0);
    return storm.last_fault_ends;
}

enum commit_fate storm_decide_commit(void)
{
    return storm.is_raging && world_chance(storm.commit_trouble)
               ? (enum commit_fate)world_between(COMMIT_FAILS, COMMIT_FATES - 1)
               : COMMIT_SUCCEEDS;
}
