#include "cli/listing.h"

#include <ctype.h>

#include "cli/kinds.h"
#include "cli/terminal.h"
#include "common/text.h"

static bool prints_table(const struct listing *listing)
{
    return !listing->output || text_equal(listing->output, "wide");
}

const char *listing_accept(const struct listing *listing)
{
    return prints_table(listing) ? "application/json;as=Table;v=v1;g=meta.k8s.io" : NULL;
}

static bool shows_column(const struct listing *listing, const json_t *column)
{
    return column && (listing->output || tree_integer(column, 0, "priority") == 0);
}

static bool have_same_names(const json_t *left, const json_t *right)
{
    TREE_EACH_ITEM (column, left)
        if (!tree_equal(tree_get(column, "name"),
                        tree_get(json_array_get(right, column_index), "name")))
            return false;
    return json_array_size(left) == json_array_size(right);
}

/* Kinds with the same columns share a table. */
static void start_table(struct listing *listing, const struct kind *kind, json_t *columns)
{
    struct table *table = &listing->table;
    if (have_same_names(listing->columns, columns))
        return;
    if (listing->columns) {
        table_flush(table, stdout);
        table_release(table);
        *table = (struct table){0};
        putchar('\n');
    }
    json_decref(listing->columns);
    listing->columns = json_incref(columns);
    if (listing->omits_headers)
        return;
    if (listing->shows_namespace && kind->is_namespaced)
        table_cell(table, "NAMESPACE");
    if (listing->mixes_kinds)
        table_cell(table, "KIND");
    TREE_EACH_ITEM (column, columns) {
        SCOPED_FREE char *title = text_copy(tree_string(column, "name"));
        for (char *letter = title; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        if (shows_column(listing, column))
            table_cell(table, "%s", title);
    }
    table_row(table, listing->shows_labels ? "LABELS" : "");
}

static void add_row(struct listing *listing, const struct kind *kind, const json_t *row,
                    const char *remark)
{
    struct table *table = &listing->table;
    const json_t *metadata = tree_get(row, "object", "metadata");
    if (listing->shows_namespace && kind->is_namespaced)
        table_value(table, tree_get(metadata, "namespace"));
    if (listing->mixes_kinds)
        table_cell(table, "%s", kind->name);
    TREE_EACH_ITEM (cell, tree_get(row, "cells"))
        if (shows_column(listing, json_array_get(listing->columns, cell_index)))
            table_value(table, cell);
    if (listing->shows_labels) {
        SCOPED(buffer_release) struct buffer labels = {0};
        TREE_EACH_MEMBER (key, value, tree_get(metadata, "labels"))
            buffer_format(&labels, "%s%s=%s", labels.length ? "," : "", key, tree_as_string(value));
        table_cell(table, "%s", labels.length ? labels.bytes : "-");
    }
    table_row(table, remark);
    listing->count++;
}

static void add_table(struct listing *listing, const struct kind *kind, const json_t *table,
                      const char *remark)
{
    json_t *columns = tree_get(table, "columnDefinitions");
    TREE_EACH_ITEM (row, tree_get(table, "rows")) {
        if (row_index == 0 && json_array_size(columns) > 0)
            start_table(listing, kind, columns);
        add_row(listing, kind, row, remark);
    }
}

static void add_object(struct listing *listing, const struct kind *kind, json_t *object)
{
    tree_set_string(object, kind->api_version, "apiVersion");
    tree_set_string(object, kind->name, "kind");
    tree_remove(object, "metadata", "managedFields");
    listing->count++;
    if (text_equal(listing->output, "name")) {
        SCOPED_FREE char *reference = kind_reference(kind, tree_string(object, "metadata", "name"));
        terminal_print("%s", reference);
    } else if (listing->is_live) {
        if (text_equal(listing->output, "yaml"))
            puts("---");
        terminal_print_tree(object, listing->output);
    } else {
        if (!listing->objects)
            listing->objects = json_array();
        json_array_append(listing->objects, object);
    }
}

void listing_add(struct listing *listing, const struct kind *kind, json_t *reply)
{
    if (prints_table(listing))
        add_table(listing, kind, reply, "");
    else if (text_equal(tree_string(reply, "kind"), kind->name))
        add_object(listing, kind, reply);
    else
        TREE_EACH_ITEM (item, tree_get(reply, "items"))
            add_object(listing, kind, item);
}

void listing_add_deleted(struct listing *listing, const struct kind *kind, json_t *reply)
{
    if (prints_table(listing))
        add_table(listing, kind, reply, "(deleted)");
    else
        add_object(listing, kind, reply);
}

void listing_flush(struct listing *listing, bool is_single)
{
    table_flush(&listing->table, stdout);
    if (prints_table(listing) || listing->is_live || text_equal(listing->output, "name"))
        return;
    json_auto_t *objects = listing->objects ? TAKE(listing->objects) : json_array();
    terminal_print_objects(objects, listing->output, !is_single);
}

void listing_release(struct listing *listing)
{
    table_release(&listing->table);
    json_decref(listing->columns);
    json_decref(listing->objects);
}
