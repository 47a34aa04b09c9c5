#include "manager/scheduler/shapes/preferences.h"

#include <stdlib.h>

#include "common/base/text.h"

void preferences_release(struct preferences *preferences)
{
    ARRAY_EACH (avoidance, preferences->avoidances) {
        free(avoidance->cluster);
        free(avoidance->reason);
    }
    free(preferences->avoidances.items);
    ARRAY_EACH (avoidance, preferences->nodes) {
        free(avoidance->cluster);
        free(avoidance->node);
    }
    free(preferences->nodes.items);
    free(preferences->home);
}

void preferences_avoid(struct preferences *preferences, const char *cluster, int64_t until,
                       const char *reason)
{
    size_t index = 0;
    while (index < preferences->avoidances.count &&
           !text_equal(preferences->avoidances.items[index].cluster, cluster))
        index++;
    if (index == preferences->avoidances.count)
        ARRAY_ADD(preferences->avoidances, (struct avoidance){.cluster = text_copy(cluster)});
    text_replace(&preferences->avoidances.items[index].reason, reason);
    preferences->avoidances.items[index].until = until;
}

const struct avoidance *preferences_find(const struct preferences *preferences, const char *cluster,
                                         int64_t now)
{
    ARRAY_EACH (avoidance, preferences->avoidances)
        if (avoidance->until > now && text_equal(avoidance->cluster, cluster))
            return avoidance;
    return NULL;
}

int64_t preferences_next_end(const struct preferences *preferences, int64_t now)
{
    int64_t next = CLOCK_NEVER;
    ARRAY_EACH (avoidance, preferences->avoidances)
        if (avoidance->until > now && avoidance->until < AVOIDANCE_LASTS && avoidance->until < next)
            next = avoidance->until;
    return next;
}

void preferences_avoid_node(struct preferences *preferences, const char *cluster, const char *node,
                            int64_t until)
{
    ARRAY_EACH (avoidance, preferences->nodes) {
        if (text_equal(avoidance->node, node) && text_equal(avoidance->cluster, cluster)) {
            avoidance->until = until;
            return;
        }
    }
    ARRAY_ADD(preferences->nodes,
              (struct node_avoidance){text_copy(cluster), text_copy(node), until});
}

bool preferences_node_applies(const struct node_avoidance *avoidance, const char *cluster,
                              int64_t now)
{
    return avoidance->until > now && text_equal(avoidance->cluster, cluster);
}

int64_t preferences_next_node_end(const struct preferences *preferences, int64_t now)
{
    int64_t next = CLOCK_NEVER;
    ARRAY_EACH (avoidance, preferences->nodes)
        if (avoidance->until > now && avoidance->until < next)
            next = avoidance->until;
    return next;
}
