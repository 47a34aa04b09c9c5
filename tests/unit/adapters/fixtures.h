/* Jobs of every kind, and shorthand for taking them through an adapter. A returned json_t is a new
 * reference, and a step that should work fails the test if it does not. */
#pragma once

#include "adapters/adapter.h"
#include "adapters/paths.h"
#include "tests/unit/support.h"

/* A pod template whose one container requests a CPU. `more` is further members, each after a comma.
 */
#define TEMPLATE_WITH(container, more)                                                             \
    "{'spec':{'containers':[{'name':'" container                                                   \
    "','image':'i','resources':{'requests':{'cpu':1}}}]" more "}}"
#define TEMPLATE(container) TEMPLATE_WITH(container, "")
#define ROLE(name, replicas, container)                                                            \
    "'" name "':{'replicas':" #replicas ",'template':" TEMPLATE(container) "}"
#define JOB_TEMPLATE "'template':" TEMPLATE_WITH("c", ",'restartPolicy':'Never'")

/* A job named "train" in the namespace "ml", not yet validated. */
json_t *fixture_job(const char *kind, const char *spec);
/* The same, validated. */
json_t *fixture_valid(const char *kind, const char *spec);
/* A valid job of the kind, with three pods that each request a CPU. */
json_t *fixture_sample(const char *kind);
/* An array with the ClusterTrainingRuntime "torch", which has a dataset initializer if asked. */
json_t *fixture_runtimes(bool with_initializer);
/* A JobKind for the kind "Flock". */
json_t *fixture_definition(void);

/* Checks that validation, or else sizing, refuses the job with this in its message. Drops `job`. */
void fixture_refuse(json_t *job, const json_t *related, const char *expected);

/* Both in their encoded forms. `overrides` may be NULL. */
json_t *fixture_demand(const json_t *job, const json_t *related);
json_t *fixture_references(const json_t *job, const json_t *related, const json_t *overrides);
/* Checks the demand against text such as "master 1/1 worker 2/4": each set's minimum and count. */
void fixture_check_sizes(const json_t *job, const json_t *related, const char *expected);

extern const struct adapter_stamp fixture_stamp;
/* `placement` is an encoded one, in which a pod set may leave its count and requests to the demand.
 * The job must come out unchanged. The second gives NULL where the first fails the test. */
json_t *fixture_mirror(const json_t *job, const json_t *related, const char *placement);
json_t *fixture_try_mirror(const json_t *job, const json_t *related, const char *placement,
                           struct error *error);
/* The containers[0] of the template at this path. Borrowed. */
json_t *fixture_container(const json_t *object, const char *template_path);
/* The value of a variable in a container, or NULL. Borrowed. */
const char *fixture_variable(const json_t *container, const char *name);

/* Translates the view, checks that doing so again later changes nothing, and stores the status. */
void fixture_translate(json_t *origin, struct adapter_view view);
/* "Type=Status" for each condition in order, to be checked against `expected`. */
void fixture_check_conditions(const json_t *status, const char *expected);
