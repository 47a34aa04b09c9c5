#include "manager/dispatch/avoidance.h"

#include "common/base/text.h"

#define LONGEST_BACK_OFF (10 * CLOCK_MINUTE)
enum {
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

int avoidance_add(struct dispatch *dispatch, struct record *record,
                  const struct avoidance_cause *cause, struct error *error)
{
    if (!record->job.avoided)
        record->job.avoided = json_object();
    json_t *entry = tree_ensure(record->job.avoided, cause->cluster);
    int64_t repeats = tree_integer(entry, 0, "count");
    int64_t denials = cause->denied ? tree_integer(entry, 0, "denials") + 1 : 0;
    bool gives_up = denials >= DENIAL_LIMIT;
    SCOPED_FREE char *reason = describe(cause, denials);
    tree_set(
        entry,
        json_integer(gives_up ? SCHEDULER_UNTIL_ASKED : end_of_back_off(cause->back_off, repeats)),
        "until");
    tree_set(entry, json_integer(repeats + 1), "count");
    tree_set(entry, denials ? json_integer(denials) : NULL, "denials");
    tree_set_string(entry, reason, "reason");
    return gives_up ? objects_add_event(dispatch->objects, record->origin.body, "Warning", "Denied",
                                        reason, error)
                    : 0;
}

void avoidance_forget_denials(struct job_row *job, const char *cluster)
{
    tree_remove(tree_get(job->avoided, cluster), "denials");
}
