#include "tests/simulation/scenario.h"

#include "tests/simulation/deployment/old_agent.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/people/admin.h"
#include "tests/simulation/people/errand.h"
#include "tests/simulation/people/node_admin.h"
#include "tests/simulation/people/users.h"
#include "tests/simulation/referee/audit.h"
#include "tests/simulation/referee/failures.h"
#include "tests/simulation/referee/observer.h"
#include "tests/simulation/referee/outcomes.h"
#include "tests/simulation/referee/runs.h"
#include "tests/simulation/referee/stops.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/referee/wire.h"
#include "tests/simulation/storm.h"
#include "tests/simulation/workload.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/disk.h"
#include "tests/simulation/world/network.h"
#include "tests/unit/support.h"

#define ATTACHED_HOST "origins"
#define STORM_LENGTH (WORKLOAD_LENGTH + 40 * CLOCK_SECOND)
#define CALM_PATIENCE (3 * CLOCK_MINUTE)
#define STORM_PATIENCE (15 * CLOCK_MINUTE) /* past the longest that a job keeps off a cluster */

enum {
    STEP_LIMIT = 100000 /* for a loop in which no time passes */
};

static struct {
    struct scenario scenario;
    struct api_server *attached;
    bool counts_commits;
    int commits;
} run;

static enum commit_fate decide_commit(void)
{
    bool is_chosen = run.counts_commits && ++run.commits == run.scenario.commit;
    enum commit_fate fate = is_chosen ? run.scenario.fate : storm_decide_commit();
    if (fate == COMMIT_FAILS)
        records_note_delay(world_elapsed() + 2 * CLOCK_SECOND);
    return fate;
}

static void on_manager_crashed(void)
{
    records_note_manager(true);
}

static void on_manager_started(void)
{
    records_note_manager(false);
    observer_connect();
}

void scenario_pass_time(int64_t duration)
{
    int64_t end = world_elapsed() + duration;
    for (int steps = 0; !verdict_text() && world_elapsed() < end; steps++) {
        int64_t before = world_elapsed();
        if (steps == STEP_LIMIT || !world_step())
            fail_msg("time stands still, with seed %llu", (unsigned long long)run.scenario.seed);
        manager_process_tend();
        if (world_elapsed() > before)
            steps = 0;
    }
}

/* The rule that would be broken if things stayed as they are, or NULL. */
static const char *find_unrest(const char **subject)
{
    *subject = "a request is not answered";
    if (errand_is_any_open() || !observer_is_current() || audit_is_under_way())
        return VERDICT_STUCK;
    const char *broken =
        outcomes_find_unrest(run.attached ? api_server_storage(run.attached) : NULL, subject);
    if (broken)
        return broken;
    *subject = observer_find_busy_queue();
    return *subject ? VERDICT_QUOTA_LEAKED : NULL;
}

static void come_to_rest(int64_t calm_from)
{
    const char *subject = NULL;
    int64_t end = calm_from + (run.scenario.set_piece ? CALM_PATIENCE : STORM_PATIENCE);
    while (!verdict_text() && find_unrest(&subject) && world_elapsed() < end) {
        if (records.was_restored && !errand_is_any_open())
            users_tidy_up();
        if (!run.scenario.set_piece && !errand_is_any_open())
            node_admin_tidy_up();
        scenario_pass_time(CLOCK_SECOND);
    }
    const char *broken = find_unrest(&subject);
    verdict_require(!broken, broken, subject);
}

void scenario_back_up(void)
{
    account_note("a backup is taken");
    manager_process_back_up();
    records.backup_at = world_elapsed();
}

void scenario_lose_data(void)
{
    bool is_restore = run.scenario.setup == SETUP_RESTORE;
    account_note("FAULT: the manager %s", is_restore ? "is restored" : "loses its data");
    account_count(is_restore ? "restores" : "losses of an attached manager's data");
    if (is_restore) {
        manager_process_restore();
    } else {
        manager_process_lose_data();
        admin_connect_clusters();
    }
    records_note_data_loss(is_restore);
}

/* Ferry gives an order without waiting for the write-back, so a job that is caught between the two
 * can run twice. */
static void lose_data_once_written_back(int64_t end)
{
    struct storage *origins = api_server_storage(run.attached);
    while (!verdict_text() && world_elapsed() < end && !outcomes_are_written_back(origins))
        scenario_pass_time(100);
    if (outcomes_are_written_back(origins))
        scenario_lose_data();
}

static void weather_storm(void)
{
    enum setup setup = run.scenario.setup;
    if (world_chance(20)) {
        old_agent_install((int)world_between(0, PLAN_CLUSTERS - 1));
        scenario_pass_time(2 * CLOCK_SECOND);
    }
    int64_t end = world_elapsed() + STORM_LENGTH;
    workload_add_at_random();
    storm_start(run.attached);
    scenario_pass_time(world_between(1, WORKLOAD_LENGTH));
    if (setup == SETUP_RESTORE)
        scenario_back_up();
    scenario_pass_time(world_between(1, end - world_elapsed()));
    if (setup == SETUP_RESTORE)
        scenario_lose_data();
    if (setup == SETUP_DATA_LOSS)
        lose_data_once_written_back(end);
    scenario_pass_time(end - world_elapsed());
    account_note("the storm is over");
    if (setup == SETUP_RESTORE) {
        admin_open_all();
        node_admin_include_all();
    }
}

static void begin(void)
{
    const struct scenario *scenario = &run.scenario;
    bool requeues = scenario->setup == SETUP_REQUEUE;
    disk_begin();
    world_begin(scenario->seed * SETUPS + scenario->setup);
    account_begin(scenario->keeps_account);
    network_begin();
    verdict_begin(scenario->only_rule);
    records_begin(requeues, scenario->setup == SETUP_RESTORE || scenario->setup == SETUP_DATA_LOSS);
    observer_begin();
    audit_begin();
    sabotage_begin(scenario->sabotage, scenario->pretext);
    old_agent_begin();
    wire_begin();
    old_agent_finish_listening();
    for (int cluster = 0; cluster < PLAN_CLUSTERS; cluster++) {
        worker_begin(cluster);
        runs_watch(cluster);
        failures_watch(cluster);
    }
    if (scenario->setup >= SETUP_ATTACHED) {
        run.attached = api_server_create(ATTACHED_HOST);
        outcomes_watch_origins(api_server_storage(run.attached));
    }
    errand_begin(run.attached ? network_url(ATTACHED_HOST) : NULL);
    manager_process_begin(&(struct manager_process_options){
        .attach = run.attached ? api_server_kubeconfig(run.attached) : NULL,
        .keep_mirrors = scenario->set_piece ? CLOCK_SECOND : 20 * CLOCK_SECOND,
        .decide = decide_commit,
        .started = on_manager_started,
        .crashed = on_manager_crashed});
    admin_configure(requeues);
    admin_connect_clusters();
    come_to_rest(0);
    scenario_pass_time(CLOCK_SECOND); /* for the agents to connect */
}

static void end(void)
{
    manager_process_end();
    for (int cluster = 0; cluster < PLAN_CLUSTERS; cluster++)
        worker_end(cluster);
    if (run.attached)
        api_server_destroy(run.attached);
    observer_end();
    records_end();
    world_end();
    disk_end();
}

struct outcome scenario_run(struct scenario scenario)
{
    run = (__typeof__(run)){.scenario = scenario};
    begin();
    run.counts_commits = true;
    if (scenario.set_piece) {
        scenario.set_piece();
        come_to_rest(world_elapsed());
    } else {
        weather_storm();
        come_to_rest(storm_stop());
        /* This shows that no quota has leaked, whatever a status says. */
        workload_fill_every_queue();
        come_to_rest(world_elapsed());
    }
    stops_check_all_recorded();
    audit_everything();
    come_to_rest(world_elapsed());
    end();
    return (struct outcome){verdict_text(), run.commits};
}
