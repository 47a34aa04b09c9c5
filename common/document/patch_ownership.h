/* The two kinds of tree behind server-side apply. Both name their branches as FieldsV1 does:
 * "f:name" for a member, "k:{..}" for a keyed item and "v:.." for a value in a set.
 *
 * An outline is an object taken apart that way. What is owned only as a whole, such as a number or
 * a command, is a leaf: an array of just that value. A field set is FieldsV1 itself. Returned trees
 * are new references. */
#pragma once

#include "common/document/tree.h"

/* The outline shares its leaves with `object`; the way back copies them. */
json_t *outline_from_object(const json_t *object);
json_t *outline_to_object(const json_t *outline);

/* `applied` laid over `live`, which may be NULL. */
json_t *outline_overlay(const json_t *live, const json_t *applied);
/* `outline` without the fields that are in `dropped` and not in `kept`. */
json_t *outline_without(const json_t *outline, const json_t *dropped, const json_t *kept);

/* The fields of the outline `after` that are new or different since `before`, which may be NULL. */
json_t *field_set_of_changes(const json_t *before, const json_t *after);
void field_set_add(json_t *set, const json_t *more);
/* Takes out of `set` what is not the same in both outlines. The paths of the fields that did exist
 * before, such as .spec.containers[name="a"].image, are appended to `lost` unless that is NULL. */
void field_set_remove_changed(json_t *set, const json_t *before, const json_t *after, json_t *lost);
/* The part of `set` that is not in `other`. */
json_t *field_set_difference(const json_t *set, const json_t *other);
