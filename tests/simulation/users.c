#include "tests/simulation/users.h"

#include "common/base/text.h"
#include "common/model/marks.h"
#include "tests/simulation/manager_process.h"
#include "tests/unit/support.h"

enum action {
    SUBMIT,
    HOLD,
    RESUME,
    DELETE,
    LEAVE
};

struct user {
    struct job *job;
    enum action action;
    bool holds;
    bool deletes;
    char uid[sizeof((struct job *)0)->uid]; /* in the reply that is on its way */
};

static int present;

static void act(void *context);

static void act_after(struct user *user, int64_t delay)
{
    world_after(manager_process_loop(), delay, act, user);
}

static void move_on(struct user *user)
{
    if (user->action == SUBMIT)
        text_store(user->job->uid, sizeof user->job->uid, user->uid);
    user->job->deleted = user->action == DELETE;
    user->action++;
    if (user->action == HOLD && !user->holds)
        user->action = DELETE;
    if (user->action == DELETE && !user->deletes)
        user->action = LEAVE;
    if (user->action == LEAVE) {
        present--;
        return;
    }
    user->job->holds += user->action == HOLD;
    act_after(user, world_between(0, world_chance(20) ? 10 : 8 * CLOCK_SECOND));
}

static void on_reply(void *context, const struct error *failure)
{
    if (failure || !manager_process_is_alive())
        act_after(context, world_between(1, CLOCK_SECOND));
    else
        move_on(context);
}

static json_t *manifest_of(const struct job *job)
{
    return test_json(
        "{'apiVersion': 'batch/v1', 'kind': 'Job',"
        " 'metadata': {'name': '%s', 'labels': {'" LABEL_PRIORITY_CLASS "': '%s'}},"
        " 'spec': {'template': {'spec': {'restartPolicy': 'Never', 'containers': ["
        "   {'name': 'main', 'image': 'train', 'resources': {'requests': {'cpu': '%d'}}}]}}}}",
        job->name, job->urgent ? "urgent" : "ordinary", job->cpu);
}

/* False if the manager turned the request away. An earlier try may have done the work already. */
static bool send_request(struct user *user, struct error *error)
{
    struct job *job = user->job;
    json_auto_t *object = manager_process_get("Job", job->name);
    json_auto_t *result = NULL;
    if (user->action == SUBMIT) {
        json_auto_t *manifest = manifest_of(job);
        result = object ? json_incref(object)
                        : manager_process_write(WRITE_CREATE, "Job", job->name, manifest, error);
        text_store(user->uid, sizeof user->uid, tree_string(result, "metadata", "uid"));
    } else if (!object) {
        referee_require(job->deleting, VERDICT_LOST, job->name);
        return true;
    } else if (user->action == DELETE) {
        job->deleting = true;
        result = manager_process_write(WRITE_DELETE, "Job", job->name, NULL, error);
    } else {
        tree_set_string(object, user->action == HOLD ? "true" : NULL, "metadata", "annotations",
                        ANNOTATION_HOLD);
        result = manager_process_write(WRITE_UPDATE, "Job", job->name, object, error);
    }
    return result;
}

static void act(void *context)
{
    struct user *user = context;
    const char *const verbs[] = {"submits", "holds", "resumes", "deletes"};
    struct error error;
    if (user->action == SUBMIT)
        referee_submitted(user->job);
    if (!manager_process_is_alive()) {
        on_reply(user, NULL);
        return;
    }
    world_note("a user %s %s", verbs[user->action], user->job->name);
    if (send_request(user, &error)) {
        manager_process_when_durable(on_reply, user);
    } else {
        world_note("refused: %s", error.message);
        on_reply(user, &error);
    }
}

void users_begin(void)
{
    present = 0;
}

void users_add(struct job *job, int64_t delay, bool holds, bool deletes)
{
    struct user *user = world_allocate(sizeof *user);
    *user = (struct user){.job = job, .holds = holds, .deletes = deletes};
    present++;
    act_after(user, delay);
}

bool users_are_done(void)
{
    return present == 0;
}
