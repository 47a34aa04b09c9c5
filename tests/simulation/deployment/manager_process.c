#include "tests/simulation/deployment/manager_process.h"

#include <sqlite3.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kube/kubeconfig.h"
#include "manager/auth/admin.h"
#include "manager/auth/serving.h"
#include "manager/manager.h"
#include "manager/store/backup.h"
#include "manager/timekeeper.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/network.h"
#include "tests/simulation/world/syncs.h"
#include "tests/unit/support.h"

#define DATA_FOLDER "data"
#define BACKUP_FOLDER "backup"

static struct {
    struct manager_process_options options;
    struct event_base loop;
    struct network_host host;
    const char *url;
    const char *token;
    struct manager *manager;
    bool is_due;
    bool is_copying;
    bool has_lost_power;
} process;

/* In place of the HTTP server, TLS and the keeping of the clock */

struct http_server *http_server_create(struct event_base *loop,
                                       const struct http_server_options *options,
                                       struct error *error)
{
    (void)loop, (void)error;
    process.host.handle = options->handle;
    process.host.context = options->context;
    return (struct http_server *)&process.host;
}

void http_server_destroy(struct http_server *server)
{
    (void)server;
    process.host.handle = NULL;
    network_close_streams(&process.host);
}

int http_server_port(const struct http_server *server)
{
    (void)server;
    return 443;
}

int http_server_reload(struct http_server *server, const char *certificate_file,
                       const char *key_file, struct error *error)
{
    (void)server, (void)certificate_file, (void)key_file;
    return error_set(error, ERROR_INTERNAL, "the simulation has no certificate to reload");
}

__typeof__(serving_prepare) prepare_nothing REPLACES(serving_prepare);
int prepare_nothing(const struct serving_options *options, struct serving *serving,
                    struct error *error)
{
    (void)options, (void)error;
    serving->host = text_copy(MANAGER_PROCESS_HOST ".invalid");
    return 0;
}

__typeof__(serving_refresh) refresh_nothing REPLACES(serving_refresh);
int refresh_nothing(struct serving *serving, struct error *error)
{
    (void)serving, (void)error;
    return 0;
}

__typeof__(timekeeper_start) keep_no_time REPLACES(timekeeper_start);
struct timekeeper *keep_no_time(struct event_base *loop, struct store *store, struct error *error)
{
    (void)store, (void)error;
    return (struct timekeeper *)loop;
}

__typeof__(timekeeper_stop) stop_nothing REPLACES(timekeeper_stop);
void stop_nothing(struct timekeeper *keeper)
{
    (void)keeper;
}

/* Commits and crashes */

static void crash(void)
{
    process.loop.crashed = true;
    process.options.crashed();
}

void manager_process_cut_power(void)
{
    if (!process.manager)
        return;
    process.has_lost_power = true;
    crash();
}

static void cut_power(void *context)
{
    (void)context;
    manager_process_cut_power();
}

/* A result other than 0 makes SQLite roll back. */
static int on_commit(void *context)
{
    (void)context;
    if (!process.manager || process.is_copying || process.loop.crashed)
        return process.loop.crashed && !process.is_copying;
    enum commit_fate fate = process.options.decide();
    const char *const words[] = {"commits", "failed commits", "crashes before a commit",
                                 "crashes after a commit", "power cuts during a sync"};
    account_note("(%s)", words[fate]);
    account_count(words[fate]);
    if (fate == COMMIT_CRASH_BEFORE || fate == COMMIT_CRASH_AFTER)
        crash();
    if (fate == COMMIT_POWER_CUT)
        world_after(NULL, 1, cut_power, NULL);
    return fate == COMMIT_FAILS || fate == COMMIT_CRASH_BEFORE;
}

static int on_connection(sqlite3 *database, char **message, const sqlite3_api_routines *routines)
{
    (void)message, (void)routines;
    sqlite3_commit_hook(database, on_commit, NULL);
    return SQLITE_OK;
}

static void become_due(void *context)
{
    (void)context;
    process.is_due = true;
}

static void start_later(void)
{
    world_after(NULL, world_between(1, world_chance(75) ? 500 : 20 * CLOCK_SECOND), become_due,
                NULL);
}

static void read_token(void)
{
    struct error error;
    struct kubeconfig_options options = {.path = DATA_FOLDER "/" ADMIN_KUBECONFIG};
    SCOPED(kubeconfig_release) struct kubeconfig *config = kubeconfig_load(&options, &error);
    if (!config)
        fail_msg("%s", error.message);
    else
        process.token = world_format("%s", config->token);
}

/* An attached manager does not start while it cannot reach its cluster. */
static void start(void)
{
    struct error error;
    struct manager_options options = {.data_folder = DATA_FOLDER,
                                      .listen = MANAGER_DEFAULT_LISTEN,
                                      .keep_mirrors = process.options.keep_mirrors,
                                      .retention = {.finished_jobs = CLOCK_NEVER,
                                                    .events = CLOCK_NEVER,
                                                    .watch_bytes = FEED_DEFAULT_BYTES},
                                      .keep_audit = CLOCK_DAY,
                                      .attach.kubeconfig = process.options.attach};
    account_note("the manager starts");
    process.is_due = false;
    process.manager = manager_start(&process.loop, &options, &error);
    if (process.manager) {
        read_token();
        process.options.started();
    } else if (process.options.attach) {
        account_note("the manager could not start: %s", error.message);
        world_after(NULL, 500, become_due, NULL);
    } else {
        fail_msg("%s", error.message);
    }
}

void manager_process_begin(const struct manager_process_options *options)
{
    memset(&process, 0, sizeof process);
    process.options = *options;
    process.url = network_url(MANAGER_PROCESS_HOST);
    process.host = (struct network_host){
        .name = MANAGER_PROCESS_HOST, .process = &process.loop, .longest_delay = 40 * CLOCK_SECOND};
    network_add_host(&process.host);
    syncs_begin(DATA_FOLDER);
    sqlite3_auto_extension((void (*)(void))on_connection);
    start();
}

void manager_process_end(void)
{
    process.loop.crashed = true;
    manager_stop(process.manager);
    process.manager = NULL;
    process.loop = (struct event_base){0};
}

void manager_process_tend(void)
{
    if (process.loop.crashed) {
        if (process.has_lost_power)
            syncs_save_remains(syncs_frames_on_disk());
        manager_process_end();
        if (process.has_lost_power)
            syncs_put_back_remains();
        process.has_lost_power = false;
        start_later();
    } else if (process.is_due) {
        start();
    }
}

struct event_base *manager_process_loop(void)
{
    return &process.loop;
}

void manager_process_request(struct request request)
{
    request.url = process.url;
    request.token = process.token;
    request_send(request);
}

/* Its data */

static void copy_data(const char *source, const char *target)
{
    struct error error;
    process.is_copying = true;
    assert_succeeds(backup_copy(source, target, &error), &error);
    process.is_copying = false;
}

void manager_process_back_up(void)
{
    copy_data(DATA_FOLDER, BACKUP_FOLDER);
}

void manager_process_lose_data(void)
{
    struct error error;
    if (process.manager) {
        crash();
        manager_process_tend();
    }
    assert_succeeds(file_remove_tree(DATA_FOLDER, &error), &error);
}

void manager_process_restore(void)
{
    manager_process_lose_data();
    copy_data(BACKUP_FOLDER, DATA_FOLDER);
}
