#include "cli/live_table.h"

#include <stdlib.h>
#include <string.h>

#include "cli/screen.h"
#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/timer.h"

#define REDRAW_DELAY (CLOCK_SECOND / 10)

struct row {
    size_t group;
    const struct kind *kind;
    json_t *columns;
    char *place; /* its order within the group */
    char *text;  /* its JSON, which takes far less memory than the tree */
    int64_t version;
};

struct live_table {
    const struct listing_form *form;
    struct map *rows; /* by UID */
    json_t *columns;  /* by API version and kind */
    char *remark;
    struct timer *timer;
    struct screen screen;
};

static void row_destroy(void *value)
{
    struct row *row = value;
    if (row) {
        json_decref(row->columns);
        free(row->place);
        free(row->text);
    }
    free(row);
}

static int compare_places(const void *left, const void *right)
{
    const struct row *first = *(const struct row *const *)left;
    const struct row *second = *(const struct row *const *)right;
    if (first->group != second->group)
        return first->group < second->group ? -1 : 1;
    return strcmp(first->place, second->place);
}

/* Fills `latest` with up to `room` rows, the most recently changed first. Returns how many. */
static size_t find_latest(const struct live_table *table, const struct row **latest, size_t room)
{
    size_t count = 0;
    MAP_EACH (struct row, row, table->rows) {
        if (count == room && row->version <= latest[count - 1]->version)
            continue;
        size_t place = count < room ? count++ : count - 1;
        for (; place > 0 && latest[place - 1]->version < row->version; place--)
            latest[place] = latest[place - 1];
        latest[place] = row;
    }
    return count;
}

/* The manager sends a row only when its object changes. */
static void update_age(json_t *row, const json_t *columns)
{
    int64_t created = 0;
    if (!clock_parse(tree_string(row, "object", "metadata", "creationTimestamp"), &created))
        return;
    int64_t age = clock_now() > created ? clock_now() - created : 0;
    TREE_EACH_ITEM (column, columns)
        if (text_equal(tree_string(column, "name"), "Age"))
            json_array_set_new(tree_get(row, "cells"), column_index,
                               json_string(clock_format_duration(age).text));
}

/* Returns the number of lines. */
static size_t render(const struct live_table *table, const struct row *const *rows, size_t count,
                     struct buffer *text)
{
    SCOPED_FREE const struct row **sorted = memory_allocate_array(count + 1, sizeof(void *));
    memcpy(sorted, rows, count * sizeof(void *));
    qsort(sorted, count, sizeof(void *), compare_places);
    SCOPED(listing_release) struct listing listing = {.form = table->form};
    for (size_t i = 0; i < count; i++) {
        json_auto_t *row = tree_parse_stored(sorted[i]->text, strlen(sorted[i]->text));
        update_age(row, sorted[i]->columns);
        listing_add_row(&listing, sorted[i]->kind, sorted[i]->columns, row);
    }
    buffer_truncate(text, 0);
    listing_render(&listing, text);
    size_t lines = 0;
    for (size_t i = 0; i < text->length; i++)
        lines += text->bytes[i] == '\n';
    return lines;
}

static void draw(void *context)
{
    struct live_table *table = context;
    size_t height = screen_height();
    size_t total = map_size(table->rows);
    SCOPED_FREE const struct row **rows = memory_allocate_array(height, sizeof(void *));
    size_t count = find_latest(table, rows, height);
    SCOPED(buffer_release) struct buffer text = {0};
    while (render(table, rows, count, &text) > height) /* titles take lines too */
        count--;
    SCOPED_FREE char *excess = text_format("The %zu that changed last, of %zu.", count, total);
    screen_draw(&table->screen, buffer_text(&text),
                table->remark   ? table->remark
                : total == 0    ? "Nothing yet."
                : count < total ? excess
                                : NULL);
    timer_start(table->timer, CLOCK_SECOND);
}

struct live_table *live_table_create(struct event_base *loop, const struct listing_form *form)
{
    struct live_table *table = memory_allocate(sizeof *table);
    *table = (struct live_table){.form = form,
                                 .rows = map_create(),
                                 .columns = json_object(),
                                 .timer = timer_new(loop, draw, table)};
    return table;
}

void live_table_destroy(struct live_table *table)
{
    if (!table)
        return;
    timer_destroy(table->timer);
    map_destroy(table->rows, row_destroy);
    json_decref(table->columns);
    screen_release(&table->screen);
    free(table->remark);
    free(table);
}

void live_table_remove(struct live_table *table, const json_t *reply)
{
    TREE_EACH_ITEM (row, tree_get(reply, "rows"))
        row_destroy(map_remove(table->rows, tree_string(row, "object", "metadata", "uid")));
    timer_start_within(table->timer, REDRAW_DELAY);
}

void live_table_put(struct live_table *table, size_t group, const struct kind *kind,
                    const json_t *reply)
{
    json_t *columns = tree_get(reply, "columnDefinitions");
    if (!tree_get(table->columns, kind->api_version, kind->name) && json_array_size(columns) > 0)
        tree_set(table->columns, json_incref(columns), kind->api_version, kind->name);
    live_table_remove(table, reply);
    TREE_EACH_ITEM (item, tree_get(reply, "rows")) {
        json_t *metadata = tree_get(item, "object", "metadata");
        tree_remove(metadata, "annotations");
        tree_remove(metadata, "managedFields");
        struct row *row = memory_allocate(sizeof *row);
        *row = (struct row){
            .group = group,
            .kind = kind,
            .columns = json_incref(tree_get(table->columns, kind->api_version, kind->name)),
            .place = text_format("%s %s", tree_string(metadata, "namespace"),
                                 tree_string(metadata, "name")),
            .text = tree_dump(item),
        };
        text_to_integer(tree_string(metadata, "resourceVersion"), &row->version);
        map_put(table->rows, tree_string(metadata, "uid"), row);
    }
}

void live_table_clear(struct live_table *table, size_t group)
{
    MAP_EACH (struct row, row, table->rows)
        if (row->group == group)
            row_destroy(map_remove(table->rows, row_cursor.key));
    timer_start_within(table->timer, REDRAW_DELAY);
}

void live_table_set_remark(struct live_table *table, const char *remark)
{
    text_replace(&table->remark, remark);
    timer_start_within(table->timer, REDRAW_DELAY);
}
