#include "manager/jobs/avoidance.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "manager/scheduler/scheduler.h"

#define LONGEST_BACK_OFF (10 * CLOCK_MINUTE)
#define NODE_BACK_OFF CLOCK_HOUR
enum {
    AVOIDED_NODE_LIMIT = 16,
    DENIAL_LIMIT = 10 /* in a row, which takes about half an hour */
};

static int64_t end_of_back_off(int64_t back_off, int64_t repeats)
{
    if (back_off == CLOCK_NEVER)
        return CLOCK_NEVER;
    for (int64_t repeat = 0; repeat < repeats && back_off < LONGEST_BACK_OFF; repeat++)
        back_off *= 2;
    return clock_steady() + (back_off < LONGEST_BACK_OFF ? back_off : LONGEST_BACK_OFF);
}

static char *describe(const struct avoidance_cause *cause, int64_t denials)
{
    if (denials >= DENIAL_LIMIT)
        return text_format("%s (denied %d times in a row, so it is not tried there again until it "
                           "is edited, or suspended and resumed)",
                           cause->reason, DENIAL_LIMIT);
    if (denials > 0)
        return text_format("%s (denial %d of %d)", cause->reason, (int)denials, DENIAL_LIMIT);
    return text_copy(cause->reason);
}

static struct avoidance_row *find(struct job_row *job, const char *cluster)
{
    for (size_t index = 0; index < job->avoidance_count; index++)
        if (text_equal(job->avoidances[index].cluster, cluster))
            return &job->avoidances[index];
    return NULL;
}

const char *avoidance_add(struct job_row *job, const struct avoidance_cause *cause)
{
    struct avoidance_row *avoidance = find(job, cause->cluster);
    if (!avoidance) {
        job->avoidances =
            memory_resize(job->avoidances, job->avoidance_count + 1, sizeof *job->avoidances);
        avoidance = &job->avoidances[job->avoidance_count++];
        *avoidance = (struct avoidance_row){.cluster = text_copy(cause->cluster)};
    }
    avoidance->denials = cause->denied ? avoidance->denials + 1 : 0;
    bool gives_up = avoidance->denials >= DENIAL_LIMIT;
    avoidance->until =
        gives_up ? SCHEDULER_UNTIL_ASKED : end_of_back_off(cause->back_off, avoidance->repeats);
    avoidance->repeats++;
    free(avoidance->reason);
    avoidance->reason = describe(cause, avoidance->denials);
    return gives_up ? avoidance->reason : NULL;
}

void avoidance_forget_denials(struct job_row *job, const char *cluster)
{
    struct avoidance_row *avoidance = find(job, cluster);
    if (avoidance)
        avoidance->denials = 0;
}

bool avoidance_add_node(struct job_row *job, const char *cluster, const char *node)
{
    for (size_t index = 0; index < job->avoided_node_count; index++) {
        struct avoided_node *known = &job->avoided_nodes[index];
        if (!text_equal(known->cluster, cluster) || !text_equal(known->node, node))
            continue;
        bool is_avoided = known->until > clock_steady();
        known->until = clock_steady() + NODE_BACK_OFF;
        return is_avoided;
    }
    if (job->avoided_node_count == AVOIDED_NODE_LIMIT) {
        free(job->avoided_nodes->cluster);
        free(job->avoided_nodes->node);
        memmove(job->avoided_nodes, job->avoided_nodes + 1,
                --job->avoided_node_count * sizeof *job->avoided_nodes);
    }
    job->avoided_nodes =
        memory_resize(job->avoided_nodes, job->avoided_node_count + 1, sizeof *job->avoided_nodes);
    job->avoided_nodes[job->avoided_node_count++] =
        (struct avoided_node){text_copy(cluster), text_copy(node), clock_steady() + NODE_BACK_OFF};
    return false;
}
