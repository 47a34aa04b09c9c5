#include "manager/clusters/entrance.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "manager/clusters/liveness.h"
#include "manager/clusters/parts.h"

struct entrance {
    bool is_closed;
    char *refusal;       /* NULL if agents are to wait */
    struct map *waiting; /* the latest request of each cluster */
};

struct entrance *entrance_create(void)
{
    struct entrance *entrance = memory_allocate(sizeof *entrance);
    entrance->waiting = map_create();
    return entrance;
}

void entrance_destroy(struct entrance *entrance)
{
    entrance_turn_away(entrance, NULL, "the manager is stopping");
    map_destroy(entrance->waiting, NULL);
    free(entrance->refusal);
    free(entrance);
}

bool clusters_are_open(const struct clusters *clusters)
{
    return !clusters->entrance->is_closed;
}

static void refuse(struct http_request *request, const char *why)
{
    struct error error;
    error_record(&error, ERROR_UNAVAILABLE, "%s", why);
    http_reply_error(request, &error);
}

void entrance_turn_away(struct entrance *entrance, const char *cluster, const char *why)
{
    MAP_EACH (struct http_request, request, entrance->waiting)
        if (!cluster || text_equal(cluster, request_cursor.key))
            refuse(map_remove(entrance->waiting, request_cursor.key), why);
}

void entrance_stop(struct entrance *entrance, const char *cluster, struct http_request *request)
{
    struct http_request *earlier = map_remove(entrance->waiting, cluster);
    if (earlier)
        refuse(earlier, "its agent asked again");
    if (entrance->refusal)
        refuse(request, entrance->refusal);
    else
        map_put(entrance->waiting, cluster, request);
}

void clusters_close(struct clusters *clusters, const char *refusal)
{
    clusters->entrance->is_closed = true;
    text_replace(&clusters->entrance->refusal, refusal);
    liveness_suspend(clusters->liveness, true);
    if (refusal)
        clusters_disconnect(clusters, NULL, refusal);
}

void clusters_open(struct clusters *clusters)
{
    struct entrance *entrance = clusters->entrance;
    if (!entrance->is_closed)
        return;
    entrance->is_closed = false;
    liveness_suspend(clusters->liveness, false);
    MAP_EACH (struct http_request, request, entrance->waiting) {
        SCOPED_FREE char *cluster = text_copy(request_cursor.key);
        clusters_serve_agent(clusters, cluster, map_remove(entrance->waiting, cluster));
    }
}
