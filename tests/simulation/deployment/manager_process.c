#include "tests/simulation/deployment/manager_process.h"

#include <sqlite3.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kube/kubeconfig.h"
#include "manager/attach/resuming.h"
#include "manager/auth/admin.h"
#include "manager/manager.h"
#include "manager/store/backup.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/launch.h"
#include "tests/simulation/world/network.h"
#include "tests/simulation/world/syncs.h"
#include "tests/unit/support.h"

#define BACKUP_FOLDER "backup"
#define RETRY_DELAY 500

struct replica {
    struct event_base loop; /* its name is also that of its host and its folder */
    struct network_host host;
    struct manager *manager;
    int64_t starts_at; /* CLOCK_NEVER from then until it has ended */
    int64_t down_until;
    bool is_terminating;
    bool has_ended;
    bool has_lost_power;
    bool has_lost_folder;
};

static struct {
    struct manager_process_options options;
    struct replica replicas[MANAGER_PROCESS_MOST];
    struct network_host balancer;
    struct {
        const struct event_base *client;
        int replica;
        int64_t until;
    } pin;
    const char *token;
} managers;

static int index_of(const struct replica *replica)
{
    return (int)(replica - managers.replicas);
}

/* Commits and crashes */

void manager_process_crash(int index)
{
    struct replica *replica = &managers.replicas[index];
    if (replica->starts_at != CLOCK_NEVER || replica->loop.crashed)
        return;
    replica->loop.crashed = true;
    managers.options.stopped(index);
}

void manager_process_cut_power(int index)
{
    struct replica *replica = &managers.replicas[index];
    replica->has_lost_power = replica->manager != NULL;
    manager_process_crash(index);
}

void manager_process_wipe(int index)
{
    managers.replicas[index].has_lost_folder = true;
    manager_process_crash(index);
}

static void cut_power(void *replica)
{
    manager_process_cut_power(index_of(replica));
}

/* A result other than 0 makes SQLite roll back. */
static int on_commit(void *context)
{
    (void)context;
    int index = manager_process_of(world_process());
    if (index < 0)
        return 0;
    struct replica *replica = &managers.replicas[index];
    if (!replica->manager || replica->loop.crashed)
        return replica->loop.crashed;
    enum commit_fate fate = managers.options.decide(index);
    const char *const words[] = {"commits", "failed commits", "crashes before a commit",
                                 "crashes after a commit", "power cuts during a sync"};
    account_note("(%s)", words[fate]);
    account_count(words[fate]);
    if (fate == COMMIT_CRASH_BEFORE || fate == COMMIT_CRASH_AFTER)
        manager_process_crash(index);
    if (fate == COMMIT_POWER_CUT)
        world_after(NULL, 1, cut_power, replica);
    return fate == COMMIT_FAILS || fate == COMMIT_CRASH_BEFORE;
}

static int on_connection(sqlite3 *database, char **message, const sqlite3_api_routines *routines)
{
    (void)message, (void)routines;
    sqlite3_commit_hook(database, on_commit, NULL);
    return SQLITE_OK;
}

/* Starting */

__typeof__(sources_should_resume) should_resume REPLACES(sources_should_resume);
bool should_resume(size_t links)
{
    bool resumes = managers.options.resumes_watches && links > 0;
    if (resumes)
        account_count("watches that a new term resumed");
    return resumes;
}

static void wake(void *context)
{
    (void)context;
}

static void start_after(struct replica *replica, int64_t delay)
{
    replica->starts_at = world_elapsed() + delay;
    world_after(NULL, delay, wake, NULL);
}

void manager_process_keep_down(int index, int64_t duration)
{
    managers.replicas[index].down_until = world_elapsed() + duration;
    world_after(NULL, duration, wake, NULL);
}

/* An attached manager's admin keeps the first credential, whatever becomes of the folders. */
static void read_token(const struct replica *replica)
{
    struct error error;
    struct kubeconfig_options options = {
        .path = world_format("%s/" ADMIN_KUBECONFIG, replica->loop.name)};
    if ((managers.token && managers.options.attach) || !file_exists(options.path))
        return;
    SCOPED(kubeconfig_release) struct kubeconfig *config = kubeconfig_load(&options, &error);
    if (!config)
        fail_msg("%s", error.message);
    else
        managers.token = world_format("%s", config->token);
}

static void note_end(void *context)
{
    struct replica *replica = context;
    replica->has_ended = true;
}

/* An attached manager does not start while it cannot reach its cluster. */
static void start(void *context)
{
    struct replica *replica = context;
    struct error error;
    struct manager_options options = {.data_folder = replica->loop.name,
                                      .listen = MANAGER_DEFAULT_LISTEN,
                                      .keep_mirrors = managers.options.keep_mirrors,
                                      .retention = {.finished_jobs = CLOCK_NEVER,
                                                    .events = CLOCK_NEVER,
                                                    .watch_bytes = FEED_DEFAULT_BYTES},
                                      .keep_audit = CLOCK_DAY,
                                      .attach.kubeconfig = managers.options.attach,
                                      .context = replica,
                                      .ended = note_end};
    if (managers.options.attach)
        options.attach.webhook_url = network_url(MANAGER_PROCESS_BALANCER);
    if (managers.options.count > 1)
        options.replica_url = network_url(replica->loop.name);
    account_note("the manager starts");
    replica->manager = manager_start(&replica->loop, &options, &error);
    if (replica->loop.crashed)
        return;
    if (replica->manager) {
        read_token(replica);
        managers.options.started(index_of(replica));
    } else if (managers.options.attach) {
        account_note("the manager could not start: %s", error.message);
        managers.options.stopped(index_of(replica));
        replica->has_ended = false;
        start_after(replica, RETRY_DELAY);
    } else {
        fail_msg("%s", error.message);
    }
}

/* Ending */

static void leave(void *context)
{
    const struct replica *replica = context;
    if (replica->is_terminating)
        manager_leave(replica->manager);
}

void manager_process_terminate(int index)
{
    struct replica *replica = &managers.replicas[index];
    if (!manager_process_is_up(index))
        return;
    replica->is_terminating = true;
    world_after(&replica->loop, 0, leave, replica);
}

static void destroy(struct replica *replica)
{
    if (replica->loop.launch)
        launch_resume(&replica->loop);
    if (replica->has_lost_power)
        syncs_save_remains(replica->loop.disk, syncs_frames_on_disk(replica->loop.disk));
    struct event_base *earlier = world_enter(&replica->loop);
    manager_stop(TAKE(replica->manager));
    world_enter(earlier);
    if (replica->has_lost_power)
        syncs_put_back_remains(replica->loop.disk);
    world_reset(&replica->loop);
    replica->is_terminating = replica->has_ended = replica->has_lost_power = false;
}

static void tend(struct replica *replica)
{
    struct error error;
    if (replica->loop.crashed || (replica->manager && replica->has_ended)) {
        if (!replica->loop.crashed && manager_failure(replica->manager)) {
            account_note("%s has failed: %s", replica->loop.name,
                         manager_failure(replica->manager)->message);
            account_count("replicas that gave up");
        }
        if (!replica->loop.crashed)
            managers.options.stopped(index_of(replica));
        destroy(replica);
        start_after(replica, world_between(1, world_chance(75) ? 500 : 20 * CLOCK_SECOND));
    }
    if (replica->has_lost_folder && file_exists(replica->loop.name))
        assert_succeeds(file_remove_tree(replica->loop.name, &error), &error);
    replica->has_lost_folder = false;
    if (world_elapsed() >= replica->starts_at && world_elapsed() >= replica->down_until) {
        replica->starts_at = CLOCK_NEVER;
        world_reset(&replica->loop);
        launch_begin(&replica->loop, start, replica);
    }
}

void manager_process_tend(void)
{
    for (int index = 0; index < managers.options.count; index++)
        tend(&managers.replicas[index]);
}

void manager_process_pin(const struct event_base *client, int index, int64_t duration)
{
    managers.pin = (__typeof__(managers.pin)){client, index, world_elapsed() + duration};
}

/* The balancer's checks are slow to notice a replica that is frozen. */
static struct network_host *balance(const struct event_base *client)
{
    if (client == managers.pin.client && world_elapsed() < managers.pin.until)
        return &managers.replicas[managers.pin.replica].host;
    struct network_host *chosen = &managers.replicas[0].host;
    int64_t total = 0;
    for (int index = 0; managers.options.count > 1 && index < managers.options.count; index++) {
        struct replica *replica = &managers.replicas[index];
        int64_t weight = replica->loop.frozen_until > world_elapsed() ? 1 : 8;
        if (replica->host.handle && world_between(1, total += weight) <= weight)
            chosen = &replica->host;
    }
    return chosen;
}

void manager_process_begin(const struct manager_process_options *options)
{
    memset(&managers, 0, sizeof managers);
    managers.options = *options;
    managers.balancer = (struct network_host){.name = MANAGER_PROCESS_BALANCER, .balance = balance};
    network_add_host(&managers.balancer);
    for (int index = 0; index < options->count; index++) {
        struct replica *replica = &managers.replicas[index];
        const char *name = world_format("replica-%d", index);
        replica->loop = (struct event_base){
            .name = name, .clock_offset = index * CLOCK_HOUR, .disk = syncs_add_disk(name)};
        replica->host = (struct network_host){
            .name = name, .process = &replica->loop, .longest_delay = 40 * CLOCK_SECOND};
        network_add_host(&replica->host);
    }
    sqlite3_auto_extension((void (*)(void))on_connection);
    manager_process_tend();
}

void manager_process_end(void)
{
    for (int index = 0; index < managers.options.count; index++) {
        managers.replicas[index].loop.crashed = true;
        destroy(&managers.replicas[index]);
    }
}

int manager_process_count(void)
{
    return managers.options.count;
}

struct event_base *manager_process_loop(int index)
{
    return &managers.replicas[index].loop;
}

const char *manager_process_host(int index)
{
    return index == MANAGER_PROCESS_ANY ? MANAGER_PROCESS_BALANCER
                                        : managers.replicas[index].host.name;
}

int manager_process_of(const struct event_base *process)
{
    for (int index = 0; index < managers.options.count; index++)
        if (process == manager_process_loop(index))
            return index;
    return -1;
}

bool manager_process_is_up(int index)
{
    const struct replica *replica = &managers.replicas[index];
    return replica->manager && !replica->loop.crashed && !replica->is_terminating;
}

void manager_process_request(int index, struct request request)
{
    for (int other = 0; !managers.token && other < managers.options.count; other++)
        read_token(&managers.replicas[other]);
    request.url = network_url(manager_process_host(index));
    request.token = managers.token;
    request_send(request);
}

/* A single manager's data */

void manager_process_back_up(void)
{
    struct error error;
    assert_succeeds(backup_copy(managers.replicas[0].loop.name, BACKUP_FOLDER, &error), &error);
}

void manager_process_restore(void)
{
    struct error error;
    manager_process_keep_down(0, 1);
    manager_process_wipe(0);
    manager_process_tend();
    assert_succeeds(backup_copy(BACKUP_FOLDER, managers.replicas[0].loop.name, &error), &error);
}
