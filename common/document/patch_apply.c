/* Server-side apply, and the bookkeeping in metadata.managedFields. */
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/document/patch.h"
#include "common/document/patch_ownership.h"

#define LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"
#define KUBECTL "kubectl"
#define CLIENT_SIDE_APPLY "kubectl-client-side-apply"
#define BEFORE_FIRST_APPLY "before-first-apply"
#define APPLY "Apply"
#define UPDATE "Update"

/* The outline of the part of an object that can have an owner. */
static json_t *ownable_outline(const json_t *object, const struct patch_writer *writer)
{
    static const char *const unowned[] = {"name",       "namespace",         "uid",
                                          "generation", "resourceVersion",   "creationTimestamp",
                                          "selfLink",   "deletionTimestamp", "managedFields"};
    json_auto_t *part = json_copy((json_t *)object);
    json_auto_t *metadata = json_copy(tree_get(object, "metadata"));
    for (size_t i = 0; i < COUNT_OF(unowned); i++)
        json_object_del(metadata, unowned[i]);
    tree_set(part, json_object_size(metadata) > 0 ? json_incref(metadata) : NULL, "metadata");
    tree_remove(part, "apiVersion");
    tree_remove(part, "kind");
    if (writer->ignore_status)
        tree_remove(part, "status");
    return outline_from_object(part);
}

static json_t *fields_of(const json_t *object, const struct patch_writer *writer)
{
    json_auto_t *outline = ownable_outline(object, writer);
    return field_set_of_changes(NULL, outline);
}

/* Clients may write managedFields, so entries that make no sense are left out. */
static json_t *read_entries(const json_t *object)
{
    json_t *entries = json_array();
    TREE_EACH_ITEM (entry, tree_get(object, "metadata", "managedFields"))
        if (json_is_object(tree_get(entry, "fieldsV1")) && *tree_string(entry, "operation"))
            json_array_append_new(entries, json_deep_copy(entry));
    return entries;
}

static void write_entries(json_t *object, const json_t *entries)
{
    json_auto_t *owners = json_array();
    TREE_EACH_ITEM (entry, entries)
        if (json_object_size(tree_get(entry, "fieldsV1")) > 0)
            json_array_append(owners, entry);
    tree_set(object, json_array_size(owners) > 0 ? json_incref(owners) : NULL, "metadata",
             "managedFields");
}

/* Finds the entry, or adds one that owns nothing. */
static json_t *ensure_entry(json_t *entries, const char *manager, const char *operation)
{
    json_auto_t *name = tree_new_string(text_is_empty(manager) ? "unknown" : manager);
    TREE_EACH_ITEM (entry, entries)
        if (tree_equal(tree_get(entry, "manager"), name) &&
            text_equal(tree_string(entry, "operation"), operation))
            return entry;
    json_t *entry = json_pack("{sO ss ss s{}}", "manager", name, "operation", operation,
                              "fieldsType", "FieldsV1", "fieldsV1");
    json_array_append_new(entries, entry);
    return entry;
}

static void set_fields(json_t *entry, json_t *fields, const json_t *object, int64_t now)
{
    if (tree_equal(tree_get(entry, "fieldsV1"), fields))
        return;
    json_object_set(entry, "fieldsV1", fields);
    tree_set_string(entry, tree_string(object, "apiVersion"), "apiVersion");
    tree_set_string(entry, clock_format(now).text, "time");
}

/* Works out owners for an object that has had none. kubectl later claims all that the owner of its
 * annotation has, and removes what the manifest lacks. So that owner gets only the fields in the
 * annotation, and not, say, a label that was added by hand. */
static void infer_entries(json_t *entries, const json_t *live, const struct patch_writer *writer)
{
    const char *text = tree_string(live, "metadata", "annotations", LAST_APPLIED);
    struct error ignored;
    json_auto_t *last_applied = tree_parse(text, strlen(text), &ignored);
    json_auto_t *client_side = NULL;
    if (json_is_object(last_applied)) {
        tree_set_string(last_applied, "", "metadata", "annotations", LAST_APPLIED);
        client_side = fields_of(last_applied, writer);
        set_fields(ensure_entry(entries, CLIENT_SIDE_APPLY, UPDATE), client_side, live,
                   writer->now);
    }
    json_auto_t *all = fields_of(live, writer);
    json_auto_t *rest = field_set_difference(all, client_side);
    set_fields(ensure_entry(entries, BEFORE_FIRST_APPLY, UPDATE), rest, live, writer->now);
}

static void describe_conflicts(struct buffer *text, const json_t *entry, const json_t *paths,
                               bool alone)
{
    buffer_format(text, "%sconflict%s with \"%s\"", text->length > 0 ? "\n" : "", alone ? "" : "s",
                  tree_string(entry, "manager"));
    if (text_equal(tree_string(entry, "operation"), UPDATE))
        buffer_format(text, " using %s", tree_string(entry, "apiVersion"));
    buffer_append_text(text, ":");
    TREE_EACH_ITEM (path, paths)
        buffer_format(text, "%s%s", alone ? " " : "\n- ", tree_as_string(path));
}

/* Takes the fields that differ between two outlines away from all entries but `own`. */
static int take_over(json_t *entries, const json_t *own, const json_t *before, const json_t *after,
                     const struct patch_writer *writer, struct error *error)
{
    SCOPED(buffer_release) struct buffer text = {0};
    size_t count = 0;
    TREE_EACH_ITEM (entry, entries) {
        if (entry == own)
            continue;
        bool yields =
            writer->force || (text_equal(writer->manager, KUBECTL) &&
                              text_equal(tree_string(entry, "manager"), CLIENT_SIDE_APPLY));
        json_auto_t *lost = yields ? NULL : json_array();
        field_set_remove_changed(tree_get(entry, "fieldsV1"), before, after, lost);
        count += json_array_size(lost);
        if (json_array_size(lost) > 0)
            describe_conflicts(&text, entry, lost, json_array_size(lost) == 1);
    }
    if (count == 0)
        return 0;
    return error_set(error, ERROR_CONFLICT, "Apply failed with %zu conflict%s: %s", count,
                     count == 1 ? "" : "s", buffer_text(&text));
}

/* Keeps a later client-side apply working from what was really applied last. */
static void refresh_last_applied(json_t *result, json_t *manifest)
{
    if (!tree_get(result, "metadata", "annotations", LAST_APPLIED))
        return;
    tree_remove(manifest, "metadata", "annotations", LAST_APPLIED);
    SCOPED_FREE char *text = tree_dump_canonical(manifest);
    tree_set(result, json_sprintf("%s\n", text), "metadata", "annotations", LAST_APPLIED);
}

static int check_manifest(const json_t *applied, struct error *error)
{
    if (!*tree_string(applied, "apiVersion") || !*tree_string(applied, "kind"))
        return error_set(error, ERROR_BAD_REQUEST, "an applied object needs apiVersion and kind");
    if (json_array_size(tree_get(applied, "metadata", "managedFields")) > 0)
        return error_set(error, ERROR_BAD_REQUEST, "metadata.managedFields must be nil");
    return 0;
}

/* A null in a manifest, at any depth, says nothing about its field. */
static json_t *copy_without_nulls(const json_t *value)
{
    if (!json_is_object(value) && !json_is_array(value))
        return json_deep_copy(value);
    json_t *copy = json_is_array(value) ? json_array() : json_object();
    TREE_EACH_ITEM (item, value)
        json_array_append_new(copy, copy_without_nulls(item));
    TREE_EACH_MEMBER (key, member, value)
        if (!json_is_null(member))
            json_object_set_new(copy, key, copy_without_nulls(member));
    return copy;
}

json_t *patch_apply(const json_t *live, const json_t *applied, const struct patch_writer *writer,
                    struct error *error)
{
    if (check_manifest(applied, error) < 0)
        return NULL;
    json_auto_t *manifest = copy_without_nulls(applied);
    if (writer->ignore_status)
        tree_remove(manifest, "status");
    tree_remove(manifest, "metadata", "managedFields");
    json_auto_t *entries = read_entries(live);
    if (live && json_array_size(entries) == 0)
        infer_entries(entries, live, writer);

    json_t *own = ensure_entry(entries, writer->manager, APPLY);
    json_auto_t *fields = fields_of(manifest, writer);
    json_auto_t *kept = json_deep_copy(fields);
    TREE_EACH_ITEM (entry, entries)
        if (entry != own)
            field_set_add(kept, tree_get(entry, "fieldsV1"));

    json_auto_t *before = live ? outline_from_object(live) : NULL;
    json_auto_t *wanted = outline_from_object(manifest);
    json_auto_t *merged = outline_overlay(before, wanted);
    json_auto_t *after = outline_without(merged, tree_get(own, "fieldsV1"), kept);
    if (take_over(entries, own, before, after, writer, error) < 0)
        return NULL;
    set_fields(own, fields, manifest, writer->now);

    json_t *result = outline_to_object(after);
    write_entries(result, entries);
    if (text_equal(writer->manager, KUBECTL))
        refresh_last_applied(result, manifest);
    return result;
}

void patch_record_update(const json_t *live, json_t *updated, const struct patch_writer *writer)
{
    if (!tree_get(live, "metadata", "managedFields") || !json_is_object(updated))
        return;
    /* As in Kubernetes, a client may rewrite the entries, and clears them with [{}]. Leaving them
     * out keeps them. */
    bool given = json_array_size(tree_get(updated, "metadata", "managedFields")) > 0;
    json_auto_t *entries = read_entries(given ? updated : live);
    if (json_array_size(entries) > 0) {
        json_auto_t *before = ownable_outline(live, writer);
        json_auto_t *after = ownable_outline(updated, writer);
        TREE_EACH_ITEM (entry, entries)
            field_set_remove_changed(tree_get(entry, "fieldsV1"), before, after, NULL);
        json_t *own = ensure_entry(entries, writer->manager, UPDATE);
        json_auto_t *fields = field_set_of_changes(before, after);
        field_set_add(fields, tree_get(own, "fieldsV1"));
        set_fields(own, fields, updated, writer->now);
    }
    write_entries(updated, entries);
}
