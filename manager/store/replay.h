/* A copy of the statements that a transaction has run, so that they can be run again. */
#pragma once

#include "manager/store/sql.h"

struct replay;

struct replay *replay_create(void);
/* Accepts NULL. */
void replay_destroy(struct replay *replay);

/* Copies the values, which may be NULL. `text` is a string literal. */
void replay_add(struct replay *replay, const char *text, const struct sql_value *values);
/* Runs them in order, and stops at the first that fails. */
int replay_run(const struct replay *replay, struct store *store, struct error *error);
