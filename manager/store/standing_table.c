#include "manager/store/standing_table.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "manager/store/keeper.h"
#include "manager/store/sql.h"

#define COLUMNS "cluster, node, evidence, suspect_since, excluded_at, excluded_by, excluded_for"

enum column {
    CLUSTER,
    NODE,
    EVIDENCE,
    SUSPECT_SINCE,
    EXCLUDED_AT,
    EXCLUDED_BY,
    EXCLUDED_FOR
};

static const char *const kind_names[] = {"Exit", "Eviction", "NodeLoss", "Device"};

const char *evidence_kind_name(enum evidence_kind kind)
{
    return kind_names[kind];
}

void evidence_list_add(struct evidence_list *list, const struct evidence *evidence)
{
    list->items = memory_resize(list->items, list->count + 1, sizeof *list->items);
    struct evidence *added = &list->items[list->count++];
    *added = *evidence;
    added->namespace = text_copy(evidence->namespace);
    added->name = text_copy(evidence->name);
    added->job_kind = text_copy(evidence->job_kind);
    added->shape = text_copy(evidence->shape);
    added->summary = text_copy(evidence->summary);
}

void evidence_list_remove(struct evidence_list *list, size_t index)
{
    struct evidence *evidence = &list->items[index];
    free(evidence->namespace);
    free(evidence->name);
    free(evidence->job_kind);
    free(evidence->shape);
    free(evidence->summary);
    memmove(evidence, evidence + 1, (--list->count - index) * sizeof *evidence);
}

void evidence_list_release(struct evidence_list *list)
{
    while (list->count > 0)
        evidence_list_remove(list, list->count - 1);
    free(TAKE(list->items));
}

void standing_row_release(struct standing_row *row)
{
    free(row->cluster);
    free(row->node);
    evidence_list_release(&row->evidence);
    free(row->excluded_by);
    free(row->excluded_for);
    *row = (struct standing_row){0};
}

static json_t *encode_evidence(const struct evidence_list *list)
{
    json_t *encoded = json_array();
    for (size_t index = 0; index < list->count; index++) {
        const struct evidence *evidence = &list->items[index];
        json_t *item = json_pack("{sssIsIsisI}", "type", kind_names[evidence->kind], "at",
                                 (json_int_t)evidence->at, "points", (json_int_t)evidence->points,
                                 "uses", (int)evidence->uses, "job", (json_int_t)evidence->job_id);
        tree_set_string(item, evidence->namespace, "namespace");
        tree_set_string(item, evidence->name, "name");
        tree_set_string(item, evidence->job_kind, "kind");
        tree_set_string(item, evidence->shape, "shape");
        tree_set_string(item, evidence->summary, "summary");
        json_array_append_new(encoded, item);
    }
    return encoded;
}

static struct evidence_list decode_evidence(const json_t *encoded)
{
    struct evidence_list list = {0};
    TREE_EACH_ITEM (item, encoded) {
        struct evidence evidence = {.at = tree_integer(item, 0, "at"),
                                    .points = tree_integer(item, 0, "points"),
                                    .uses = (unsigned)tree_integer(item, 0, "uses"),
                                    .job_id = tree_integer(item, 0, "job"),
                                    .namespace = (char *)tree_string(item, "namespace"),
                                    .name = (char *)tree_string(item, "name"),
                                    .job_kind = (char *)tree_string(item, "kind"),
                                    .shape = (char *)tree_string(item, "shape"),
                                    .summary = (char *)tree_string(item, "summary")};
        for (size_t index = 0; index < COUNT_OF(kind_names); index++)
            if (text_equal(tree_string(item, "type"), kind_names[index]))
                evidence.kind = (enum evidence_kind)index;
        evidence_list_add(&list, &evidence);
    }
    return list;
}

struct scan {
    void (*visit)(void *context, struct standing_row *row);
    void *context;
};

static int take_row(sqlite3_stmt *row, void *context, struct error *error)
{
    const struct scan *scan = context;
    json_auto_t *evidence = NULL;
    if (sql_column_json(row, EVIDENCE, &evidence, error) < 0)
        return -1;
    SCOPED(standing_row_release)
    struct standing_row standing = {.cluster = text_copy(sql_column_text(row, CLUSTER)),
                                    .node = text_copy(sql_column_text(row, NODE)),
                                    .evidence = decode_evidence(evidence),
                                    .suspect_since = sql_column_time(row, SUSPECT_SINCE),
                                    .excluded_at = sql_column_time(row, EXCLUDED_AT),
                                    .excluded_by = text_copy(sql_column_text(row, EXCLUDED_BY)),
                                    .excluded_for = text_copy(sql_column_text(row, EXCLUDED_FOR))};
    scan->visit(scan->context, &standing);
    return 0;
}

int standing_table_scan(struct store *store, const char *cluster, const char *node,
                        void (*visit)(void *context, struct standing_row *row), void *context,
                        struct error *error)
{
    struct scan scan = {visit, context};
    if (node)
        return sql_read(store, "SELECT " COLUMNS " FROM standings WHERE cluster = ? AND node = ?",
                        SQL_VALUES(sql_text(cluster), sql_text(node)), take_row, &scan, error);
    if (cluster)
        return sql_read(store, "SELECT " COLUMNS " FROM standings WHERE cluster = ?",
                        SQL_VALUES(sql_text(cluster)), take_row, &scan, error);
    return sql_read(store, "SELECT " COLUMNS " FROM standings", NULL, take_row, &scan, error);
}

int standing_table_scan_excluded(struct store *store,
                                 void (*visit)(void *context, struct standing_row *row),
                                 void *context, struct error *error)
{
    return sql_read(store, "SELECT " COLUMNS " FROM standings WHERE excluded_at IS NOT NULL", NULL,
                    take_row, &(struct scan){visit, context}, error);
}

/* Evidence comes and goes all the time, and is nothing to the keeper. */
static int note_if_excluded(struct store *store, const char *cluster, const char *node,
                            struct error *error)
{
    int found = sql_read(
        store, "SELECT 1 FROM standings WHERE cluster = ? AND node = ? AND excluded_at IS NOT NULL",
        SQL_VALUES(sql_text(cluster), sql_text(node)), NULL, NULL, error);
    if (found > 0)
        keeper_note_change(store);
    return found;
}

int standing_table_delete(struct store *store, const char *cluster, const char *node,
                          struct error *error)
{
    if (node)
        return note_if_excluded(store, cluster, node, error) < 0
                   ? -1
                   : sql_write(store, "DELETE FROM standings WHERE cluster = ? AND node = ?",
                               SQL_VALUES(sql_text(cluster), sql_text(node)), error);
    keeper_note_change(store);
    return sql_write(store, "DELETE FROM standings WHERE cluster = ?",
                     SQL_VALUES(sql_text(cluster)), error);
}

int standing_table_save(struct store *store, const struct standing_row *row, struct error *error)
{
    if (row->excluded_at != CLOCK_NEVER)
        keeper_note_change(store);
    else if (note_if_excluded(store, row->cluster, row->node, error) < 0)
        return -1;
    json_auto_t *evidence = encode_evidence(&row->evidence);
    return sql_write(store, "REPLACE INTO standings (" COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?)",
                     SQL_VALUES(sql_text(row->cluster), sql_text(row->node), sql_json(evidence),
                                sql_time(row->suspect_since), sql_time(row->excluded_at),
                                sql_text(row->excluded_by), sql_text(row->excluded_for)),
                     error);
}
