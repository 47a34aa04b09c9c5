/* Reading and writing the parts of a status that many kinds share. */
#pragma once

#include "adapters/adapter.h"

/* The condition of this type if it is True; otherwise NULL. */
const json_t *status_condition(const json_t *status, const char *type);

/* A state, in the words of a condition, which may be NULL. */
struct adapter_observation status_observation(enum job_state state, const json_t *condition);
/* By the conditions `succeeded` and "Failed"; failing those, Running or Placed. */
struct adapter_observation status_observe(const json_t *status, const char *succeeded,
                                          bool running);

/* See adapter_observe_mirror(). */
struct adapter_observation status_observe_mirror(const struct adapter *adapter,
                                                 const json_t *status);

struct status_edit {
    json_t *status;
    const struct adapter_view *view;
    bool update_times; /* the kind's conditions have lastUpdateTime */
};

/* Makes a condition True and puts it last, where `kubectl get` looks for a job's state. Its times
 * change only if it does. */
void status_assert(const struct status_edit *edit, const char *type, const char *reason,
                   const char *message);
/* The same for the condition that states the view. Its words are the view's, or else the mirror's,
 * or else those given. */
void status_declare(const struct status_edit *edit, const char *type, const char *reason,
                    const char *message);
/* Makes a condition False: the first only if it is True, and the second in any case, in the view's
 * words where it has them. */
void status_retract(const struct status_edit *edit, const char *type, const char *reason,
                    const char *message);
void status_deny(const struct status_edit *edit, const char *type, const char *reason,
                 const char *message);
/* Takes a condition out, and the list along with its last one. */
void status_remove_condition(json_t *status, const char *type);

/* Sets or clears the condition "Suspended". */
void status_set_suspension(const struct status_edit *edit, const char *suspended_reason,
                           const char *resumed_reason);
/* True while the job waits, or is being stopped so that it can. */
bool status_is_suspended(const struct adapter_view *view);

/* True if the mirror has failed and the job has not, as when a node is to blame. */
bool status_is_overruled(const struct adapter *adapter, const struct adapter_view *view);

/* Sets a time that is still unset, to the mirror's if it has one, and otherwise to now. */
void status_set_time_once(const struct status_edit *edit, const char *key);
/* Replaces a member with the mirror's. Nothing happens if there is no mirror. */
void status_copy_member(const struct status_edit *edit, const char *key);
/* Replaces all members but the conditions with the mirror's. Likewise. */
void status_copy_members(const struct status_edit *edit);

/* Removes all members but the conditions. */
void status_clear_members(const struct status_edit *edit);
/* Takes over one of the mirror's conditions, with times of the origin's own. */
void status_copy_condition(const struct status_edit *edit, const json_t *condition);

/* Sets a count, leaving it out if it is zero. */
void status_set_count(json_t *object, const char *key, int64_t count);
