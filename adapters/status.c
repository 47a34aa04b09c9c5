#include "adapters/status.h"

#include <ctype.h>

#include "adapters/kind.h"
#include "adapters/paths.h"
#include "common/base/clock.h"
#include "common/base/text.h"

const json_t *status_condition(const json_t *status, const char *type)
{
    const json_t *condition = tree_find(tree_get(status, "conditions"), "type", type);
    return text_equal(tree_string(condition, "status"), "True") ? condition : NULL;
}

struct adapter_observation status_observation(enum job_state state, const json_t *condition)
{
    return (struct adapter_observation){state, tree_string(condition, "reason"),
                                        tree_string(condition, "message")};
}

struct adapter_observation status_observe(const json_t *status, const char *succeeded, bool running)
{
    if (status_condition(status, succeeded))
        return status_observation(JOB_SUCCEEDED, status_condition(status, succeeded));
    if (status_condition(status, "Failed"))
        return status_observation(JOB_FAILED, status_condition(status, "Failed"));
    return status_observation(running ? JOB_RUNNING : JOB_PLACED, NULL);
}

struct adapter_observation status_observe_mirror(const struct adapter *adapter,
                                                 const json_t *status)
{
    const struct adapter_operations *operations = adapter->operations;
    struct adapter_observation stated = operations->observe(adapter, status);
    if (job_state_is_finished(stated.state) || !operations->observe_decision)
        return stated;
    struct adapter_observation decided = operations->observe_decision(status);
    return job_state_is_finished(decided.state) ? decided : stated;
}

/* API servers refuse a condition whose reason is not one word. */
static bool is_reason(const char *text)
{
    if (text_is_empty(text) || !isalpha((unsigned char)*text))
        return false;
    while (isalnum((unsigned char)*text) || *text == '_')
        text++;
    return !*text;
}

static void write_condition(const struct status_edit *edit, const char *type, const char *truth,
                            const char *reason, const char *message)
{
    bool holds = text_equal(truth, "True");
    json_t *conditions = path_ensure_array(edit->status, "conditions");
    json_t *old = tree_find(conditions, "type", type);
    json_t *next = json_pack("{s:s, s:s, s:s, s:o}", "type", type, "status", truth, "reason",
                             reason, "message", tree_new_string(message));
    bool same_status = tree_equal(tree_get(old, "status"), tree_get(next, "status"));
    bool same_words = text_equal(tree_string(old, "reason"), reason) &&
                      text_equal(tree_string(old, "message"), tree_string(next, "message"));
    struct clock_text now = clock_format(edit->view->now);
    const char *changed = same_status ? tree_string(old, "lastTransitionTime") : "";
    const char *updated = same_status && same_words ? tree_string(old, "lastUpdateTime") : "";
    tree_set_string(next, *changed ? changed : now.text, "lastTransitionTime");
    if (edit->update_times)
        tree_set_string(next, *updated ? updated : now.text, "lastUpdateTime");

    size_t index = 0;
    while (index < json_array_size(conditions) && json_array_get(conditions, index) != old)
        index++;
    json_array_remove(conditions, index);
    json_array_insert_new(conditions, holds ? json_array_size(conditions) : index, next);
}

void status_assert(const struct status_edit *edit, const char *type, const char *reason,
                   const char *message)
{
    write_condition(edit, type, "True", reason, message);
}

static void write_in_view_words(const struct status_edit *edit, const char *type, bool holds,
                                const char *reason, const char *message)
{
    const struct adapter_view *view = edit->view;
    write_condition(edit, type, holds ? "True" : "False",
                    is_reason(view->reason) ? view->reason : reason,
                    text_is_empty(view->message) ? message : view->message);
}

void status_declare(const struct status_edit *edit, const char *type, const char *reason,
                    const char *message)
{
    const json_t *source = status_condition(edit->view->remote, type);
    if (!source && job_state_is_finished(edit->view->state))
        source = status_condition(edit->status, type);
    if (is_reason(tree_string(source, "reason")))
        reason = tree_string(source, "reason");
    if (*tree_string(source, "message"))
        message = tree_string(source, "message");
    write_in_view_words(edit, type, true, reason, message);
}

void status_retract(const struct status_edit *edit, const char *type, const char *reason,
                    const char *message)
{
    if (status_condition(edit->status, type))
        write_condition(edit, type, "False", reason, message);
}

void status_deny(const struct status_edit *edit, const char *type, const char *reason,
                 const char *message)
{
    write_in_view_words(edit, type, false, reason, message);
}

void status_remove_condition(json_t *status, const char *type)
{
    json_t *conditions = tree_get(status, "conditions");
    for (size_t index = json_array_size(conditions); index > 0; index--)
        if (text_equal(tree_string(json_array_get(conditions, index - 1), "type"), type))
            json_array_remove(conditions, index - 1);
    if (json_array_size(conditions) == 0)
        tree_remove(status, "conditions");
}

bool status_is_suspended(const struct adapter_view *view)
{
    return job_state_is_waiting(view->state) || view->state == JOB_STOPPING;
}

bool status_is_overruled(const struct adapter *adapter, const struct adapter_view *view)
{
    return view->state != JOB_FAILED &&
           status_observe_mirror(adapter, view->remote).state == JOB_FAILED;
}

void status_set_suspension(const struct status_edit *edit, const char *suspended_reason,
                           const char *resumed_reason)
{
    enum job_state state = edit->view->state;
    if (status_is_suspended(edit->view))
        status_declare(edit, "Suspended", suspended_reason,
                       state == JOB_HELD       ? "The job is held."
                       : state == JOB_STOPPING ? "The job is being stopped."
                                               : "The job waits for quota and room.");
    else
        status_retract(edit, "Suspended", resumed_reason, "The job no longer waits.");
}

void status_set_time_once(const struct status_edit *edit, const char *key)
{
    if (*tree_string(edit->status, key))
        return;
    int64_t instant;
    if (!clock_parse(tree_string(edit->view->remote, key), &instant))
        instant = edit->view->now;
    tree_set_string(edit->status, clock_format(instant).text, key);
}

void status_copy_member(const struct status_edit *edit, const char *key)
{
    if (edit->view->remote)
        tree_set(edit->status, json_deep_copy(tree_get(edit->view->remote, key)), key);
}

void status_clear_members(const struct status_edit *edit)
{
    json_t *conditions = json_incref(tree_get(edit->status, "conditions"));
    json_object_clear(edit->status);
    tree_set(edit->status, conditions, "conditions");
}

void status_copy_members(const struct status_edit *edit)
{
    if (!edit->view->remote)
        return;
    status_clear_members(edit);
    /* observedGeneration counts the mirror's generations, which are not the origin's. */
    TREE_EACH_MEMBER (key, value, edit->view->remote)
        if (!text_equal(key, "conditions") && !text_equal(key, "observedGeneration"))
            json_object_set_new(edit->status, key, json_deep_copy(value));
}

void status_copy_condition(const struct status_edit *edit, const json_t *condition)
{
    const char *type = tree_string(condition, "type");
    const char *reason = tree_string(condition, "reason");
    if (*type && *tree_string(condition, "status"))
        write_condition(edit, type, tree_string(condition, "status"),
                        is_reason(reason) ? reason : type, tree_string(condition, "message"));
}

void status_set_count(json_t *object, const char *key, int64_t count)
{
    tree_set(object, count > 0 ? json_integer(count < INT32_MAX ? count : INT32_MAX) : NULL, key);
}
