#include "tests/unit/manager/replication/rig.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/kube/certificate.h"
#include "manager/relay/peers.h"
#include "manager/store/job_usage_table.h"
#include "manager/store/sql.h"

static void handle(void *context, struct http_request *request)
{
    const struct replica *replica = context;
    struct error error;
    assert_succeeds(peers_check(replica->rig->peers, request, &error), &error);
    if (replica->replication)
        replication_handle(replica->replication, request);
    else
        http_reply(request, 503, "text/plain", "", 0);
}

void rig_start(struct replica *replica)
{
    struct error error;
    replica->replication = replication_create(replica->rig->loop, replica->folder, &error);
    assert_succeeds(replica->replication ? 0 : -1, &error);
    replication_join(replica->replication, replica->rig->peers, replica->name, replica->url);
}

void rig_stop(struct replica *replica)
{
    replication_destroy(TAKE(replica->replication));
    replica->store = NULL;
}

static void add_replica(struct rig *rig, struct replica *replica, char name, const char *pair)
{
    struct error error;
    *replica = (struct replica){
        .rig = rig, .name = {name}, .folder = text_format("%s/%c", rig->folder, name)};
    struct http_server_options options = {.listen = "127.0.0.1:0",
                                          .certificate_file = pair,
                                          .key_file = pair,
                                          .handle = handle,
                                          .context = replica};
    replica->server = http_server_create(rig->loop, &options, &error);
    assert_succeeds(replica->server ? peers_listen(rig->peers, replica->server, &error) : -1,
                    &error);
    replica->url = text_format("https://127.0.0.1:%d", http_server_port(replica->server));
    rig_start(replica);
}

int rig_set_up(void **state)
{
    struct error error;
    signal(SIGPIPE, SIG_IGN);
    struct rig *rig = *state = memory_allocate(sizeof *rig);
    *rig = (struct rig){.loop = event_base_new(),
                        .folder = test_folder_create(),
                        .epoch = 100,
                        .random = 1,
                        .digests = json_object(),
                        .notes_digests = true};
    rig->peers = peers_create(rig->loop, RIG_SECRET);
    SCOPED(certificate_release) struct certificate pair = {0};
    assert_succeeds(certificate_create_authority("x", clock_now(), CLOCK_DAY, &pair, &error),
                    &error);
    SCOPED_FREE char *both = text_format("%s%s", pair.certificate, pair.key);
    SCOPED_FREE char *path = text_format("%s/both.pem", rig->folder);
    assert_succeeds(file_write(path, both, strlen(both), 0600, &error), &error);
    add_replica(rig, &rig->a, 'a', path);
    add_replica(rig, &rig->b, 'b', path);
    add_replica(rig, &rig->c, 'c', path);
    return 0;
}

int rig_tear_down(void **state)
{
    struct rig *rig = *state;
    struct replica *replicas[] = {&rig->a, &rig->b, &rig->c};
    for (size_t index = 0; index < COUNT_OF(replicas); index++) {
        rig_stop(replicas[index]);
        http_server_destroy(replicas[index]->server);
        free(replicas[index]->folder);
        free(replicas[index]->url);
    }
    peers_destroy(rig->peers);
    event_base_free(rig->loop);
    json_decref(rig->digests);
    test_folder_remove(rig->folder);
    free(rig);
    return 0;
}

static void mix(uint64_t *digest, const void *bytes, size_t length)
{
    for (size_t index = 0; index < length; index++)
        *digest = (*digest ^ ((const unsigned char *)bytes)[index]) * UINT64_C(1099511628211);
}

static json_int_t digest_table(sqlite3 *database, const char *table, bool has_rowid)
{
    SCOPED_FREE char *query = text_format("SELECT %s* FROM %s", has_rowid ? "rowid, " : "", table);
    sqlite3_stmt *row = NULL;
    assert_int_equal(sqlite3_prepare_v2(database, query, -1, &row, NULL), SQLITE_OK);
    uint64_t digest = 1;
    int code = 0;
    while ((code = sqlite3_step(row)) == SQLITE_ROW)
        for (int column = 0; column < sqlite3_column_count(row); column++) {
            int type = sqlite3_column_type(row, column);
            double real = type == SQLITE_FLOAT ? sqlite3_column_double(row, column) : 0;
            const void *bytes = sqlite3_column_blob(row, column);
            mix(&digest, &type, sizeof type);
            mix(&digest, &real, sizeof real);
            mix(&digest, bytes, (size_t)sqlite3_column_bytes(row, column));
        }
    assert_int_equal(code, SQLITE_DONE);
    sqlite3_finalize(row);
    return (json_int_t)(digest >> 1);
}

/* A digest of each table, rowids included, read with a connection of its own. */
static char *digest_folder(const char *folder)
{
    SCOPED_FREE char *path = text_format("%s/" STORE_FILE, folder);
    sqlite3 *database = NULL;
    assert_int_equal(sqlite3_open_v2(path, &database, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    sqlite3_busy_timeout(database, 10000);
    sqlite3_stmt *table = NULL;
    assert_int_equal(sqlite3_prepare_v2(database,
                                        "SELECT name, sql NOT LIKE '%WITHOUT ROWID%' FROM "
                                        "sqlite_master WHERE type = 'table' ORDER BY name",
                                        -1, &table, NULL),
                     SQLITE_OK);
    json_auto_t *digests = json_object();
    while (sqlite3_step(table) == SQLITE_ROW) {
        const char *name = sql_column_text(table, 0);
        json_object_set_new(
            digests, name,
            json_integer(digest_table(database, name, sqlite3_column_int(table, 1))));
    }
    sqlite3_finalize(table);
    sqlite3_close(database);
    assert_non_null(json_object_get(digests, "settings"));
    return tree_dump(digests);
}

static void note_digest(void *context, const struct error *failure)
{
    const struct replica *leader = context;
    if (failure || !leader->rig->notes_digests)
        return;
    SCOPED_FREE char *digest = digest_folder(leader->folder);
    json_object_set_new(leader->rig->digests, digest, json_true());
}

void rig_lead(struct replica *replica)
{
    struct error error;
    int64_t last_epoch = replica->rig->epoch++;
    replica->store = replication_lead(replica->replication, last_epoch + 1, last_epoch, &error);
    assert_succeeds(replica->store ? 0 : -1, &error);
    note_digest(replica, NULL);
    store_on_commit(replica->store, note_digest, replica);
}

void rig_resign(struct replica *replica)
{
    replication_resign(replica->replication);
    replica->store = NULL;
}

struct outcome {
    bool has_come;
    bool is_copied;
};

static void note_outcome(void *outcome, bool is_copied)
{
    *(struct outcome *)outcome = (struct outcome){true, is_copied};
}

bool rig_await_hand_over(struct replica *replica, int64_t limit)
{
    struct outcome outcome = {0};
    replication_hand_over(replica->replication, limit, note_outcome, &outcome);
    assert_false(outcome.has_come);
    RUN_UNTIL(replica->rig, outcome.has_come);
    return outcome.is_copied;
}

bool rig_hand_over(struct replica *replica)
{
    bool is_copied = rig_await_hand_over(replica, CLOCK_HOUR);
    rig_resign(replica);
    return is_copied;
}

void rig_follow(struct replica *standby, const struct replica *leader)
{
    replication_follow(standby->replication, leader ? leader->url : NULL, standby->rig->epoch);
}

static void note_done(void *is_done)
{
    *(bool *)is_done = true;
}

void rig_seek_better(struct replica *candidate)
{
    struct rig *rig = candidate->rig;
    json_auto_t *urls =
        test_json("['%s', '%s', '%s', 'nonsense']", rig->a.url, rig->b.url, rig->c.url);
    bool is_done = false;
    int64_t epoch = ++rig->epoch;
    while (!replication_seek_better(candidate->replication, urls, epoch, note_done, &is_done)) {
        rig_follow(candidate, NULL);
        event_base_loop(rig->loop, EVLOOP_ONCE);
    }
    assert_true(is_done);
}

struct standby_facts rig_facts(const struct replica *leader, const struct replica *standby)
{
    const struct standbys *standbys = replication_standbys(leader->replication);
    for (size_t index = 0; index < standbys_count(standbys); index++)
        if (text_equal(standbys_get(standbys, index).name, standby->name))
            return standbys_get(standbys, index);
    return (struct standby_facts){.lag = CLOCK_NEVER};
}

static bool has_everything(const struct replica *leader, const struct replica *standby)
{
    struct standby_facts facts = rig_facts(leader, standby);
    return facts.is_connected && facts.lag_commits == 0;
}

void rig_await_copy(const struct replica *leader, const struct replica *standby)
{
    struct error error;
    store_commit(leader->store, &error);
    RUN_UNTIL(leader->rig, has_everything(leader, standby));
    SCOPED_FREE char *original = digest_folder(leader->folder);
    SCOPED_FREE char *copy = digest_folder(standby->folder);
    assert_string_equal(copy, original);
}

void rig_check_copy(const struct replica *standby)
{
    if (rig_count_files(standby, STORE_FILE) == 0)
        return;
    SCOPED_FREE char *digest = digest_folder(standby->folder);
    assert_non_null(json_object_get(standby->rig->digests, digest));
}

int64_t rig_inode(const struct replica *replica)
{
    SCOPED_FREE char *path = text_format("%s/" STORE_FILE, replica->folder);
    struct stat found;
    assert_int_equal(stat(path, &found), 0);
    return (int64_t)found.st_ino;
}

size_t rig_count_files(const struct replica *replica, const char *pattern)
{
    SCOPED_FREE char *path = text_format("%s/%s", replica->folder, pattern);
    glob_t found = {0};
    size_t count = glob(path, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

size_t rig_random(struct rig *rig, size_t limit)
{
    rig->random = rig->random * UINT64_C(6364136223846793005) + 1442695040888963407;
    return (size_t)(rig->random >> 33) % limit;
}

static int stop_at_first(sqlite3_stmt *row, void *context, struct error *error)
{
    (void)row, (void)context, (void)error;
    return 1;
}

static void write_within_savepoint(struct store *store, int64_t key, struct error *error)
{
    sql_write(store, "SAVEPOINT trial", NULL, error);
    sql_write(store, "DELETE FROM audit WHERE at > ?", SQL_VALUES(sql_integer(key)), error);
    if (key % 8 > 0)
        sql_write(store, "ROLLBACK TO trial", NULL, error);
    sql_write(store, "RELEASE trial", NULL, error);
}

/* Failures are left to the store, which undoes their transactions. */
static void write_something(struct rig *rig, struct store *store)
{
    struct error error;
    int64_t key = (int64_t)rig_random(rig, 40);
    double real = (double)rig_random(rig, 1000) / 7;
    json_auto_t *document = test_json("{'n': %d, 'text': 'é\\n'}", (int)key);
    switch (rig_random(rig, 10)) {
    case 0:
    case 1:
        sql_write(store, "INSERT INTO audit VALUES (NULL, ?, '', '', 'v', 'r', '', '', ?)",
                  SQL_VALUES(sql_integer(key), sql_json(document)), &error);
        break;
    case 2:
        sql_write(store, "REPLACE INTO shapes VALUES (?, ?)",
                  SQL_VALUES(sql_integer(key), sql_json(document)), &error);
        break;
    case 3:
        if (sql_write(store, "DELETE FROM shapes WHERE digest = ?", SQL_VALUES(sql_integer(key)),
                      &error) == 0)
            store_next_revision(store);
        break;
    case 4:
    case 5:
        sql_write(store,
                  "INSERT INTO job_usage (job_id, kind, namespace, name, queue, submitted_at, "
                  "changed_at, outcome, attempts) VALUES (?1, '', '', '', '', ?2, ?1, ?3, 1) "
                  "ON CONFLICT DO UPDATE SET gpu = gpu + ?4",
                  SQL_VALUES(sql_integer(key), sql_integer(INT64_MIN + key),
                             sql_text(key % 2 ? "Failed" : NULL), sql_real(&real)),
                  &error);
        break;
    case 6:
        job_usage_table_prune(store, key / 4, &error);
        break;
    case 7:
        write_within_savepoint(store, key, &error);
        break;
    case 8:
        if (store_set_setting(store, "mark", "", &error) == 0)
            sql_read(store, "UPDATE audit SET at = at - 1 WHERE at < ? RETURNING id",
                     SQL_VALUES(sql_integer(key)), stop_at_first, NULL, &error);
        break;
    default:
        if (key % 4 == 0)
            sql_write(store, "INSERT INTO shapes VALUES ('x', NULL)", NULL, &error);
    }
}

void rig_work(struct replica *leader, size_t statements)
{
    struct rig *rig = leader->rig;
    struct error error;
    for (size_t index = 0; index < statements; index++) {
        write_something(rig, leader->store);
        if (rig_random(rig, 4) == 0)
            event_base_loop(rig->loop, EVLOOP_NONBLOCK | EVLOOP_ONCE);
        if (rig_random(rig, 12) == 0)
            store_commit(leader->store, &error);
    }
    store_commit(leader->store, &error);
}

void rig_write_large(struct replica *leader, int64_t row, size_t size)
{
    struct error error;
    SCOPED_FREE char *text = memory_allocate(size + 1);
    memset(text, 'a' + (int)rig_random(leader->rig, 26), size);
    assert_succeeds(sql_write(leader->store, "REPLACE INTO payloads VALUES (?, ?)",
                              SQL_VALUES(sql_integer(row), sql_text(text)), &error),
                    &error);
    int64_t commit = store_commit_number(leader->store);
    RUN_UNTIL(leader->rig, store_durable_number(leader->store) >= commit);
}
