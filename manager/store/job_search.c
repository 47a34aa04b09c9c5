#include "manager/store/job_search.h"

#include "common/base/clock.h"
#include "common/model/job_state.h"
#include "common/model/marks.h"
#include "manager/store/object_table.h"
#include "manager/store/sql.h"

enum {
    STEP_MS = 2,
    ROWS_BETWEEN_CLOCKS = 16
};

#define MARK(map, key) "json_extract(body, '$.metadata." map ".\"" key "\"')"
/* Until the manager has said more of a job, its manifest has its state. */
#define STATE(column, key)                                                                         \
    "CASE WHEN overlay IS NULL THEN " MARK("annotations", key) " ELSE origin_states." column " EN" \
                                                               "D"
#define JOBS "objects LEFT JOIN origin_states USING (id)"
#define LISTED_IN(parameter) " IN (SELECT value FROM json_each(" parameter "))"

/* The tests are a column and not a WHERE, so that every row comes back and a step can end among
 * rows that do not match. The cheap ones come first. */
/* clang-format off */
#define IS_MATCHING                                                                                \
    "CASE WHEN resource" LISTED_IN("?2")                                                           \
    " AND (?3 IS NULL OR namespace" LISTED_IN("?3") ")"                                            \
    " AND (?4 IS NULL OR instr(name, ?4))"                                                         \
    " AND (?5 IS NULL OR " STATE("state", ANNOTATION_STATE) LISTED_IN("?5") ")"               \
    " AND (?6 IS NULL OR ?6 = coalesce(nullif(" MARK("labels", LABEL_QUEUE) ", ''),"               \
    "                                  '" DEFAULT_QUEUE "'))"                                      \
    " AND (?7 IS NULL OR ?7 = " STATE("cluster", ANNOTATION_CLUSTER) ")"                        \
    " THEN 1 END"

static const char among_objects[] =
    "SELECT id, " IS_MATCHING " FROM " JOBS " WHERE id < ?1 ORDER BY id DESC";

/* The few jobs that run are often older than a great many that wait. This table's small rows get
 * past those without reading their manifests. */
static const char among_unfinished[] =
    "SELECT id, CASE WHEN state" LISTED_IN("?5")
    " THEN (SELECT " IS_MATCHING " FROM " JOBS " WHERE objects.id = jobs.id) END"
    " FROM jobs WHERE id < ?1 ORDER BY id DESC";
/* clang-format on */

struct step {
    struct store *store;
    struct job_search *search;
    int (*visit)(void *context, const json_t *job, struct error *error);
    void *context;
    int64_t deadline;
    size_t rows;
};

static bool parse_job(void *job, const struct object_row *row)
{
    *(json_t **)job = tree_parse_stored(row->text, row->length);
    return false;
}

static int visit_row(sqlite3_stmt *row, void *context, struct error *error)
{
    struct step *step = context;
    step->search->before = sqlite3_column_int64(row, 0);
    json_auto_t *job = NULL;
    const struct object_filter filter = {.id = step->search->before};
    if (sqlite3_column_int(row, 1) &&
        object_table_scan(step->store, &filter, parse_job, (void *)&job, error) < 0)
        return -1;
    int verdict = job ? step->visit(step->context, job, error) : 0;
    if (verdict == 0 && (job || ++step->rows % ROWS_BETWEEN_CLOCKS == 0))
        verdict = clock_monotonic() >= step->deadline;
    step->search->exhausted = verdict == 0;
    return verdict;
}

static bool wants_only_unfinished(const struct job_search *search)
{
    return search->states && !tree_contains_string(search->states, job_state_name(JOB_SUCCEEDED)) &&
           !tree_contains_string(search->states, job_state_name(JOB_FAILED));
}

int job_search_step(struct store *store, struct job_search *search,
                    int (*visit)(void *context, const json_t *job, struct error *error),
                    void *context, struct error *error)
{
    struct step step = {store, search, visit, context, clock_monotonic() + STEP_MS, 0};
    search->exhausted = true;
    int rows = sql_read(store, wants_only_unfinished(search) ? among_unfinished : among_objects,
                        SQL_VALUES(sql_integer(search->before), sql_json(search->resources),
                                   sql_json(search->namespaces), sql_text(search->name_part),
                                   sql_json(search->states), sql_text(search->queue),
                                   sql_text(search->cluster)),
                        visit_row, &step, error);
    return rows < 0 ? -1 : 0;
}

int job_search_find_id(struct store *store, const char *resource, const char *namespace,
                       const char *name, int64_t *id, struct error *error)
{
    int result = sql_read_integer(
        store, "SELECT id FROM objects WHERE resource = ? AND namespace = ? AND name = ?",
        SQL_VALUES(sql_text(resource), sql_text(namespace), sql_text(name)), id, error);
    *id = *id == CLOCK_NEVER ? 0 : *id;
    return result;
}
