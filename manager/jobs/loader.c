#include "manager/jobs/loader.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/jobs/lessons.h"
#include "manager/jobs/resizing.h"
#include "manager/objects/owner.h"

struct note {
    int64_t job_id;
    char attempt[ATTEMPT_ID_SIZE]; /* "" for none */
};

struct loader {
    struct store *store;
    struct scheduler *scheduler;
    struct roster *roster;
    struct attempt_index *attempts;
    struct note *notes; /* of the open transaction, oldest first */
    size_t count;
    size_t capacity;
};

static int load_job(void *context, struct job_row *row, struct error *error)
{
    const struct loader *loader = context;
    return roster_load(loader->roster, row, error);
}

static int join_job(const struct loader *loader, struct attempt *attempt, struct error *error)
{
    SCOPED(roster_close) struct job *job = NULL;
    if (roster_open(loader->roster, attempt->row.job_id, &job, error) < 0)
        return -1;
    if (job && job->row.life.attempts == attempt->row.number)
        roster_join(job, attempt);
    return 0;
}

static int load_attempt(void *context, struct attempt_row *row, struct error *error)
{
    const struct loader *loader = context;
    SCOPED(attempt_index_close) struct attempt *attempt = attempt_index_add(loader->attempts, row);
    attempt_index_refile(attempt);
    if (!attempt->row.life.charged)
        return 0;
    attempt_index_recharge(attempt);
    if (join_job(loader, attempt, error) < 0)
        return -1;
    return resizing_offer(loader->scheduler, attempt, error);
}

int loader_load_all(struct loader *loader, struct error *error)
{
    if (lessons_replay(loader->store, loader->scheduler, error) < 0 ||
        job_table_scan(loader->store, load_job, loader, error) < 0)
        return -1;
    return attempt_table_scan_owed(loader->store, load_attempt, loader, error);
}

static int reload_job(struct loader *loader, const struct note *note, struct error *error)
{
    SCOPED(job_row_release) struct job_row row = {0};
    int found = job_table_find(loader->store, note->job_id, &row, error);
    return found > 0 ? load_job(loader, &row, error) : found;
}

static int reload_attempt(struct loader *loader, const struct note *note, struct error *error)
{
    SCOPED(attempt_row_release) struct attempt_row row = {0};
    if (!*note->attempt || attempt_index_find_owed(loader->attempts, note->attempt))
        return 0;
    int found = attempt_table_find(loader->store, note->attempt, &row, error);
    if (found <= 0 || !attempt_is_owed(&row))
        return found < 0 ? -1 : 0;
    return load_attempt(loader, &row, error);
}

static int reload(struct loader *loader, struct error *error)
{
    for (size_t index = 0; index < loader->count; index++) {
        attempt_index_forget(loader->attempts, loader->notes[index].attempt);
        roster_forget(loader->roster, loader->notes[index].job_id);
    }
    for (size_t index = 0; index < loader->count; index++)
        if (reload_job(loader, &loader->notes[index], error) < 0)
            return -1;
    for (size_t index = 0; index < loader->count; index++)
        if (reload_attempt(loader, &loader->notes[index], error) < 0)
            return -1;
    return 0;
}

static void follow_commit(void *context, const struct error *failure)
{
    struct loader *loader = context;
    struct error error;
    if (failure && reload(loader, &error) < 0)
        objects_give_up(&error);
    loader->count = 0;
}

void loader_note(struct loader *loader, int64_t job_id, const struct attempt *attempt)
{
    loader->notes =
        memory_reserve(loader->notes, &loader->capacity, loader->count + 1, sizeof *loader->notes);
    struct note *note = &loader->notes[loader->count++];
    /* A past attempt changes nothing of its job, which may have another by now. */
    note->job_id = !attempt || attempt->job ? job_id : 0;
    text_store(note->attempt, sizeof note->attempt, attempt ? attempt->row.id : "");
}

void loader_cancel_note(struct loader *loader)
{
    loader->count--;
}

struct loader *loader_create(struct store *store, struct scheduler *scheduler,
                             struct roster *roster, struct attempt_index *attempts)
{
    struct loader *loader = memory_allocate(sizeof *loader);
    *loader = (struct loader){store, scheduler, roster, .attempts = attempts};
    store_on_commit(store, follow_commit, loader);
    return loader;
}

void loader_destroy(struct loader *loader)
{
    store_forget(loader->store, loader);
    free(loader->notes);
    free(loader);
}
