#include "manager/store/attempt_table.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/store/sql.h"

/* Each list is in the order of `enum column`. */
#define CHANGING_COLUMNS                                                                           \
    "standing_order, progress, cause, created, charged, started_at, ended_at, start_deadline, "    \
    "end_deadline, remove_at, due_at, reason, message, stale_since, doubt, pods, pod_counts, "     \
    "pods_collected, first_failure, warnings, report_digest, status, status_before, "              \
    "stopped_at, short_since, short_set, time_lost, verdict, recoveries_left, incident, "          \
    "incident_at, "                                                                                \
    "no_more_pods, resized_at, confirmed_generation"
#define CHANGING_PLACES                                                                            \
    "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "   \
    "?, ?, ?, ?"
#define FIXED_COLUMNS                                                                              \
    "id, job_id, origin_id, number, api_version, kind, namespace, name, cluster, start_timeout, "  \
    "active_limit, placed_at, placement"
#define SELECT "SELECT " CHANGING_COLUMNS ", " FIXED_COLUMNS ", charged_since FROM attempts "

enum column {
    STANDING_ORDER,
    PROGRESS,
    CAUSE,
    CREATED,
    CHARGED,
    STARTED_AT,
    ENDED_AT,
    START_DEADLINE,
    END_DEADLINE,
    REMOVE_AT,
    DUE_AT,
    REASON,
    MESSAGE,
    STALE_SINCE,
    DOUBT,
    PODS,
    POD_COUNTS,
    PODS_COLLECTED,
    FIRST_FAILURE,
    WARNINGS,
    REPORT_DIGEST,
    STATUS,
    STATUS_BEFORE,
    STOPPED_AT,
    SHORT_SINCE,
    SHORT_SET,
    TIME_LOST,
    VERDICT,
    RECOVERIES_LEFT,
    INCIDENT,
    INCIDENT_AT,
    NO_MORE_PODS,
    RESIZED_AT,
    CONFIRMED_GENERATION,
    ID,
    JOB_ID,
    ORIGIN_ID,
    NUMBER,
    API_VERSION,
    KIND,
    NAMESPACE,
    NAME,
    CLUSTER,
    START_TIMEOUT,
    ACTIVE_LIMIT,
    PLACED_AT,
    PLACEMENT,
    CHARGED_SINCE
};

#define CHANGING_VALUES(row, life, encoded)                                                        \
    sql_text(lifecycle_order_name((life)->order)), sql_text(job_state_name((life)->progress)),     \
        sql_text(lifecycle_cause_name((life)->cause)), sql_integer((life)->created),               \
        sql_integer((life)->charged), sql_time((life)->started_at), sql_time((life)->ended_at),    \
        sql_time((life)->start_deadline), sql_time((life)->end_deadline),                          \
        sql_time((life)->remove_at), sql_time(lifecycle_due_time(life)), sql_text((row)->reason),  \
        sql_text((row)->message), sql_time((row)->stale_since), sql_integer((row)->doubt),         \
        sql_json((encoded).pods), sql_json((encoded).counts), sql_json((encoded).collected),       \
        sql_json((encoded).failure), sql_json((encoded).warnings), sql_text((row)->report_digest), \
        sql_text((life)->charged ? (row)->status : NULL),                                          \
        sql_text((life)->charged ? (row)->status_before : NULL), sql_time((life)->stopped_at),     \
        sql_time((life)->short_since), sql_integer((int64_t)(row)->short_set),                     \
        sql_integer((life)->time_lost), sql_integer((life)->verdict),                              \
        sql_integer((life)->recoveries_left), sql_json((encoded).incident),                        \
        sql_integer((row)->incident_at), sql_integer((row)->no_more_pods),                         \
        sql_integer((row)->resized_at), sql_integer((row)->confirmed_generation)

/* The columns that hold what is known of the pods. Any may be NULL. */
struct encoded_pods {
    json_t *pods, *counts, *collected, *failure, *incident, *warnings;
};

static void release_encoded(struct encoded_pods *encoded)
{
    json_decref(encoded->pods);
    json_decref(encoded->counts);
    json_decref(encoded->collected);
    json_decref(encoded->failure);
    json_decref(encoded->incident);
    json_decref(encoded->warnings);
}

static struct encoded_pods encode_pods(const struct attempt_row *row)
{
    struct encoded_pods encoded = {
        .pods = row->pods.count ? pod_list_encode(&row->pods) : NULL,
        .counts = row->pods_omitted ? pod_counts_encode(&row->pod_counts) : NULL,
        .collected = row->collected_count ? json_object() : NULL,
        .failure = row->first_failure ? pod_failure_encode(row->first_failure) : NULL,
        .incident = row->incident ? pod_failure_encode(row->incident) : NULL,
        .warnings = worker_warnings_encode(&row->warnings)};
    for (size_t index = 0; index < row->collected_count; index++)
        tree_set(encoded.collected, json_integer(row->collected[index].count),
                 row->collected[index].pod_set);
    return encoded;
}

static struct pod_failure *decode_failure(const json_t *encoded)
{
    if (!encoded)
        return NULL;
    struct pod_failure *failure = memory_allocate(sizeof *failure);
    *failure = pod_failure_decode(encoded);
    return failure;
}

static void decode_pods(struct attempt_row *row, const struct encoded_pods *encoded)
{
    row->pods = pod_list_decode(encoded->pods);
    row->pods_omitted = encoded->counts != NULL;
    if (row->pods_omitted)
        row->pod_counts = pod_counts_decode(encoded->counts);
    if (json_object_size(encoded->collected) > 0)
        row->collected =
            memory_allocate_array(json_object_size(encoded->collected), sizeof *row->collected);
    TREE_EACH_MEMBER (pod_set, count, encoded->collected)
        row->collected[row->collected_count++] =
            (struct collected_pods){text_copy(pod_set), tree_as_integer(count, 0)};
    row->first_failure = decode_failure(encoded->failure);
    row->incident = decode_failure(encoded->incident);
    worker_warnings_decode(&row->warnings, encoded->warnings);
}

void attempt_row_release(struct attempt_row *row)
{
    free(row->api_version);
    free(row->kind);
    free(row->namespace);
    free(row->name);
    free(row->cluster);
    free(row->reason);
    free(row->message);
    placement_release(&row->placement);
    pod_list_release(&row->pods);
    pod_counts_release(&row->pod_counts);
    for (size_t index = 0; index < row->collected_count; index++)
        free(row->collected[index].pod_set);
    free(row->collected);
    free(row->first_failure);
    free(row->incident);
    worker_warnings_release(&row->warnings);
    free(row->status);
    free(row->status_before);
    *row = (struct attempt_row){0};
}

int attempt_table_insert(struct store *store, const struct attempt_row *row, struct error *error)
{
    const struct lifecycle_attempt *life = &row->life;
    SCOPED(release_encoded) struct encoded_pods encoded = encode_pods(row);
    json_auto_t *placement = placement_encode(&row->placement);
    return sql_write(
        store,
        "INSERT INTO attempts (" CHANGING_COLUMNS ", " FIXED_COLUMNS ") VALUES (" CHANGING_PLACES
        ", ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        SQL_VALUES(CHANGING_VALUES(row, life, encoded), sql_text(row->id), sql_integer(row->job_id),
                   sql_integer(row->origin_id), sql_integer(row->number),
                   sql_text(row->api_version), sql_text(row->kind), sql_text(row->namespace),
                   sql_text(row->name), sql_text(row->cluster), sql_integer(life->start_timeout),
                   sql_time(life->active_limit), sql_integer(life->placed_at), sql_json(placement)),
        error);
}

int attempt_table_update(struct store *store, const struct attempt_row *row, struct error *error)
{
    SCOPED(release_encoded) struct encoded_pods encoded = encode_pods(row);
    return sql_write(store,
                     "UPDATE attempts SET (" CHANGING_COLUMNS ") = (" CHANGING_PLACES ") "
                     "WHERE id = ?",
                     SQL_VALUES(CHANGING_VALUES(row, &row->life, encoded), sql_text(row->id)),
                     error);
}

int attempt_table_update_charge(struct store *store, const struct attempt_row *row,
                                int64_t charged_since, struct error *error)
{
    json_auto_t *placement = placement_encode(&row->placement);
    return sql_write(store, "UPDATE attempts SET placement = ?, charged_since = ? WHERE id = ?",
                     SQL_VALUES(sql_json(placement), sql_integer(charged_since), sql_text(row->id)),
                     error);
}

int attempt_table_doubt_all(struct store *store, struct error *error)
{
    return sql_write(store, "UPDATE attempts SET created = 1, doubt = ? WHERE charged",
                     SQL_VALUES(sql_integer(DOUBT_RESTORED)), error);
}

int attempt_table_disown(struct store *store, const char *id, struct error *error)
{
    return sql_write(store, "UPDATE attempts SET job_id = 0, origin_id = 0 WHERE id = ?",
                     SQL_VALUES(sql_text(id)), error);
}

int attempt_table_delete(struct store *store, const char *id, struct error *error)
{
    return sql_write(store, "DELETE FROM attempts WHERE id = ?", SQL_VALUES(sql_text(id)), error);
}

int attempt_table_delete_removed(struct store *store, int64_t job_id, struct error *error)
{
    return sql_write(store, "DELETE FROM attempts WHERE job_id = ? AND standing_order = 'none'",
                     SQL_VALUES(sql_integer(job_id)), error);
}

static char *copy_column(sqlite3_stmt *row, enum column column)
{
    return text_copy((const char *)sqlite3_column_text(row, (int)column));
}

/* All but the members that are stored by name. */
static struct lifecycle_attempt read_life(sqlite3_stmt *row)
{
    return (struct lifecycle_attempt){.created = sqlite3_column_int(row, CREATED),
                                      .charged = sqlite3_column_int(row, CHARGED),
                                      .verdict =
                                          (enum failure_verdict)sqlite3_column_int(row, VERDICT),
                                      .recoveries_left = sqlite3_column_int64(row, RECOVERIES_LEFT),
                                      .start_timeout = sql_column_time(row, START_TIMEOUT),
                                      .active_limit = sql_column_time(row, ACTIVE_LIMIT),
                                      .placed_at = sql_column_time(row, PLACED_AT),
                                      .started_at = sql_column_time(row, STARTED_AT),
                                      .stopped_at = sql_column_time(row, STOPPED_AT),
                                      .ended_at = sql_column_time(row, ENDED_AT),
                                      .short_since = sql_column_time(row, SHORT_SINCE),
                                      .time_lost = sqlite3_column_int64(row, TIME_LOST),
                                      .start_deadline = sql_column_time(row, START_DEADLINE),
                                      .end_deadline = sql_column_time(row, END_DEADLINE),
                                      .remove_at = sql_column_time(row, REMOVE_AT)};
}

/* Rows from an earlier release lack these. */
static void fill_in_blanks(struct attempt_row *attempt)
{
    struct lifecycle_attempt *life = &attempt->life;
    if (!attempt->origin_id)
        attempt->origin_id = attempt->job_id;
    if (attempt->charged_since == CLOCK_NEVER)
        attempt->charged_since = life->placed_at;
    if (life->stopped_at == CLOCK_NEVER && lifecycle_is_ending(life))
        life->stopped_at = life->charged ? clock_steady() : life->ended_at;
}

static int take_attempt(sqlite3_stmt *row, void *context, struct error *error)
{
    struct attempt_row *attempt = context;
    attempt_row_release(attempt);
    *attempt = (struct attempt_row){.job_id = sqlite3_column_int64(row, JOB_ID),
                                    .origin_id = sqlite3_column_int64(row, ORIGIN_ID),
                                    .number = sqlite3_column_int64(row, NUMBER),
                                    .api_version = copy_column(row, API_VERSION),
                                    .kind = copy_column(row, KIND),
                                    .namespace = copy_column(row, NAMESPACE),
                                    .name = copy_column(row, NAME),
                                    .cluster = copy_column(row, CLUSTER),
                                    .life = read_life(row),
                                    .reason = copy_column(row, REASON),
                                    .message = copy_column(row, MESSAGE),
                                    .stale_since = sql_column_time(row, STALE_SINCE),
                                    .doubt = (enum attempt_doubt)sqlite3_column_int(row, DOUBT),
                                    .status = copy_column(row, STATUS),
                                    .status_before = copy_column(row, STATUS_BEFORE),
                                    .charged_since = sql_column_time(row, CHARGED_SINCE),
                                    .resized_at = sqlite3_column_int64(row, RESIZED_AT),
                                    .confirmed_generation =
                                        sqlite3_column_int64(row, CONFIRMED_GENERATION),
                                    .no_more_pods = sqlite3_column_int(row, NO_MORE_PODS),
                                    .short_set = (size_t)sqlite3_column_int64(row, SHORT_SET),
                                    .incident_at = sqlite3_column_int64(row, INCIDENT_AT)};
    text_store(attempt->id, sizeof attempt->id, sql_column_text(row, ID));
    text_store(attempt->report_digest, sizeof attempt->report_digest,
               sql_column_text(row, REPORT_DIGEST));
    if (!lifecycle_order_parse(sql_column_text(row, STANDING_ORDER), &attempt->life.order) ||
        !job_state_parse(sql_column_text(row, PROGRESS), &attempt->life.progress) ||
        !lifecycle_cause_parse(sql_column_text(row, CAUSE), &attempt->life.cause))
        return error_set(error, ERROR_INTERNAL, "the database is damaged: attempt %s has no state",
                         attempt->id);
    fill_in_blanks(attempt);
    json_auto_t *placement = NULL;
    SCOPED(release_encoded) struct encoded_pods encoded = {0};
    if (sql_column_json(row, PLACEMENT, &placement, error) < 0 ||
        sql_column_json(row, PODS, &encoded.pods, error) < 0 ||
        sql_column_json(row, POD_COUNTS, &encoded.counts, error) < 0 ||
        sql_column_json(row, PODS_COLLECTED, &encoded.collected, error) < 0 ||
        sql_column_json(row, FIRST_FAILURE, &encoded.failure, error) < 0 ||
        sql_column_json(row, INCIDENT, &encoded.incident, error) < 0 ||
        sql_column_json(row, WARNINGS, &encoded.warnings, error) < 0)
        return -1;
    attempt->placement = placement_decode(placement);
    decode_pods(attempt, &encoded);
    return 1;
}

int attempt_table_find(struct store *store, const char *id, struct attempt_row *row,
                       struct error *error)
{
    return sql_read(store, SELECT "WHERE id = ?", SQL_VALUES(sql_text(id)), take_attempt, row,
                    error);
}

int attempt_table_find_number(struct store *store, int64_t job_id, int64_t number,
                              struct attempt_row *row, struct error *error)
{
    if (number < 0)
        return sql_read(store, SELECT "WHERE job_id = ? ORDER BY number DESC LIMIT 1",
                        SQL_VALUES(sql_integer(job_id)), take_attempt, row, error);
    return sql_read(store, SELECT "WHERE job_id = ? AND number = ?",
                    SQL_VALUES(sql_integer(job_id), sql_integer(number)), take_attempt, row, error);
}

struct scan {
    int (*visit)(void *context, struct attempt_row *row, struct error *error);
    void *context;
};

static int visit_attempt(sqlite3_stmt *row, void *context, struct error *error)
{
    const struct scan *scan = context;
    SCOPED(attempt_row_release) struct attempt_row attempt = {0};
    return take_attempt(row, &attempt, error) < 0 ? -1
                                                  : scan->visit(scan->context, &attempt, error);
}

int attempt_table_scan_owed(struct store *store,
                            int (*visit)(void *context, struct attempt_row *row,
                                         struct error *error),
                            void *context, struct error *error)
{
    /* The inner query has the rows read in the order in which they lie. */
    int rows = sql_read(store,
                        SELECT "WHERE rowid IN (SELECT rowid FROM attempts INDEXED BY "
                               "attempts_owed WHERE (charged OR standing_order = 'remove'))",
                        NULL, visit_attempt, &(struct scan){visit, context}, error);
    return rows < 0 ? -1 : 0;
}

void attempt_ids_release(struct attempt_ids *ids)
{
    free(ids->items);
    *ids = (struct attempt_ids){0};
}

static int take_id(sqlite3_stmt *row, void *context, struct error *error)
{
    (void)error;
    struct attempt_ids *ids = context;
    ids->items = memory_reserve(ids->items, &ids->capacity, ids->count + 1, sizeof *ids->items);
    text_store(ids->items[ids->count++], ATTEMPT_ID_SIZE, sql_column_text(row, 0));
    return 0;
}

int attempt_table_of_job(struct store *store, int64_t job_id, struct attempt_ids *ids,
                         struct error *error)
{
    int rows = sql_read(store, "SELECT id FROM attempts WHERE job_id = ? ORDER BY number",
                        SQL_VALUES(sql_integer(job_id)), take_id, ids, error);
    return rows < 0 ? -1 : 0;
}

int attempt_table_due(struct store *store, int64_t now, int64_t limit, struct attempt_ids *ids,
                      struct error *error)
{
    int rows = sql_read(store, "SELECT id FROM attempts WHERE due_at <= ? ORDER BY due_at LIMIT ?",
                        SQL_VALUES(sql_integer(now), sql_integer(limit)), take_id, ids, error);
    return rows < 0 ? -1 : 0;
}

int attempt_table_first_due(struct store *store, int64_t *due_at, struct error *error)
{
    return sql_read_integer(store, "SELECT min(due_at) FROM attempts WHERE due_at IS NOT NULL",
                            NULL, due_at, error);
}

int payload_table_save(struct store *store, int64_t job_id, const char *payload,
                       struct error *error)
{
    return sql_write(store, "REPLACE INTO payloads VALUES (?, ?)",
                     SQL_VALUES(sql_integer(job_id), sql_text(payload)), error);
}

int payload_table_delete(struct store *store, int64_t job_id, struct error *error)
{
    return sql_write(store, "DELETE FROM payloads WHERE job_id = ?",
                     SQL_VALUES(sql_integer(job_id)), error);
}

int payload_table_read(struct store *store, int64_t job_id, struct buffer *payload,
                       struct error *error)
{
    size_t before = payload->length;
    if (sql_read_text(store, "SELECT body FROM payloads WHERE job_id = ?",
                      SQL_VALUES(sql_integer(job_id)), payload, error) < 0)
        return -1;
    if (payload->length == before)
        return error_set(error, ERROR_INTERNAL, "the database is damaged: job %lld has no mirror",
                         (long long)job_id);
    return 0;
}
