#include "cli/listing.h"

#include <ctype.h>

#include "cli/capacity.h"
#include "cli/kinds.h"
#include "cli/terminal.h"
#include "common/base/text.h"

const char *listing_accept(const struct listing_form *form)
{
    bool is_table = !form->output || text_equal(form->output, "wide");
    return is_table ? "application/json;as=Table;v=v1;g=meta.k8s.io" : NULL;
}

static bool shows_column(const struct listing_form *form, const json_t *column)
{
    return column && (form->output || tree_integer(column, 0, "priority") == 0);
}

/* The bar follows the name, since a narrow terminal cuts off or wraps the end of a row. */
static bool precedes_bar(const struct listing_form *form, const struct kind *kind, size_t column)
{
    return column == 0 && form->shows_bars && capacity_applies(kind->name);
}

static bool holds_states(const json_t *column)
{
    const char *name = tree_string(column, "name");
    return text_equal(name, "State") || text_equal(name, "Status") || text_equal(name, "Active") ||
           text_equal(name, "Type");
}

static bool have_same_names(const json_t *left, const json_t *right)
{
    TREE_EACH_ITEM (column, left)
        if (!tree_equal(tree_get(column, "name"),
                        tree_get(json_array_get(right, column_index), "name")))
            return false;
    return json_array_size(left) == json_array_size(right);
}

static void add_titles(struct listing *listing, const struct kind *kind)
{
    const struct listing_form *form = listing->form;
    struct table *table = &listing->table;
    if (form->shows_namespace && kind->is_namespaced)
        table_styled(table, STYLE_HEADING, "NAMESPACE");
    if (form->mixes_kinds)
        table_styled(table, STYLE_HEADING, "KIND");
    TREE_EACH_ITEM (column, listing->columns) {
        SCOPED_FREE char *title = text_copy(tree_string(column, "name"));
        for (char *letter = title; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        if (shows_column(form, column))
            table_styled(table, STYLE_HEADING, title);
        if (precedes_bar(form, kind, column_index))
            table_styled(table, STYLE_HEADING, "FULLEST");
    }
    table_titles(table, form->shows_labels ? "LABELS" : "");
}

/* Kinds with the same columns share a table. */
static void start_table(struct listing *listing, const struct kind *kind, json_t *columns)
{
    if (json_array_size(columns) == 0 || have_same_names(listing->columns, columns))
        return;
    if (listing->columns) {
        table_render(&listing->table, &listing->earlier_tables);
        buffer_append_text(&listing->earlier_tables, "\n");
        table_release(&listing->table);
        listing->table = (struct table){0};
    }
    json_decref(listing->columns);
    listing->columns = json_incref(columns);
    if (!listing->form->omits_headers)
        add_titles(listing, kind);
}

static void add_cells(struct listing *listing, const struct kind *kind, const json_t *row)
{
    const struct listing_form *form = listing->form;
    struct table *table = &listing->table;
    const json_t *metadata = tree_get(row, "object", "metadata");
    if (form->shows_namespace && kind->is_namespaced)
        table_value(table, tree_get(metadata, "namespace"));
    if (form->mixes_kinds)
        table_cell(table, "%s", kind->name);
    TREE_EACH_ITEM (cell, tree_get(row, "cells")) {
        const json_t *column = json_array_get(listing->columns, cell_index);
        if (!shows_column(form, column))
            continue;
        if (holds_states(column) && json_is_string(cell))
            table_state(table, tree_as_string(cell));
        else
            table_value(table, cell);
        if (precedes_bar(form, kind, cell_index))
            capacity_add_summary(table, tree_get(row, "object"));
    }
    if (form->shows_labels) {
        SCOPED(buffer_release) struct buffer labels = {0};
        TREE_EACH_MEMBER (key, value, tree_get(metadata, "labels"))
            buffer_format(&labels, "%s%s=%s", labels.length ? "," : "", key, tree_as_string(value));
        table_cell(table, "%s", labels.length ? labels.bytes : "-");
    }
    listing->count++;
}

void listing_add_row(struct listing *listing, const struct kind *kind, json_t *columns,
                     const json_t *row)
{
    start_table(listing, kind, columns);
    add_cells(listing, kind, row);
    table_end_row(&listing->table);
}

static void add_table(struct listing *listing, const struct kind *kind, const json_t *table,
                      const char *remark)
{
    TREE_EACH_ITEM (row, tree_get(table, "rows")) {
        if (row_index == 0)
            start_table(listing, kind, tree_get(table, "columnDefinitions"));
        add_cells(listing, kind, row);
        table_row(&listing->table, remark);
    }
}

static void add_object(struct listing *listing, const struct kind *kind, json_t *object)
{
    tree_set_string(object, kind->api_version, "apiVersion");
    tree_set_string(object, kind->name, "kind");
    tree_remove(object, "metadata", "managedFields");
    listing->count++;
    if (text_equal(listing->form->output, "name")) {
        SCOPED_FREE char *reference = kind_reference(kind, tree_string(object, "metadata", "name"));
        terminal_print("%s", reference);
    } else if (listing->form->is_live) {
        if (text_equal(listing->form->output, "yaml"))
            puts("---");
        terminal_print_tree(object, listing->form->output);
    } else {
        if (!listing->objects)
            listing->objects = json_array();
        json_array_append(listing->objects, object);
    }
}

void listing_add(struct listing *listing, const struct kind *kind, json_t *reply)
{
    if (listing_accept(listing->form))
        add_table(listing, kind, reply, "");
    else if (text_equal(tree_string(reply, "kind"), kind->name))
        add_object(listing, kind, reply);
    else
        TREE_EACH_ITEM (item, tree_get(reply, "items"))
            add_object(listing, kind, item);
}

void listing_add_deleted(struct listing *listing, const struct kind *kind, json_t *reply)
{
    if (listing_accept(listing->form))
        add_table(listing, kind, reply, "(deleted)");
    else
        add_object(listing, kind, reply);
}

void listing_render(struct listing *listing, struct buffer *out)
{
    buffer_append_text(out, buffer_text(&listing->earlier_tables));
    buffer_release(&listing->earlier_tables);
    table_render(&listing->table, out);
}

void listing_flush(struct listing *listing, bool is_single)
{
    SCOPED(buffer_release) struct buffer text = {0};
    listing_render(listing, &text);
    fputs(buffer_text(&text), stdout);
    fflush(stdout);
    if (listing_accept(listing->form) || listing->form->is_live ||
        text_equal(listing->form->output, "name"))
        return;
    json_auto_t *objects = listing->objects ? TAKE(listing->objects) : json_array();
    terminal_print_objects(objects, listing->form->output, !is_single);
}

void listing_release(struct listing *listing)
{
    buffer_release(&listing->earlier_tables);
    table_release(&listing->table);
    json_decref(listing->columns);
    json_decref(listing->objects);
}
