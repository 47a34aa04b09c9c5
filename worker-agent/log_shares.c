#include "worker-agent/log_shares.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "worker-agent/backend/open_files.h"

enum {
    /* A namespace takes a log while it has fewer than this many for each that is still free. */
    TAKEN_FOR_EACH_FREE = 4,
    FOLLOWER_LIMIT = 1280,
    /* Room for logs that are only read to their end, such as those that the manager keeps. */
    LOG_LIMIT = FOLLOWER_LIMIT + FOLLOWER_LIMIT / 4,
    /* A log takes two files, its source and its connection. As many are left for all else. */
    FILES_PER_LOG = 4
};

struct usage {
    size_t logs;
    size_t followers; /* among them */
};

struct log_share {
    char *namespace;
    bool follows;
};

static struct usage total;
static struct map *usage_by_namespace; /* NULL while no log is being sent */

static int check_room(size_t own, size_t all, size_t limit, const char *namespace,
                      struct error *error)
{
    if (all >= limit)
        return error_set(error, ERROR_THROTTLED, "the worker is already sending %zu logs", all);
    if (own >= TAKEN_FOR_EACH_FREE * (limit - all))
        return error_set(error, ERROR_THROTTLED,
                         "the worker is already sending %zu logs for the namespace %s, which is "
                         "its share",
                         own, namespace);
    return 0;
}

struct log_share *log_share_take(const char *namespace, bool follows, struct error *error)
{
    size_t files = open_files_raise((size_t)LOG_LIMIT * FILES_PER_LOG);
    size_t log_limit = MIN(files / FILES_PER_LOG, LOG_LIMIT);
    size_t follower_limit = log_limit * FOLLOWER_LIMIT / LOG_LIMIT;
    struct usage *own = usage_by_namespace ? map_get(usage_by_namespace, namespace) : NULL;
    struct usage held = own ? *own : (struct usage){0};
    if ((follows &&
         check_room(held.followers, total.followers, follower_limit, namespace, error) < 0) ||
        check_room(held.logs, total.logs, log_limit, namespace, error) < 0)
        return NULL;

    if (!usage_by_namespace)
        usage_by_namespace = map_create();
    if (!own) {
        own = memory_allocate(sizeof *own);
        map_put(usage_by_namespace, namespace, own);
    }
    own->logs++;
    own->followers += follows;
    total.logs++;
    total.followers += follows;
    struct log_share *share = memory_allocate(sizeof *share);
    *share = (struct log_share){text_copy(namespace), follows};
    return share;
}

void log_share_give_back(struct log_share *share)
{
    if (!share)
        return;
    struct usage *own = map_get(usage_by_namespace, share->namespace);
    own->followers -= share->follows;
    total.followers -= share->follows;
    if (--own->logs == 0)
        free(map_remove(usage_by_namespace, share->namespace));
    if (--total.logs == 0)
        map_destroy(TAKE(usage_by_namespace), NULL);
    free(share->namespace);
    free(share);
}
