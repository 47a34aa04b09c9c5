/* Checking and editing pod templates. */
#pragma once

#include "common/kube/fields.h"

/* For use as `members`. The first is for a template that may leave out any part. */
extern const struct field pod_template_fields[];
extern const struct field pod_template_variable_fields[];
extern const struct field pod_template_resources_fields[];

/* For use as `check`: the template is whole, so it has containers, each with a name and image. */
int pod_template_check_whole(json_t *template, const char *path, struct findings *findings,
                             struct error *error);
/* For use as `check`: no request is above its limit, and devices come in whole numbers. */
int pod_template_check_resources(json_t *resources, const char *path, struct findings *findings,
                                 struct error *error);

/* The row for a whole template under this name. */
#define POD_TEMPLATE_FIELD(name, field_flags)                                                      \
    {                                                                                              \
        name, FIELD_OBJECT, .flags = (field_flags), .members = pod_template_fields,                \
                            .check = pod_template_check_whole                                      \
    }

/* A copy for editing, which costs little however many variables and volumes there are. Its metadata
 * and each container's resources and ports are its own throughout. The spec, its containers and the
 * lists in both are its own too, but their other members and entries are shared: replace those
 * rather than edit them. New reference. */
json_t *pod_template_copy(const json_t *template);

/* The init containers, then the others; NULL past the end. */
json_t *pod_template_container(const json_t *template, size_t index);
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declarator */
#define EACH_CONTAINER(container, template)                                                        \
    for (size_t container##_index = 0, container##_once = 1; container##_once;                     \
         container##_once = 0)                                                                     \
        for (json_t * container;                                                                   \
             (container = pod_template_container(template, container##_index));                    \
             container##_index++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Puts a copy of the EnvVar in place of those with its name, or else last. */
void pod_template_put_variable(json_t *container, const json_t *variable);
void pod_template_set_variable(json_t *container, const char *name, const char *format, ...)
    PRINTF_LIKE(3, 4);

#define KUEUE_REQUIRED_TOPOLOGY "kueue.x-k8s.io/podset-required-topology"
#define KUEUE_PREFERRED_TOPOLOGY "kueue.x-k8s.io/podset-preferred-topology"
