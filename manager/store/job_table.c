#include "manager/store/job_table.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/store/sql.h"

#define COLUMNS                                                                                    \
    "id, state, shape, since, hold, attempts, retries, time_used, avoided, home, origin_id, "      \
    "gate, awaited_cluster, recoveries, goes_first, avoided_nodes, declared_time, time_limit, "    \
    "submitted_at"

void job_row_forget_avoidances(struct job_row *row)
{
    for (size_t index = 0; index < row->avoidance_count; index++) {
        free(row->avoidances[index].cluster);
        free(row->avoidances[index].reason);
    }
    free(TAKE(row->avoidances));
    row->avoidance_count = 0;
}

void job_row_release(struct job_row *row)
{
    job_row_forget_avoidances(row);
    for (size_t index = 0; index < row->avoided_node_count; index++) {
        free(row->avoided_nodes[index].cluster);
        free(row->avoided_nodes[index].node);
    }
    free(row->avoided_nodes);
    free(row->gate);
    free(row->awaited_cluster);
    *row = (struct job_row){0};
}

/* NULL if there are none. New reference. */
static json_t *encode_avoidances(const struct job_row *row)
{
    json_t *encoded = row->avoidance_count ? json_object() : NULL;
    for (size_t index = 0; index < row->avoidance_count; index++) {
        const struct avoidance_row *avoidance = &row->avoidances[index];
        json_t *entry = tree_ensure(encoded, avoidance->cluster);
        tree_set(entry, json_integer(avoidance->until), "until");
        tree_set(entry, json_integer(avoidance->repeats), "count");
        tree_set(entry, avoidance->denials ? json_integer(avoidance->denials) : NULL, "denials");
        tree_set_string(entry, avoidance->reason, "reason");
    }
    return encoded;
}

static void decode_avoidances(struct job_row *row, const json_t *encoded)
{
    if (json_object_size(encoded) > 0)
        row->avoidances = memory_allocate_array(json_object_size(encoded), sizeof *row->avoidances);
    TREE_EACH_MEMBER (cluster, entry, encoded)
        row->avoidances[row->avoidance_count++] =
            (struct avoidance_row){.cluster = text_copy(cluster),
                                   .reason = text_copy(tree_string(entry, "reason")),
                                   .until = tree_integer(entry, 0, "until"),
                                   .repeats = tree_integer(entry, 0, "count"),
                                   .denials = tree_integer(entry, 0, "denials")};
}

/* NULL if there are none. New reference. */
static json_t *encode_avoided_nodes(const struct job_row *row)
{
    json_t *encoded = row->avoided_node_count ? json_array() : NULL;
    for (size_t index = 0; index < row->avoided_node_count; index++) {
        const struct avoided_node *avoided = &row->avoided_nodes[index];
        json_array_append_new(encoded,
                              json_pack("{so so sI}", "cluster", tree_new_string(avoided->cluster),
                                        "node", tree_new_string(avoided->node), "until",
                                        (json_int_t)avoided->until));
    }
    return encoded;
}

static void decode_avoided_nodes(struct job_row *row, const json_t *encoded)
{
    if (json_array_size(encoded) > 0)
        row->avoided_nodes =
            memory_allocate_array(json_array_size(encoded), sizeof *row->avoided_nodes);
    TREE_EACH_ITEM (entry, encoded)
        row->avoided_nodes[row->avoided_node_count++] = (struct avoided_node){
            text_copy(tree_string(entry, "cluster")), text_copy(tree_string(entry, "node")),
            tree_integer(entry, 0, "until")};
}

static int take_job(sqlite3_stmt *row, void *context, struct error *error)
{
    struct job_row *job = context;
    int64_t origin_id = sqlite3_column_int64(row, 10);
    *job =
        (struct job_row){.id = sqlite3_column_int64(row, 0),
                         .life = {.since = sqlite3_column_int64(row, 3),
                                  .hold = sqlite3_column_int(row, 4),
                                  .attempts = sqlite3_column_int64(row, 5),
                                  .retries = sqlite3_column_int64(row, 6),
                                  .time_used = sqlite3_column_int64(row, 7),
                                  .recoveries = sqlite3_column_int64(row, 13),
                                  .goes_first = sqlite3_column_int(row, 14)},
                         .times = {sqlite3_column_int64(row, 16), sqlite3_column_int64(row, 17)},
                         .gate = text_copy((const char *)sqlite3_column_text(row, 11)),
                         .awaited_cluster = text_copy((const char *)sqlite3_column_text(row, 12))};
    int64_t submitted_at = sql_column_time(row, 18);
    job->submitted_at = submitted_at == CLOCK_NEVER ? job->life.since : submitted_at;
    job->origin_id = origin_id ? origin_id : job->id;
    text_store(job->shape, sizeof job->shape, sql_column_text(row, 2));
    text_store(job->home, sizeof job->home, sql_column_text(row, 9));
    if (!job_state_parse(sql_column_text(row, 1), &job->life.state))
        return error_set(error, ERROR_INTERNAL, "the database is damaged: job %lld has no state",
                         (long long)job->id);
    json_auto_t *avoided = NULL;
    json_auto_t *nodes = NULL;
    if (sql_column_json(row, 8, &avoided, error) < 0 || sql_column_json(row, 15, &nodes, error) < 0)
        return -1;
    decode_avoidances(job, avoided);
    decode_avoided_nodes(job, nodes);
    return 0;
}

int job_table_find(struct store *store, int64_t id, struct job_row *row, struct error *error)
{
    return sql_read(store, "SELECT " COLUMNS " FROM jobs WHERE id = ?", SQL_VALUES(sql_integer(id)),
                    take_job, row, error);
}

int job_table_save(struct store *store, const struct job_row *row, struct error *error)
{
    const struct lifecycle_job *life = &row->life;
    json_auto_t *avoided = encode_avoidances(row);
    json_auto_t *nodes = encode_avoided_nodes(row);
    return sql_write(
        store,
        "REPLACE INTO jobs (" COLUMNS
        ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        SQL_VALUES(
            sql_integer(row->id), sql_text(job_state_name(life->state)), sql_text(row->shape),
            sql_integer(life->since), sql_integer(life->hold), sql_integer(life->attempts),
            sql_integer(life->retries), sql_integer(life->time_used), sql_json(avoided),
            sql_text(*row->home ? row->home : NULL), sql_integer(row->origin_id),
            sql_text(row->gate), sql_text(row->awaited_cluster), sql_integer(life->recoveries),
            sql_integer(life->goes_first), sql_json(nodes), sql_integer(row->times.declared),
            sql_integer(row->times.limit), sql_integer(row->submitted_at)),
        error);
}

int job_table_delete(struct store *store, int64_t id, struct error *error)
{
    return sql_write(store, "DELETE FROM jobs WHERE id = ?", SQL_VALUES(sql_integer(id)), error);
}

struct job_scan {
    int (*visit)(void *context, struct job_row *row, struct error *error);
    void *context;
};

static int visit_job(sqlite3_stmt *row, void *context, struct error *error)
{
    const struct job_scan *scan = context;
    SCOPED(job_row_release) struct job_row job = {0};
    return take_job(row, &job, error) < 0 ? -1 : scan->visit(scan->context, &job, error);
}

int job_table_scan(struct store *store,
                   int (*visit)(void *context, struct job_row *row, struct error *error),
                   void *context, struct error *error)
{
    int rows = sql_read(store, "SELECT " COLUMNS " FROM jobs ORDER BY id", NULL, visit_job,
                        &(struct job_scan){visit, context}, error);
    return rows < 0 ? -1 : 0;
}

int shape_table_insert(struct store *store, const char *digest, const char *text,
                       struct error *error)
{
    return sql_write(store, "REPLACE INTO shapes (digest, body) VALUES (?, ?)",
                     SQL_VALUES(sql_text(digest), sql_text(text)), error);
}

int shape_table_delete(struct store *store, const char *digest, struct error *error)
{
    return sql_write(store, "DELETE FROM shapes WHERE digest = ?", SQL_VALUES(sql_text(digest)),
                     error);
}

static int take_shape(sqlite3_stmt *row, void *shape, struct error *error)
{
    json_auto_t *encoded = NULL;
    if (sql_column_json(row, 0, &encoded, error) < 0)
        return -1;
    *(struct shape *)shape = shape_decode(encoded);
    return 1;
}

int shape_table_get(struct store *store, const char *digest, struct shape *shape,
                    struct error *error)
{
    int found = sql_read(store, "SELECT body FROM shapes WHERE digest = ?",
                         SQL_VALUES(sql_text(digest)), take_shape, shape, error);
    if (found == 0)
        return error_set(error, ERROR_INTERNAL, "the database is damaged: shape %s is missing",
                         digest);
    return found < 0 ? -1 : 0;
}

int review_table_save(struct store *store, const char *namespace, unsigned reasons,
                      struct error *error)
{
    if (!reasons)
        return sql_write(store, "DELETE FROM reviews WHERE namespace = ?",
                         SQL_VALUES(sql_text(namespace)), error);
    return sql_write(store, "REPLACE INTO reviews VALUES (?, ?)",
                     SQL_VALUES(sql_text(namespace), sql_integer(reasons)), error);
}

struct review_scan {
    void (*visit)(void *context, const char *namespace, unsigned reasons);
    void *context;
};

static int visit_review(sqlite3_stmt *row, void *context, struct error *error)
{
    (void)error;
    const struct review_scan *scan = context;
    scan->visit(scan->context, sql_column_text(row, 0), (unsigned)sqlite3_column_int(row, 1));
    return 0;
}

int review_table_scan(struct store *store,
                      void (*visit)(void *context, const char *namespace, unsigned reasons),
                      void *context, struct error *error)
{
    int rows = sql_read(store, "SELECT namespace, reasons FROM reviews", NULL, visit_review,
                        &(struct review_scan){visit, context}, error);
    return rows < 0 ? -1 : 0;
}
