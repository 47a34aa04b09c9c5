#include "tests/simulation/scenario.h"

#include "tests/simulation/deployment/old_agent.h"
#include "tests/simulation/deployment/worker.h"
#include "tests/simulation/outages.h"
#include "tests/simulation/people/admin.h"
#include "tests/simulation/people/errand.h"
#include "tests/simulation/people/node_admin.h"
#include "tests/simulation/people/users.h"
#include "tests/simulation/referee/audit.h"
#include "tests/simulation/referee/failures.h"
#include "tests/simulation/referee/history.h"
#include "tests/simulation/referee/observer.h"
#include "tests/simulation/referee/outcomes.h"
#include "tests/simulation/referee/runs.h"
#include "tests/simulation/referee/stops.h"
#include "tests/simulation/referee/terms.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/referee/wire.h"
#include "tests/simulation/storm.h"
#include "tests/simulation/workload.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/disk.h"
#include "tests/simulation/world/network.h"
#include "tests/unit/support.h"

#define STORM_LENGTH (WORKLOAD_LENGTH + 40 * CLOCK_SECOND)
#define SETTLING_TIME (5 * CLOCK_SECOND)
#define IDLE_TIME (11 * CLOCK_SECOND) /* past the longest interval between the manager's checks */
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

static enum commit_fate decide_commit(int replica)
{
    bool is_chosen = run.counts_commits && ++run.commits == run.scenario.commit;
    enum commit_fate fate = is_chosen ? run.scenario.fate : storm_decide_commit();
    if (fate == COMMIT_POWER_CUT)
        history_note_loss(replica);
    if (fate != COMMIT_SUCCEEDS)
        history_note_hitch(replica, 0);
    if (fate == COMMIT_FAILS)
        records_note_delay(world_elapsed() + 2 * CLOCK_SECOND);
    return fate;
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

/* An agent may have yet to reconnect, and the last statuses and Events are written late. */
static void stay_at_rest(void)
{
    int64_t since = world_elapsed();
    while (!verdict_text() && !wire_has_heard_all_since(since)) {
        verdict_require(world_elapsed() < since + CALM_PATIENCE, VERDICT_STUCK, "an agent is away");
        if (world_elapsed() >= since + CALM_PATIENCE)
            return;
        scenario_pass_time(CLOCK_SECOND);
    }
    scenario_pass_time(SETTLING_TIME);
    terms_expect_rest(true);
    scenario_pass_time(IDLE_TIME);
}

void scenario_fail_next_commit(void)
{
    run.scenario.commit = run.commits + 1;
    run.scenario.fate = COMMIT_FAILS;
}

void scenario_back_up(void)
{
    account_note("a backup is taken");
    manager_process_back_up();
    records.backup_at = world_elapsed();
}

struct api_server *scenario_attached_cluster(void)
{
    return run.attached;
}

void scenario_lose_data(void)
{
    account_note("FAULT: the manager %s", run.attached ? "loses its data" : "is restored");
    if (run.attached) {
        outages_wipe_all();
        return;
    }
    account_count("restores");
    manager_process_restore();
    records_note_data_loss(true);
}

static void weather_storm(void)
{
    enum setup setup = run.scenario.setup;
    bool stops_clocks = setup == SETUP_REPLICAS && world_chance(40);
    if (!stops_clocks && world_chance(20)) {
        old_agent_install((int)world_between(0, PLAN_CLUSTERS - 1));
        scenario_pass_time(2 * CLOCK_SECOND);
    }
    int64_t end = world_elapsed() + STORM_LENGTH;
    workload_add_at_random();
    storm_start(run.attached, stops_clocks);
    scenario_pass_time(world_between(1, WORKLOAD_LENGTH));
    if (setup == SETUP_RESTORE)
        scenario_back_up();
    scenario_pass_time(world_between(1, end - world_elapsed()));
    if (setup == SETUP_RESTORE || setup == SETUP_DATA_LOSS)
        scenario_lose_data();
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
    bool requeues =
        scenario->setup == SETUP_REQUEUE ||
        (scenario->setup == SETUP_REPLICAS && !scenario->set_piece && scenario->seed % 4 == 0);
    disk_begin();
    world_begin(scenario->seed * SETUPS + scenario->setup);
    account_begin(scenario->keeps_account);
    network_begin();
    verdict_begin(scenario->only_rule);
    records_begin(requeues, scenario->setup == SETUP_RESTORE || scenario->setup >= SETUP_DATA_LOSS,
                  scenario->setup == SETUP_RESTORE);
    observer_begin();
    audit_begin();
    sabotage_begin(scenario->sabotage, scenario->pretext);
    terms_begin(scenario->setup >= SETUP_ATTACHED ? PLAN_ATTACHED_CLUSTER : NULL);
    old_agent_begin();
    wire_begin();
    old_agent_finish_listening();
    for (int cluster = 0; cluster < PLAN_CLUSTERS; cluster++) {
        worker_begin(cluster);
        runs_watch(cluster);
        failures_watch(cluster);
    }
    if (scenario->setup >= SETUP_ATTACHED) {
        run.attached = api_server_create(PLAN_ATTACHED_CLUSTER);
        outcomes_watch_origins(api_server_storage(run.attached));
    }
    errand_begin(run.attached ? network_url(PLAN_ATTACHED_CLUSTER) : NULL);
    manager_process_begin(&(struct manager_process_options){
        .count = scenario->setup == SETUP_REPLICAS ? MANAGER_PROCESS_MOST : 1,
        .attach = run.attached ? api_server_kubeconfig(run.attached) : NULL,
        .keep_mirrors = scenario->set_piece ? CLOCK_SECOND : 20 * CLOCK_SECOND,
        .resumes_watches = scenario->seed % 3 != 0,
        .decide = decide_commit,
        .started = terms_note_start,
        .stopped = terms_note_stop});
    history_begin();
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
    terms_end();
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
    if (run.attached)
        stay_at_rest();
    end();
    return (struct outcome){verdict_text(), run.commits};
}
