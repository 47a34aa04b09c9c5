#include "manager/replication/replication.h"

#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/http/server.h"
#include "manager/replication/errands.h"
#include "manager/replication/follower.h"
#include "manager/replication/frames.h"
#include "manager/replication/offers.h"
#include "manager/replication/search.h"
#include "manager/replication/serving.h"
#include "manager/store/leading.h"
#include "manager/store/link_table.h"

struct replication {
    struct event_base *loop;
    char *folder;
    int lock;
    struct errands *errands;
    struct introduction introduction;

    /* While it does not lead. */
    struct follower *follower;
    struct offers *offers;
    struct search *search;
    int64_t search_epoch;

    /* While it does. */
    struct store *store;
    struct standbys *standbys;
};

static void stand_by(struct replication *replication)
{
    replication->follower = follower_create(replication->loop, replication->folder,
                                            replication->errands, &replication->introduction);
    replication->offers =
        offers_create(replication->folder, replication->errands, replication->follower);
}

static struct heard_clock stop_standing_by(struct replication *replication)
{
    search_destroy(TAKE(replication->search));
    offers_destroy(TAKE(replication->offers));
    return follower_destroy(TAKE(replication->follower));
}

static void close_store(struct replication *replication)
{
    standbys_destroy(TAKE(replication->standbys));
    store_close(TAKE(replication->store));
}

struct replication *replication_create(struct event_base *loop, const char *folder,
                                       struct error *error)
{
    struct replication *replication = memory_allocate(sizeof *replication);
    *replication = (struct replication){
        .loop = loop, .folder = text_copy(folder), .lock = store_lock_folder(folder, error)};
    if (replication->lock < 0 || !(replication->errands = errands_create(loop, error))) {
        replication_destroy(replication);
        return NULL;
    }
    stand_by(replication);
    return replication;
}

void replication_destroy(struct replication *replication)
{
    if (!replication)
        return;
    close_store(replication);
    if (replication->follower)
        stop_standing_by(replication);
    errands_destroy(replication->errands);
    file_close(&replication->lock);
    free(replication->introduction.name);
    free(replication->introduction.url);
    free(replication->folder);
    free(replication);
}

void replication_join(struct replication *replication, struct peers *peers, const char *name,
                      const char *url)
{
    replication->introduction.peers = peers;
    text_replace(&replication->introduction.name, name);
    text_replace(&replication->introduction.url, url);
}

struct replication_position replication_position(const struct replication *replication)
{
    if (replication->follower)
        return follower_position(replication->follower);
    return (struct replication_position){
        .epoch = ancestry_last_term(store_ancestry(replication->store)).epoch,
        .commit = store_durable_commit(replication->store)};
}

void replication_follow(struct replication *replication, const char *url, int64_t epoch)
{
    if (url)
        search_destroy(TAKE(replication->search));
    if (replication->follower && !replication->search)
        follower_follow(replication->follower, url, epoch);
}

bool replication_seek_better(struct replication *replication, const json_t *urls, int64_t epoch,
                             void (*done)(void *context), void *context)
{
    if (!replication->follower || !replication->introduction.peers)
        return true;
    if (!replication->search || replication->search_epoch != epoch) {
        search_destroy(replication->search);
        replication->search_epoch = epoch;
        replication->search = search_start(replication->loop, replication->follower,
                                           &replication->introduction, urls, done, context);
    }
    return search_is_over(replication->search);
}

int replication_set_aside(struct replication *replication, struct error *error)
{
    if (!replication->follower)
        return error_set(error, ERROR_INTERNAL, "a leader cannot set its database aside");
    search_destroy(TAKE(replication->search));
    return follower_set_aside(replication->follower, error);
}

/* True if another database may have given out revisions that this one does not know of. */
static bool may_lack_revisions(const struct ancestry *ancestry, int64_t epoch, int64_t last_epoch)
{
    int64_t own_epoch = ancestry_last_term(ancestry).epoch;
    if (epoch == 0)
        return own_epoch > 0;
    return !ancestry->is_handed_over || own_epoch == 0 || own_epoch != last_epoch;
}

static int begin_term(struct store *store, int64_t epoch, int64_t last_epoch,
                      const struct heard_clock *clock, struct error *error)
{
    bool leaps = may_lack_revisions(store_ancestry(store), epoch, last_epoch);
    /* A leader that had been replaced went on watching the jobs. It noted what its successor wrote
     * as seen, and took none of it over. */
    bool was_overtaken = ancestry_last_term(store_ancestry(store)).epoch != last_epoch;
    if (store_begin_term(store, epoch, error) < 0 ||
        (was_overtaken && link_table_clear(store, error) < 0) ||
        (leaps && store_leap(store, epoch, error) < 0) ||
        heard_clock_carry_on(clock, store, error) < 0) {
        store_abandon(store, error);
        return -1;
    }
    return store_commit(store, error);
}

/* The caller may count on the position, which includes commits that had yet to be applied. */
static int check_claim(const struct ancestry *ancestry, struct replication_position claimed,
                       struct error *error)
{
    int64_t epoch = ancestry_last_term(ancestry).epoch;
    if (epoch == claimed.epoch ? ancestry->commit >= claimed.commit : epoch > claimed.epoch)
        return 0;
    return error_set(error, ERROR_UNAVAILABLE,
                     "the last leader's last commits could not be stored");
}

struct store *replication_lead(struct replication *replication, int64_t epoch, int64_t last_epoch,
                               struct error *error)
{
    replication_resign(replication);
    struct replication_position claimed = follower_position(replication->follower);
    struct heard_clock clock = stop_standing_by(replication);
    replication->store = store_open_to_lead(replication->loop, replication->folder, error);
    if (replication->store &&
        check_claim(store_ancestry(replication->store), claimed, error) == 0) {
        replication->standbys =
            standbys_create(replication->loop, replication->folder, replication->store,
                            replication->errands, replication->introduction.peers != NULL);
        if (begin_term(replication->store, epoch, last_epoch, &clock, error) == 0) {
            heard_clock_erase(replication->folder);
            return replication->store;
        }
    }
    close_store(replication);
    stand_by(replication);
    return NULL;
}

void replication_hand_over(struct replication *replication, int64_t limit,
                           void (*done)(void *context, bool is_copied), void *context)
{
    struct error error;
    if (store_end_term(replication->store, &error) < 0 ||
        store_commit(replication->store, &error) < 0)
        log_warning("cannot store the end of the term: %s", error.message);
    standbys_await(replication->standbys, limit, done, context);
}

void replication_resign(struct replication *replication)
{
    if (replication->follower)
        return;
    close_store(replication);
    stand_by(replication);
}

static int answer_as_leader(struct standbys *standbys, struct http_request *request,
                            const json_t *body, struct error *error)
{
    bool is_progress = text_equal(http_path(request), FRAMES_PROGRESS_PATH);
    if (!is_progress && !text_equal(http_path(request), FRAMES_STREAM_PATH))
        return error_set(error, ERROR_NOT_FOUND, "a leader does not serve this path");
    if (!*tree_string(body, "name"))
        return error_field(error, "name", "required");
    if (!is_progress)
        standbys_start_stream(standbys, request, body);
    else if (standbys_note_progress(standbys, body, error) < 0)
        return -1;
    else
        http_reply(request, 200, "application/json", "{}", 2);
    return 0;
}

static int answer(struct replication *replication, struct http_request *request,
                  struct error *error)
{
    if (!text_equal(http_method(request), "POST"))
        return error_set(error, ERROR_NOT_ALLOWED, "the method must be POST");
    size_t length = 0;
    const char *text = http_body(request, &length);
    json_auto_t *body = tree_parse(text, length, error);
    if (!body)
        return -1;
    if (replication->standbys)
        return answer_as_leader(replication->standbys, request, body, error);
    if (text_equal(http_path(request), FRAMES_OFFER_PATH))
        offers_describe(replication->offers, request, body);
    else if (text_equal(http_path(request), FRAMES_SNAPSHOT_PATH))
        offers_send_snapshot(replication->offers, request);
    else
        return error_set(error, ERROR_UNAVAILABLE, "this replica does not lead");
    return 0;
}

void replication_handle(struct replication *replication, struct http_request *request)
{
    struct error error;
    if (answer(replication, request, &error) < 0)
        http_reply_error(request, &error);
}

const struct standbys *replication_standbys(const struct replication *replication)
{
    return replication->standbys;
}

void replication_remark_on_standby(struct replication *replication, const char *name,
                                   const char *url_problem, const char *other_flags)
{
    if (replication->standbys)
        standbys_remark(replication->standbys, name, url_problem, other_flags);
}
