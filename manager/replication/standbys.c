#include "manager/replication/standbys.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "manager/replication/errands.h"
#include "manager/replication/frames.h"
#include "manager/replication/journal.h"
#include "manager/replication/serving.h"
#include "manager/store/leading.h"

/* How long, and how much, a new term keeps its first commits for standbys that have yet to come. */
#define WELCOME_TIME CLOCK_MINUTE
#define WELCOME_BYTES (JOURNAL_MOST_BYTES / 4)
/* Once one standby has everything, a hand-over waits this much more for the others. */
#define STRAGGLING INT64_C(100)

struct standby {
    struct standbys *standbys;
    char *name;
    char *url;
    char *version;
    char *problem;
    char *url_problem; /* may be NULL, as may the next */
    char *other_flags;
    struct supply *supply; /* NULL while it is away */
    int64_t commit;        /* the last that it has of this database's, or SUPPLY_NO_COMMIT */
    int64_t heard_at;
    int64_t behind_since; /* CLOCK_NEVER while it has everything */
};

struct standbys {
    struct supply_source source;
    struct standby **items;
    size_t count;
    size_t capacity;
    struct timer *beat;
    int64_t welcomes_until;

    struct timer *awaiting;
    void (*awaited)(void *context, bool is_copied); /* NULL unless a hand-over waits */
    void *awaited_context;
};

static int64_t durable_commit(const struct standbys *standbys)
{
    return store_durable_commit(standbys->source.store);
}

static void record(void *context, int64_t commit, const char *bytes, size_t length)
{
    journal_add(((struct standbys *)context)->source.journal, commit, bytes, length);
}

/* True if the journal has, or will have, every commit after this one. */
static bool can_go_on_from(const struct standbys *standbys, int64_t commit)
{
    const struct supply_source *source = &standbys->source;
    return store_is_recording(source->store) &&
           (commit == source->ancestry->commit || journal_get(source->journal, commit + 1));
}

/* The commit after which the journal is of use to it, or INT64_MAX. */
static int64_t needs_after(const struct standby *standby)
{
    if (can_go_on_from(standby->standbys, standby->commit))
        return standby->commit;
    return standby->supply ? supply_position(standby->supply) : INT64_MAX;
}

static void trim_journal(struct standbys *standbys)
{
    struct supply_source *source = &standbys->source;
    if (clock_monotonic() < standbys->welcomes_until &&
        journal_bytes(source->journal) < WELCOME_BYTES)
        return;
    standbys->welcomes_until = INT64_MIN;
    int64_t unneeded = INT64_MAX;
    for (size_t index = 0; index < standbys->count; index++) {
        int64_t after = needs_after(standbys->items[index]);
        unneeded = after < unneeded ? after : unneeded;
    }
    journal_drop_through(source->journal, unneeded);
    if (unneeded == INT64_MAX)
        store_set_recorder(source->store, NULL, NULL);
}

static void measure_lag(struct standby *standby)
{
    const struct journal_entry *lacked =
        journal_get(standby->standbys->source.journal, standby->commit + 1);
    if (standby->commit >= durable_commit(standby->standbys))
        standby->behind_since = CLOCK_NEVER;
    else if (lacked)
        standby->behind_since = lacked->made_at;
    else if (standby->behind_since == CLOCK_NEVER)
        standby->behind_since = clock_monotonic();
}

static bool is_copied(const struct standbys *standbys)
{
    for (size_t index = 0; index < standbys->count; index++)
        if (standbys->items[index]->commit >= durable_commit(standbys))
            return true;
    return false;
}

static void end_awaiting(void *context)
{
    struct standbys *standbys = context;
    void (*awaited)(void *context, bool is_copied) = standbys->awaited;
    standbys->awaited = NULL;
    awaited(standbys->awaited_context, is_copied(standbys));
}

static void review_awaiting(struct standbys *standbys)
{
    if (!standbys->awaited)
        return;
    bool is_any_coming = false;
    for (size_t index = 0; index < standbys->count; index++) {
        const struct standby *standby = standbys->items[index];
        is_any_coming |= standby->supply && standby->commit < durable_commit(standbys);
    }
    if (!is_any_coming || is_copied(standbys))
        timer_start_within(standbys->awaiting, is_any_coming ? STRAGGLING : 0);
}

void standbys_await(struct standbys *standbys, int64_t limit,
                    void (*done)(void *context, bool is_copied), void *context)
{
    standbys->awaited = done;
    standbys->awaited_context = context;
    timer_start(standbys->awaiting, limit);
    for (size_t index = 0; index < standbys->count; index++)
        if (standbys->items[index]->supply)
            supply_hurry(standbys->items[index]->supply);
    review_awaiting(standbys);
}

static void note_ended(void *context, const struct error *failure)
{
    struct standby *standby = context;
    standby->supply = NULL;
    if (failure) {
        text_replace(&standby->problem, failure->message);
        log_warning("standby %s is not being kept up to date: %s", standby->name, failure->message);
    } else {
        log_info("standby %s has left", standby->name);
    }
    review_awaiting(standby->standbys);
}

static void note_durable(void *context, const struct error *failure)
{
    (void)failure;
    struct standbys *standbys = context;
    for (size_t index = 0; index < standbys->count; index++) {
        struct standby *standby = standbys->items[index];
        measure_lag(standby);
        if (standby->supply)
            supply_advance(standby->supply);
    }
    trim_journal(standbys);
}

static void free_standby(struct standby *standby)
{
    supply_destroy(standby->supply);
    free(standby->name);
    free(standby->url);
    free(standby->version);
    free(standby->problem);
    free(standby->url_problem);
    free(standby->other_flags);
    free(standby);
}

static void beat(void *context)
{
    struct standbys *standbys = context;
    size_t kept = 0;
    for (size_t index = 0; index < standbys->count; index++) {
        struct standby *standby = standbys->items[index];
        int64_t silence = clock_monotonic() - standby->heard_at;
        if (standby->supply && silence > FRAMES_LONGEST_SILENCE) {
            log_warning("standby %s has gone silent", standby->name);
            supply_destroy(TAKE(standby->supply));
        }
        if (standby->supply)
            supply_beat(standby->supply);
        /* A commit that failed has no other way of letting a snapshot start. */
        if (standby->supply)
            supply_advance(standby->supply);
    }
    for (size_t index = 0; index < standbys->count; index++) {
        struct standby *standby = standbys->items[index];
        if (clock_monotonic() - standby->heard_at > STANDBYS_REMEMBERED)
            free_standby(standby);
        else
            standbys->items[kept++] = standby;
    }
    standbys->count = kept;
    trim_journal(standbys);
    timer_start(standbys->beat, FRAMES_BEAT_INTERVAL);
}

static struct standby *find(const struct standbys *standbys, const char *name)
{
    for (size_t index = 0; index < standbys->count; index++)
        if (text_equal(standbys->items[index]->name, name))
            return standbys->items[index];
    return NULL;
}

static struct standby *find_or_add(struct standbys *standbys, const char *name)
{
    struct standby *standby = find(standbys, name);
    if (standby)
        return standby;
    standby = memory_allocate(sizeof *standby);
    *standby = (struct standby){.standbys = standbys,
                                .name = text_copy(name),
                                .problem = text_copy(""),
                                .behind_since = CLOCK_NEVER};
    standbys->items = memory_reserve(standbys->items, &standbys->capacity, standbys->count + 1,
                                     sizeof(struct standby *));
    return standbys->items[standbys->count++] = standby;
}

void standbys_remark(struct standbys *standbys, const char *name, const char *url_problem,
                     const char *other_flags)
{
    struct standby *standby = find(standbys, name);
    if (!standby)
        return;
    text_replace(&standby->url_problem, url_problem);
    text_replace(&standby->other_flags, other_flags);
}

static int64_t commit_to_resume(const struct standbys *standbys, const json_t *body)
{
    const struct ancestry *ancestry = standbys->source.ancestry;
    int64_t commit = tree_integer(body, SUPPLY_NO_COMMIT, "commit");
    bool resumes = tree_integer(body, 0, "format") == ancestry->format &&
                   ancestry_passes_through(ancestry, tree_string(body, "term"), commit) &&
                   can_go_on_from(standbys, commit);
    return resumes ? commit : SUPPLY_NO_COMMIT;
}

void standbys_start_stream(struct standbys *standbys, struct http_request *request,
                           const json_t *body)
{
    struct standby *standby = find_or_add(standbys, tree_string(body, "name"));
    supply_destroy(TAKE(standby->supply));
    text_replace(&standby->url, tree_string(body, "url"));
    text_replace(&standby->version, tree_string(body, "version"));
    if (*tree_string(body, "problem"))
        text_replace(&standby->problem, tree_string(body, "problem"));
    store_set_recorder(standbys->source.store, record, standbys);
    standby->heard_at = clock_monotonic();
    standby->commit = commit_to_resume(standbys, body);
    measure_lag(standby);
    log_info("standby %s has come, and %s", standby->name,
             standby->commit == SUPPLY_NO_COMMIT ? "gets a snapshot" : "goes on with its copy");
    standby->supply =
        supply_start(&standbys->source, request, standby->commit, note_ended, standby);
    if (standbys->awaited)
        supply_hurry(standby->supply);
    supply_advance(standby->supply);
}

int standbys_note_progress(struct standbys *standbys, const json_t *body, struct error *error)
{
    struct standby *standby = find(standbys, tree_string(body, "name"));
    if (!standby || !standby->supply ||
        !text_equal(supply_id(standby->supply), tree_string(body, "stream")))
        return error_set(error, ERROR_EXPIRED, "that stream has ended");
    int64_t commit = tree_integer(body, SUPPLY_NO_COMMIT, "commit");
    if (commit > supply_position(standby->supply))
        return error_field(error, "commit", "it has not been sent");
    standby->heard_at = clock_monotonic();
    if (commit > standby->commit || commit == durable_commit(standbys)) {
        standby->commit = commit;
        text_replace(&standby->problem, "");
    }
    measure_lag(standby);
    trim_journal(standbys);
    review_awaiting(standbys);
    return 0;
}

struct standbys *standbys_create(struct event_base *loop, const char *folder, struct store *store,
                                 struct errands *errands, bool are_expected)
{
    struct standbys *standbys = memory_allocate(sizeof *standbys);
    *standbys = (struct standbys){.source = {.folder = folder,
                                             .errands = errands,
                                             .ancestry = store_ancestry(store),
                                             .store = store,
                                             .journal = journal_create()},
                                  .beat = timer_new(loop, beat, standbys),
                                  .welcomes_until = clock_monotonic() + WELCOME_TIME,
                                  .awaiting = timer_new(loop, end_awaiting, standbys)};
    if (are_expected)
        store_set_recorder(store, record, standbys);
    store_on_durable(store, note_durable, standbys);
    timer_start(standbys->beat, FRAMES_BEAT_INTERVAL);
    return standbys;
}

void standbys_destroy(struct standbys *standbys)
{
    if (!standbys)
        return;
    store_set_recorder(standbys->source.store, NULL, NULL);
    store_forget(standbys->source.store, standbys);
    for (size_t index = 0; index < standbys->count; index++)
        free_standby(standbys->items[index]);
    errands_finish(standbys->source.errands);
    journal_destroy(standbys->source.journal);
    timer_destroy(standbys->beat);
    timer_destroy(standbys->awaiting);
    free(standbys->items);
    free(standbys);
}

size_t standbys_count(const struct standbys *standbys)
{
    return standbys ? standbys->count : 0;
}

struct standby_facts standbys_get(const struct standbys *standbys, size_t index)
{
    const struct standby *standby = standbys->items[index];
    int64_t now = clock_monotonic();
    bool has_copy = standby->commit != SUPPLY_NO_COMMIT;
    return (struct standby_facts){
        .name = standby->name,
        .url = standby->url,
        .version = standby->version,
        .problem = standby->problem,
        .url_problem = standby->url_problem ? standby->url_problem : "",
        .other_flags = standby->other_flags ? standby->other_flags : "",
        .is_connected = standby->supply != NULL,
        .is_copying = standby->supply && !has_copy,
        .lag = standby->behind_since == CLOCK_NEVER ? 0 : now - standby->behind_since,
        .lag_commits = durable_commit(standbys) - (has_copy ? standby->commit : 0),
        .silence = now - standby->heard_at};
}
