#include "manager/replication/replication.h"

#include <stdlib.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "manager/http/server.h"
#include "manager/replication/errands.h"
#include "manager/replication/follower.h"
#include "manager/replication/serving.h"
#include "manager/store/leading.h"

struct replication {
    struct event_base *loop;
    char *folder;
    int lock;
    struct errands *errands;
    struct membership membership;

    /* It has either the first of these, or the other two. */
    struct follower *follower;
    struct store *store;
    struct standbys *standbys;
};

static void stand_by(struct replication *replication)
{
    replication->follower = follower_create(replication->loop, replication->folder,
                                            replication->errands, &replication->membership);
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
        follower_destroy(replication->follower);
    errands_destroy(replication->errands);
    file_close(&replication->lock);
    free(replication->membership.name);
    free(replication->membership.url);
    free(replication->folder);
    free(replication);
}

void replication_join(struct replication *replication, struct peers *peers, const char *name,
                      const char *url)
{
    replication->membership.peers = peers;
    text_replace(&replication->membership.name, name);
    text_replace(&replication->membership.url, url);
}

struct replication_position replication_position(const struct replication *replication)
{
    if (replication->follower)
        return follower_position(replication->follower);
    return (struct replication_position){
        .epoch = lineage_last_term(store_lineage(replication->store)).epoch,
        .commit = store_durable_commit(replication->store)};
}

void replication_follow(struct replication *replication, const char *url, int64_t epoch)
{
    if (replication->follower)
        follower_follow(replication->follower, url, epoch);
}

int replication_set_aside(struct replication *replication, struct error *error)
{
    if (!replication->follower)
        return error_set(error, ERROR_INTERNAL, "a leader cannot set its database aside");
    return follower_set_aside(replication->follower, error);
}

/* True if another database may have given out revisions that this one does not know of. */
static bool may_lack_revisions(const struct lineage *lineage, int64_t epoch, int64_t last_epoch)
{
    int64_t own_epoch = lineage_last_term(lineage).epoch;
    if (epoch == 0)
        return own_epoch > 0;
    return !lineage->is_handed_over || own_epoch == 0 || own_epoch != last_epoch;
}

static int begin_term(struct store *store, int64_t epoch, int64_t last_epoch,
                      const struct heard_clock *clock, struct error *error)
{
    bool leaps = may_lack_revisions(store_lineage(store), epoch, last_epoch);
    if (store_begin_term(store, epoch, error) < 0 ||
        (leaps && store_leap(store, epoch, error) < 0) ||
        heard_clock_carry_on(clock, store, error) < 0) {
        store_abandon(store, error);
        return -1;
    }
    return store_commit(store, error);
}

struct store *replication_lead(struct replication *replication, int64_t epoch, int64_t last_epoch,
                               struct error *error)
{
    replication_resign(replication);
    struct heard_clock clock = follower_destroy(TAKE(replication->follower));
    replication->store = store_open_to_lead(replication->loop, replication->folder, error);
    if (replication->store) {
        replication->standbys =
            standbys_create(replication->loop, replication->folder, replication->store,
                            replication->errands, replication->membership.peers != NULL);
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

void replication_handle(struct replication *replication, struct http_request *request)
{
    if (replication->standbys) {
        standbys_handle(replication->standbys, request);
        return;
    }
    struct error error;
    error_set(&error, ERROR_UNAVAILABLE, "this replica does not lead");
    http_reply_error(request, &error);
}

const struct standbys *replication_standbys(const struct replication *replication)
{
    return replication->standbys;
}
