/* Running SQL, for the files of this folder. Statements are string literals, prepared once, and
 * take their values only as parameters. */
#pragma once

#include <sqlite3.h>

#include "common/document/tree.h"
#include "manager/store/store.h"

struct sql_value {
    enum {
        SQL_END,
        SQL_NULL,
        SQL_INTEGER,
        SQL_REAL,
        SQL_TEXT,
        SQL_JSON
    } type;
    int64_t integer;
    const void *pointer; /* borrowed until the statement ends */
};

#define SQL_VALUES(...) ((const struct sql_value[]){__VA_ARGS__, {SQL_END, 0, NULL}})

struct sql_value sql_integer(int64_t value);
struct sql_value sql_real(const double *value);
/* CLOCK_NEVER and NULL pointers are stored as NULL. */
struct sql_value sql_time(int64_t value);
struct sql_value sql_text(const char *text);
struct sql_value sql_json(const json_t *value);

/* Runs a statement in the open transaction, beginning one if need be. `values` may be NULL. The
 * store may roll it back and run it again, and standbys run it on their copies. So it must not use
 * random numbers or the time, and a LIMIT in it needs an ORDER BY that leaves no ties. */
int sql_write(struct store *store, const char *text, const struct sql_value *values,
              struct error *error);

/* Calls `visit` on each row. It returns 0 to go on, 1 to stop, or -1 with an error, and must not
 * write. The result is the number of rows visited. */
typedef int sql_visitor(sqlite3_stmt *row, void *context, struct error *error);
int sql_read(struct store *store, const char *text, const struct sql_value *values,
             sql_visitor *visit, void *context, struct error *error);

/* Reads one integer, or CLOCK_NEVER if there is no row or it holds NULL. */
int sql_read_integer(struct store *store, const char *text, const struct sql_value *values,
                     int64_t *result, struct error *error);
/* Appends one text to `result`, or nothing if there is no row or it holds NULL. */
int sql_read_text(struct store *store, const char *text, const struct sql_value *values,
                  struct buffer *result, struct error *error);

int64_t sql_column_time(sqlite3_stmt *row, int column);
/* "" for NULL. Valid during the visit. */
const char *sql_column_text(sqlite3_stmt *row, int column);
/* A new reference in `*value`, or NULL for NULL. */
int sql_column_json(sqlite3_stmt *row, int column, json_t **value, struct error *error);
