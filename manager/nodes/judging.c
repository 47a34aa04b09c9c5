#include "manager/nodes/judging.h"

#include <stdlib.h>

#include "common/base/log.h"
#include "manager/nodes/suspicion.h"

/* The cap follows the size of the cluster, of whose changes nobody tells. */
#define INTERVAL (2 * CLOCK_SECOND)

enum {
    STEP_WRITES = 32
};

struct judging {
    struct jobs *jobs;
    struct standings *standings;
};

/* One step for one cluster. */
struct sitting {
    const struct judging *judging;
    const char *cluster;
    int64_t now;
    int writes;
    struct standing_row **candidates; /* those that only the cap can spare */
    size_t count;
    size_t capacity;
    size_t spared;
};

static void sitting_release(struct sitting *sitting)
{
    free(sitting->candidates);
}

static int save(struct sitting *sitting, struct standing_row *row, struct error *error)
{
    sitting->writes++;
    return standings_save(sitting->judging->standings, row, error);
}

/* Returns whether that changes the row. */
static bool set_suspect(const struct sitting *sitting, struct standing_row *row, bool is_suspect)
{
    if (is_suspect == (row->suspect_since != CLOCK_NEVER))
        return false;
    row->suspect_since = is_suspect ? sitting->now : CLOCK_NEVER;
    log_info("node %s of cluster %s is %s suspect", row->node, row->cluster,
             is_suspect ? "now" : "no longer");
    return true;
}

static bool is_in_cluster(const struct sitting *sitting, const struct standing_row *row)
{
    SCOPED(scheduler_node_release) struct scheduler_node node = {0};
    return scheduler_find_node(jobs_scheduler(sitting->judging->jobs), row->cluster, row->node,
                               &node);
}

/* The nodes of a cluster that is out of touch are not known, so its suspects stay as they are. */
static int sift(struct sitting *sitting, bool is_online, struct error *error)
{
    MAP_EACH (struct standing_row, row,
              standings_accused(sitting->judging->standings, sitting->cluster)) {
        if (sitting->writes == STEP_WRITES)
            return 0;
        bool has_changed = suspicion_expire(&row->evidence, sitting->now);
        bool is_candidate = suspicion_points(&row->evidence) >= SUSPICION_THRESHOLD &&
                            row->excluded_at == CLOCK_NEVER &&
                            (!is_online || is_in_cluster(sitting, row));
        if (is_candidate) {
            sitting->candidates = memory_reserve(sitting->candidates, &sitting->capacity,
                                                 sitting->count + 1, sizeof(struct standing_row *));
            sitting->candidates[sitting->count++] = row;
        } else {
            has_changed |= set_suspect(sitting, row, false);
        }
        if (has_changed && save(sitting, row, error) < 0)
            return -1;
    }
    return 0;
}

static int compare_candidates(const void *left, const void *right)
{
    return suspicion_compare(*(struct standing_row *const *)left,
                             *(struct standing_row *const *)right);
}

/* It clears nodes before it marks any, so that the cap holds between steps too. */
static int choose(struct sitting *sitting, struct error *error)
{
    size_t cap = suspicion_cap(
        scheduler_count_nodes(jobs_scheduler(sitting->judging->jobs), sitting->cluster));
    sitting->spared = sitting->count > cap ? sitting->count - cap : 0;
    if (sitting->spared > 0)
        qsort(sitting->candidates, sitting->count, sizeof(struct standing_row *),
              compare_candidates);
    for (size_t rank = sitting->count; rank-- > 0 && sitting->writes < STEP_WRITES;) {
        struct standing_row *row = sitting->candidates[rank];
        if (set_suspect(sitting, row, rank < cap) && save(sitting, row, error) < 0)
            return -1;
    }
    return 0;
}

static int do_duty(void *context, int64_t *again, struct error *error)
{
    const struct judging *judging = context;
    int64_t due_at;
    SCOPED(sitting_release)
    struct sitting sitting = {judging, standings_next_turn(judging->standings, &due_at),
                              .now = clock_steady()};
    if (due_at <= sitting.now) {
        bool is_online = jobs_cluster(judging->jobs, sitting.cluster)->online;
        if (sift(&sitting, is_online, error) < 0 || (is_online && choose(&sitting, error) < 0))
            return -1;
        if (sitting.writes < STEP_WRITES)
            standings_end_turn(judging->standings, sitting.cluster, sitting.spared,
                               sitting.now + INTERVAL);
        standings_next_turn(judging->standings, &due_at);
    }
    *again = rounds_time_of(due_at);
    return 0;
}

struct judging *judging_create(struct jobs *jobs, struct standings *standings)
{
    struct judging *judging = memory_allocate(sizeof *judging);
    *judging = (struct judging){jobs, standings};
    rounds_add(jobs_rounds(jobs), (struct duty){DUTY_UPKEEP, do_duty, judging});
    return judging;
}

void judging_destroy(struct judging *judging)
{
    rounds_remove(jobs_rounds(judging->jobs), judging);
    free(judging);
}
