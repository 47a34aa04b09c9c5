#include "tests/simulation/people/users.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/people/errand.h"
#include "tests/simulation/people/manifests.h"
#include "tests/simulation/referee/verdict.h"
#include "tests/simulation/world/account.h"
#include "tests/simulation/world/world.h"

enum action {
    SUBMIT,
    FIND, /* the job that an unanswered try made */
    HOLD,
    RESUME,
    DELETE
};

struct user {
    struct errand errand;
    struct job *job;
    enum action action;
    struct habits habits;
};

static void act(struct user *user, enum action action, int64_t delay);

static json_t *prepare(void *context)
{
    const struct user *user = context;
    struct job *job = user->job;
    if (user->action == SUBMIT) {
        if (job->submitted_at == CLOCK_NEVER) {
            job->submitted_at = world_elapsed();
            job->waited_until = CLOCK_NEVER;
        }
        /* Whoever cannot tell what became of a job does not submit a second one of its name. */
        return job->may_be_forgotten ? json_object() : manifests_job(job);
    }
    if (user->action == FIND)
        return NULL;
    if (user->action == DELETE) {
        records_note_deletion(job);
        return json_pack("{ss}", "propagationPolicy", "Background");
    }
    bool holds = user->action == HOLD;
    if (!holds)
        job->resumed_at = world_elapsed();
    return json_pack("{s{s{ss? ss}}}", "metadata", "annotations", ANNOTATION_HOLD,
                     holds ? "true" : NULL, RECORDS_EDIT, records_edit(&job->hold, holds));
}

static void move_on(struct user *user)
{
    int64_t delay = user->habits.pace ? user->habits.pace
                                      : world_between(0, world_chance(20) ? 10 : 8 * CLOCK_SECOND);
    if (user->action < HOLD && user->habits.holds)
        act(user, HOLD, delay);
    else if (user->action == HOLD)
        act(user, RESUME, delay);
    else if (user->action < DELETE && user->habits.deletes)
        act(user, DELETE, delay);
}

static bool on_answer(void *context, int code, const json_t *body)
{
    struct user *user = context;
    struct job *job = user->job;
    if (user->action == SUBMIT && (code == 409 || job->may_be_forgotten)) {
        act(user, FIND, 0);
        return true;
    }
    if (code == 404 && user->action != SUBMIT) {
        verdict_require(job->deleting || job->may_be_forgotten, VERDICT_LOST, job->name);
        return true;
    }
    if (code != 200 && code != 201)
        return false;
    if (user->action < HOLD) {
        job->uid = world_format("%s", tree_string(body, "metadata", "uid"));
        job->accepted_at = world_elapsed();
    }
    move_on(user);
    return true;
}

static void act(struct user *user, enum action action, int64_t delay)
{
    const char *const methods[] = {"POST", "GET", "PATCH", "PATCH", "DELETE"};
    user->action = action;
    user->errand = (struct errand){.method = methods[action],
                                   .path = action == SUBMIT ? records_collection_of(user->job)
                                                            : records_path_of(user->job),
                                   .context = user,
                                   .prepare = prepare,
                                   .answered = on_answer};
    errand_start(&user->errand, delay);
}

static struct user *add_user(struct job *job, struct habits habits)
{
    struct user *user = world_allocate(sizeof *user);
    *user = (struct user){.job = job, .habits = habits};
    return user;
}

void users_add(struct job *job, int64_t delay, struct habits habits)
{
    account_note("%s: queue %s, priority %d, form %d, %d (%d to %d) pods of %d CPUs, for %lld ms "
                 "with a limit of %lld",
                 job->name, plan_queues[job->queue].name, job->priority, job->form, job->pods,
                 records_fewest_pods(job), records_most_pods(job), job->cpu_each,
                 (long long)job->duration, (long long)job->time_limit);
    act(add_user(job, habits), SUBMIT, delay);
}

void users_tidy_up(void)
{
    MAP_EACH (struct job, job, records.jobs)
        if (job->shown && (job->deleting || text_equal(job->shown, "Held")))
            act(add_user(job, (struct habits){0}), job->deleting ? DELETE : RESUME, 0);
}
