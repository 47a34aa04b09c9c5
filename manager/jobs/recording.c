#include "manager/jobs/recording.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "common/base/search_tree.h"
#include "common/base/text.h"
#include "manager/jobs/parts.h"
#include "manager/jobs/record.h"
#include "manager/jobs/roster.h"
#include "manager/store/record_table.h"
#include "manager/store/work_table.h"

#define SETTING_HAS_RECORDS "has records"

struct entry {
    int64_t origin_id;
    int64_t commit; /* that holds its record */
    int64_t since;  /* monotonic */
    RB_ENTRY(entry) link;
    TAILQ_ENTRY(entry) by_age;
};

static int compare_entries(const struct entry *left, const struct entry *right)
{
    return (left->origin_id > right->origin_id) - (left->origin_id < right->origin_id);
}

RB_HEAD(entries, entry);
SEARCH_TREE_FUNCTIONS(entries, entry, link, compare_entries)

struct recording {
    struct jobs *jobs;
    struct entries due;
    TAILQ_HEAD(, entry) by_age;
    size_t count;
    int64_t *changed; /* the origins whose entries the open transaction has changed */
    size_t changed_count;
    size_t changed_capacity;
};

static struct entry *find_entry(struct recording *recording, int64_t origin_id)
{
    return RB_FIND(entries, &recording->due, &(struct entry){.origin_id = origin_id});
}

static void add_entry(void *context, int64_t origin_id)
{
    struct recording *recording = context;
    struct entry *entry = find_entry(recording, origin_id);
    if (!entry) {
        entry = memory_allocate(sizeof *entry);
        *entry = (struct entry){origin_id, .since = clock_monotonic()};
        RB_INSERT(entries, &recording->due, entry);
        TAILQ_INSERT_TAIL(&recording->by_age, entry, by_age);
        recording->count++;
    }
    entry->commit = store_commit_number(recording->jobs->store);
}

static void remove_entry(struct recording *recording, int64_t origin_id)
{
    struct entry *entry = find_entry(recording, origin_id);
    if (!entry)
        return;
    RB_REMOVE(entries, &recording->due, entry);
    TAILQ_REMOVE(&recording->by_age, entry, by_age);
    recording->count--;
    free(entry);
}

static void note_change(struct recording *recording, int64_t origin_id)
{
    recording->changed = memory_reserve(recording->changed, &recording->changed_capacity,
                                        recording->changed_count + 1, sizeof origin_id);
    recording->changed[recording->changed_count++] = origin_id;
}

static void follow_commit(void *context, const struct error *failure)
{
    struct recording *recording = context;
    for (size_t index = 0; failure && index < recording->changed_count; index++) {
        SCOPED(record_row_release) struct record_row row = {0};
        struct error error;
        if (record_table_find(recording->jobs->store, recording->changed[index], &row, &error) < 0)
            objects_give_up(&error);
        if (row.is_due)
            add_entry(recording, recording->changed[index]);
        else
            remove_entry(recording, recording->changed[index]);
    }
    recording->changed_count = 0;
}

bool recording_is_due(const struct jobs *jobs, int64_t origin_id)
{
    return find_entry(jobs->recording, origin_id);
}

struct recording_backlog recording_backlog(const struct jobs *jobs)
{
    const struct entry *oldest = TAILQ_FIRST(&jobs->recording->by_age);
    return (struct recording_backlog){jobs->recording->count,
                                      oldest ? clock_monotonic() - oldest->since : 0};
}

int64_t *recording_list_due(const struct jobs *jobs, size_t *count)
{
    int64_t *ids = memory_allocate_array(jobs->recording->count + 1, sizeof *ids);
    const struct entry *entry;
    *count = 0;
    TAILQ_FOREACH (entry, &jobs->recording->by_age, by_age)
        ids[(*count)++] = entry->origin_id;
    return ids;
}

void due_record_release(struct due_record *due)
{
    free(due->text);
    *due = (struct due_record){0};
}

int recording_read_due(struct jobs *jobs, int64_t origin_id, struct due_record *due,
                       struct error *error)
{
    const struct entry *entry = find_entry(jobs->recording, origin_id);
    SCOPED(record_row_release) struct record_row row = {0};
    if (!entry)
        return 0;
    if (record_table_find(jobs->store, origin_id, &row, error) < 0)
        return -1;
    *due = (struct due_record){true, entry->commit <= store_durable_number(jobs->store),
                               TAKE(row.wanted)};
    return 0;
}

static int want(struct jobs *jobs, int64_t origin_id, const char *text, struct error *error)
{
    note_change(jobs->recording, origin_id);
    if (record_table_want(jobs->store, origin_id, text, error) < 0)
        return -1;
    add_entry(jobs->recording, origin_id);
    return 0;
}

/* For the caller to free(). */
static char *compose(struct jobs *jobs, const struct job_row *job,
                     const struct attempt_row *attempt, struct error *error)
{
    bool may_have_work = attempt->number > 1 || attempt->life.created || !attempt->life.charged;
    json_auto_t *work = may_have_work ? work_table_read(jobs->store, job->id, error) : NULL;
    return may_have_work && !work ? NULL : record_encode(job, work, attempt);
}

int recording_renew(struct jobs *jobs, const struct job_row *job, const struct attempt_row *attempt,
                    struct error *error)
{
    SCOPED_FREE char *text = compose(jobs, job, attempt, error);
    return text ? want(jobs, job->origin_id, text, error) : -1;
}

int recording_replace(struct jobs *jobs, int64_t origin_id, const json_t *record,
                      struct error *error)
{
    SCOPED_FREE char *text = tree_dump(record);
    return want(jobs, origin_id, text, error);
}

int recording_compare(struct jobs *jobs, int64_t origin_id, const json_t *record,
                      enum record_standing *standing, struct error *error)
{
    SCOPED(record_row_release) struct record_row row = {0};
    if (record_table_find(jobs->store, origin_id, &row, error) < 0)
        return -1;
    SCOPED_FREE char *text = tree_dump(record);
    json_auto_t *settled = tree_parse_stored_text(row.settled);
    *standing = text_equal(text, row.wanted) || text_equal(text, row.settled) ? RECORD_KNOWN
                : record_attempt_number(record) > record_attempt_number(settled)
                    ? RECORD_OF_LATER_ATTEMPT
                    : RECORD_UNKNOWN;
    return 0;
}

int recording_settle(struct jobs *jobs, int64_t origin_id, const json_t *record,
                     struct error *error)
{
    SCOPED_FREE char *text = tree_dump(record);
    return record_table_settle(jobs->store, origin_id, text, error);
}

static int release_orders(struct jobs *jobs, int64_t job_id, struct error *error)
{
    SCOPED(attempt_ids_release) struct attempt_ids ids = {0};
    if (attempt_table_of_job(jobs->store, job_id, &ids, error) < 0)
        return -1;
    for (size_t index = 0; index < ids.count; index++) {
        const struct attempt *attempt = attempt_index_find_owed(jobs->attempts, ids.items[index]);
        if (!attempt)
            continue;
        struct job_change change = stream_change_of_attempt(attempt);
        change.type = JOB_RECORDED;
        if (stream_record(jobs->stream, &change, error) < 0)
            return -1;
    }
    return 0;
}

int recording_drop(struct jobs *jobs, int64_t origin_id, bool forgets, struct error *error)
{
    bool was_due = recording_is_due(jobs, origin_id);
    note_change(jobs->recording, origin_id);
    remove_entry(jobs->recording, origin_id);
    if ((forgets ? record_table_delete : record_table_confirm)(jobs->store, origin_id, error) < 0)
        return -1;
    return was_due ? release_orders(jobs, origin_id, error) : 0;
}

int recording_confirm(struct jobs *jobs, int64_t origin_id, struct error *error)
{
    SCOPED(record_row_release) struct record_row row = {0};
    if (record_table_find(jobs->store, origin_id, &row, error) < 0 ||
        (row.wanted && !text_equal(row.wanted, row.settled) &&
         record_table_settle(jobs->store, origin_id, row.wanted, error) < 0))
        return -1;
    return recording_drop(jobs, origin_id, !row.wanted, error);
}

int recording_repeat(struct jobs *jobs, int64_t origin_id, struct error *error)
{
    SCOPED(record_row_release) struct record_row row = {0};
    if (record_table_find(jobs->store, origin_id, &row, error) < 0)
        return -1;
    return row.is_due ? 0 : want(jobs, origin_id, row.settled, error);
}

/* When an attempt starts is worth a write only if the job has a limit that counts from then. */
static bool alters_record(const struct job_change *change)
{
    if (change->type == JOB_RECHARGED)
        return change->attempt->row.placement.generation != change->placement_before->generation;
    const struct job_step *step = &change->step;
    const struct lifecycle_attempt *before = &step->attempt_before, *after = &step->attempt_after;
    return change->type == JOB_STEPPED && change->attempt &&
           (step->event.type == EVENT_PLACE || before->order != after->order ||
            before->cause != after->cause || before->verdict != after->verdict ||
            step->effects.release ||
            (before->started_at != after->started_at && after->end_deadline != CLOCK_NEVER));
}

/* The attempt of a job that had finished before has given up its charge. */
static int follow_late_release(struct jobs *jobs, int64_t origin_id, struct error *error)
{
    if (roster_find(jobs->roster, origin_id))
        return 0;
    SCOPED(record_row_release) struct record_row row = {0};
    int found = record_table_find(jobs->store, origin_id, &row, error);
    return found > 0 ? want(jobs, origin_id, NULL, error) : found;
}

/* An edit or a resume may have cleared what the job keeps off, or its claim to go first. Its last
 * attempt may be known only from its record. */
static int follow_waiting_job(struct jobs *jobs, const struct job_row *job, struct error *error)
{
    SCOPED(record_row_release) struct record_row row = {0};
    SCOPED(record_release) struct record last = {0};
    if (record_table_find(jobs->store, job->origin_id, &row, error) < 0)
        return -1;
    const char *present = row.is_due ? row.wanted : row.settled;
    json_auto_t *encoded = tree_parse_stored_text(present);
    if (!encoded || !record_decode(encoded, &last) || last.attempt.life.charged)
        return 0;
    SCOPED_FREE char *text = compose(jobs, job, &last.attempt, error);
    if (!text)
        return -1;
    return text_equal(text, present) ? 0 : want(jobs, job->origin_id, text, error);
}

static int follow_change(void *context, const struct job_change *change, struct error *error)
{
    const struct recording *recording = context;
    struct jobs *jobs = recording->jobs;
    const struct job *job = change->job;
    if (change->type == JOB_REMOVED)
        return recording_drop(jobs, change->origin_id, true, error);
    if (!job)
        return change->step.effects.release ? follow_late_release(jobs, change->origin_id, error)
                                            : 0;
    bool finishes = change->type == JOB_STEPPED && job_state_is_finished(job->row.life.state);
    if (finishes && !(change->attempt && change->attempt->row.life.charged))
        return want(jobs, change->origin_id, NULL, error);
    if (!job->attempt && job->row.life.attempts > 0 &&
        (change->type == JOB_EDITED || (change->type == JOB_STEPPED && !change->attempt)))
        return follow_waiting_job(jobs, &job->row, error);
    return finishes || alters_record(change)
               ? recording_renew(jobs, &job->row, &change->attempt->row, error)
               : 0;
}

/* Its orders have left already, so its record is settled before it is written. */
static int record_older_job(struct jobs *jobs, int64_t id, struct error *error)
{
    SCOPED(roster_close) struct job *job = NULL;
    SCOPED(attempt_row_release) struct attempt_row last = {0};
    int found = attempt_table_find_number(jobs->store, id, -1, &last, error);
    if (found <= 0 || roster_open(jobs->roster, id, &job, error) < 0)
        return found == 0 ? 0 : -1;
    SCOPED_FREE char *text = compose(jobs, &job->row, &last, error);
    if (!text || record_table_settle(jobs->store, id, text, error) < 0)
        return -1;
    return want(jobs, id, text, error);
}

int recording_has_begun(struct store *store, struct error *error)
{
    SCOPED_FREE char *value = NULL;
    return store_get_setting(store, SETTING_HAS_RECORDS, &value, error) < 0 ? -1 : value != NULL;
}

int recording_load(struct recording *recording, struct error *error)
{
    struct jobs *jobs = recording->jobs;
    if (!jobs->options.attached)
        return 0;
    int has_begun = recording_has_begun(jobs->store, error);
    if (has_begun != 0)
        return has_begun < 0 ? -1 : record_table_scan_due(jobs->store, add_entry, recording, error);
    for (const struct roster_entry *entry = roster_next(jobs->roster, 0); entry;
         entry = roster_next(jobs->roster, entry->id))
        if (record_older_job(jobs, entry->id, error) < 0)
            return -1;
    return store_set_setting(jobs->store, SETTING_HAS_RECORDS, "yes", error);
}

struct recording *recording_create(struct jobs *jobs)
{
    struct recording *recording = memory_allocate(sizeof *recording);
    recording->jobs = jobs;
    TAILQ_INIT(&recording->by_age);
    if (jobs->options.attached)
        stream_subscribe(jobs->stream,
                         (struct stream_subscriber){recording, .record = follow_change});
    store_on_commit(jobs->store, follow_commit, recording);
    return recording;
}

void recording_destroy(struct recording *recording)
{
    store_forget(recording->jobs->store, recording);
    SEARCH_TREE_DESTROY(entries, &recording->due, free);
    free(recording->changed);
    free(recording);
}
