/* What the operators share. Private to this folder. */
#pragma once

#include "tests/simulation/cluster/storage.h"

bool parts_owns(const json_t *owner, const json_t *object);
/* The owner as it is now, or NULL if the object has none or that has gone. */
const json_t *parts_find_owner(struct storage *storage, const json_t *object);
/* An object of the template's, which belongs to `owner`. New reference. */
json_t *parts_make_child(const json_t *owner, const json_t *template, const char *api_version,
                         const char *kind, const char *name);

/* An operator acts on its cache, so the pod comes a little later, and may come after its job has
 * gone or shrunk. Until then, asking again for that index of the job adds no other. */
void parts_create_pod(struct storage *storage, const json_t *job, const json_t *template,
                      const char *name, int index);

/* The job's status, with what any operator says of suspension and starting. New reference. */
json_t *parts_begin_status(const json_t *job, bool is_suspended);
void parts_set_condition(json_t *status, const char *type, bool truth);
void parts_set_time_once(json_t *status, const char *member);
/* A count of 0 is left out. */
void parts_set_count(json_t *status, const char *member, int count);
