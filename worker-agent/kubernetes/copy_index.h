/* Which attempts have a placement that names each of Ferry's copies, so that finding out whether
 * one is in use does not take a look at every attempt. It does no I/O. */
#pragma once

#include "common/model/report.h"

struct copy_index;
/* One attempt's entries. */
struct copy_uses;

struct copy_index *copy_index_create(void);
/* Every attempt's entries must have been removed. */
void copy_index_destroy(struct copy_index *index);

/* Enters the copies that the origin's stamp names. NULL if there are none. */
struct copy_uses *copy_index_add(struct copy_index *index, const struct report_origin *origin,
                                 const void *attempt);
/* Accepts NULL. */
void copy_index_remove(struct copy_index *index, struct copy_uses *uses);

/* True if `needs` holds for some attempt that names this copy. */
bool copy_index_has_user(struct copy_index *index, const char *kind, const char *namespace,
                         const char *name, bool (*needs)(const void *attempt));
