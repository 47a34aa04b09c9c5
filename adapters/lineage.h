/* Which job an object on a worker comes from, going by its owner and its operator's labels.
 *
 * A stamp alone does not tell: whoever copies a mirror under another name copies the stamp too. To
 * take a job's own pod for a stranger's could run the job twice, so all doubt counts as the job's.
 */
#pragma once

#include "common/document/tree.h"

struct lineage;

/* `owner` is an owner reference, or NULL. Keeps only the little that it needs of either. */
struct lineage *lineage_read(const json_t *owner, const json_t *labels);
void lineage_destroy(struct lineage *lineage);

/* True if the object certainly comes from a job other than this one, which has apiVersion, kind and
 * name. */
bool lineage_is_foreign(const struct lineage *lineage, const json_t *job);
