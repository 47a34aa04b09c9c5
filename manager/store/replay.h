/* A record of the statements that a transaction has run, so that they can be run again: by the same
 * store after a rollback, or on a copy of its database. The record is plain bytes, complete in
 * itself. Replicas of different versions exchange it, so its format may only grow. */
#pragma once

#include "manager/store/sql.h"

struct replay;

struct replay *replay_create(void);
/* Accepts NULL. */
void replay_destroy(struct replay *replay);

/* A statement is recorded in three steps. One that is begun and not ended is left out. `text` is a
 * string literal, a value is not SQL_JSON, and `changes` counts the rows that it changed. */
void replay_begin_statement(struct replay *replay, const char *text);
void replay_add_value(struct replay *replay, const struct sql_value *value);
void replay_end_statement(struct replay *replay, uint32_t changes);

/* Valid until the record next changes. */
const char *replay_bytes(const struct replay *replay, size_t *length);

/* Runs records on one connection, and keeps their statements prepared. */
struct replayer;

struct replayer *replayer_create(sqlite3 *database);
/* Accepts NULL. */
void replayer_destroy(struct replayer *replayer);

/* Stops at the first statement that fails. ERROR_CONFLICT means that the record does not fit the
 * database: a statement is refused, or changes another number of rows than it first did. */
int replayer_run(struct replayer *replayer, const char *bytes, size_t length, struct error *error);
