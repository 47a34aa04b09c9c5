/* A record is a series of steps, each a letter and its operands. Numbers are little-endian.
 *
 *   D length(4) text NUL     defines the record's next statement
 *   S index(4)               selects one, and the values that follow are its parameters
 *   N                        NULL
 *   I value(8)               an integer
 *   R bits(8)                a real
 *   T length(4) text NUL     a text
 *   X changes(4)             runs the statement */
#include "manager/store/replay.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/map.h"
#include "manager/store/connection.h"
#include "manager/store/packing.h"

enum step {
    STEP_DEFINE = 'D',
    STEP_SELECT = 'S',
    STEP_NULL = 'N',
    STEP_INTEGER = 'I',
    STEP_REAL = 'R',
    STEP_TEXT = 'T',
    STEP_RUN = 'X'
};

struct replay {
    struct buffer bytes;
    size_t ended_length; /* without a statement that has not been ended */
    const char **texts;
    size_t text_count;
    size_t text_capacity;
};

struct replay *replay_create(void)
{
    return memory_allocate(sizeof(struct replay));
}

void replay_destroy(struct replay *replay)
{
    if (!replay)
        return;
    buffer_release(&replay->bytes);
    free(replay->texts);
    free(replay);
}

static void add_step(struct replay *replay, enum step step, uint64_t operand, size_t size)
{
    packing_add(&replay->bytes, step, 1);
    packing_add(&replay->bytes, operand, size);
}

static void add_text(struct replay *replay, enum step step, const char *text)
{
    size_t length = strlen(text);
    add_step(replay, step, length, 4);
    buffer_append(&replay->bytes, text, length + 1);
}

static size_t define(struct replay *replay, const char *text)
{
    for (size_t index = 0; index < replay->text_count; index++)
        if (replay->texts[index] == text)
            return index;
    replay->texts = memory_reserve(replay->texts, &replay->text_capacity, replay->text_count + 1,
                                   sizeof *replay->texts);
    replay->texts[replay->text_count] = text;
    add_text(replay, STEP_DEFINE, text);
    replay->ended_length = replay->bytes.length;
    return replay->text_count++;
}

void replay_begin_statement(struct replay *replay, const char *text)
{
    if (replay->bytes.length > replay->ended_length)
        buffer_truncate(&replay->bytes, replay->ended_length);
    add_step(replay, STEP_SELECT, define(replay, text), 4);
}

void replay_add_value(struct replay *replay, const struct sql_value *value)
{
    uint64_t bits = 0;
    switch (value->type) {
    case SQL_INTEGER:
        add_step(replay, STEP_INTEGER, (uint64_t)value->integer, 8);
        break;
    case SQL_REAL:
        memcpy(&bits, value->pointer, sizeof bits);
        add_step(replay, STEP_REAL, bits, 8);
        break;
    case SQL_TEXT:
        add_text(replay, STEP_TEXT, value->pointer);
        break;
    default:
        add_step(replay, STEP_NULL, 0, 0);
    }
}

void replay_end_statement(struct replay *replay, uint32_t changes)
{
    add_step(replay, STEP_RUN, changes, 4);
    replay->ended_length = replay->bytes.length;
}

const char *replay_bytes(const struct replay *replay, size_t *length)
{
    *length = replay->ended_length;
    return buffer_text(&replay->bytes);
}

struct replayer {
    sqlite3 *database;
    struct map *prepared; /* by text */

    /* Of the record that is being run. */
    struct unpacking rest;
    sqlite3_stmt **defined;
    size_t defined_count;
    size_t defined_capacity;
    sqlite3_stmt *selected;
    int value_count;
};

struct replayer *replayer_create(sqlite3 *database)
{
    struct replayer *replayer = memory_allocate(sizeof *replayer);
    *replayer = (struct replayer){.database = database, .prepared = map_create()};
    return replayer;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

void replayer_destroy(struct replayer *replayer)
{
    if (!replayer)
        return;
    map_destroy(replayer->prepared, finalize);
    free(replayer->defined);
    free(replayer);
}

static int unreadable(struct error *error)
{
    return error_set(error, ERROR_CONFLICT, "the record of a commit cannot be read");
}

/* A failure that may pass, such as a full disk, says nothing about the record. */
static int refused(const struct replayer *replayer, struct error *error)
{
    sql_describe_failure(replayer->database, sqlite3_db_filename(replayer->database, "main"),
                         error);
    if (error->kind != ERROR_UNAVAILABLE)
        error->kind = ERROR_CONFLICT;
    return -1;
}

static const char *take_text(struct unpacking *rest, size_t *length)
{
    *length = unpacking_number(rest, 4);
    const char *text = unpacking_bytes(rest, *length + 1);
    return text && text[*length] == '\0' ? text : NULL;
}

static int run_define(struct replayer *replayer, struct error *error)
{
    size_t length = 0;
    const char *text = take_text(&replayer->rest, &length);
    if (!text)
        return unreadable(error);
    sqlite3_stmt *statement = map_get(replayer->prepared, text);
    if (!statement) {
        if (sqlite3_prepare_v3(replayer->database, text, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                               NULL) != SQLITE_OK)
            return refused(replayer, error);
        if (!statement)
            return unreadable(error);
        map_put(replayer->prepared, text, statement);
    }
    replayer->defined = memory_reserve(replayer->defined, &replayer->defined_capacity,
                                       replayer->defined_count + 1, sizeof(sqlite3_stmt *));
    replayer->defined[replayer->defined_count++] = statement;
    return 0;
}

static int run_select(struct replayer *replayer, struct error *error)
{
    size_t index = unpacking_number(&replayer->rest, 4);
    if (replayer->selected || index >= replayer->defined_count)
        return unreadable(error);
    replayer->selected = replayer->defined[index];
    replayer->value_count = 0;
    return 0;
}

static int bind_value(struct replayer *replayer, enum step step)
{
    sqlite3_stmt *statement = replayer->selected;
    int position = ++replayer->value_count;
    if (step == STEP_NULL)
        return sqlite3_bind_null(statement, position);
    if (step == STEP_TEXT) {
        size_t length = 0;
        const char *text = take_text(&replayer->rest, &length);
        return text ? sqlite3_bind_text64(statement, position, text, length, SQLITE_STATIC,
                                          SQLITE_UTF8)
                    : SQLITE_MISUSE;
    }
    uint64_t bits = unpacking_number(&replayer->rest, 8);
    if (step == STEP_INTEGER)
        return sqlite3_bind_int64(statement, position, (int64_t)bits);
    double real = 0;
    memcpy(&real, &bits, sizeof real);
    return sqlite3_bind_double(statement, position, real);
}

static void deselect(struct replayer *replayer)
{
    if (!replayer->selected)
        return;
    sqlite3_reset(replayer->selected);
    sqlite3_clear_bindings(TAKE(replayer->selected));
}

static int run_selected(struct replayer *replayer, struct error *error)
{
    uint32_t expected = (uint32_t)unpacking_number(&replayer->rest, 4);
    if (!replayer->selected || replayer->rest.is_overrun)
        return unreadable(error);
    uint32_t before = sql_total_changes(replayer->database);
    int code = SQLITE_ROW;
    while (code == SQLITE_ROW)
        code = sqlite3_step(replayer->selected);
    if (code != SQLITE_DONE)
        return refused(replayer, error);
    uint32_t changes = sql_total_changes(replayer->database) - before;
    if (changes != expected)
        return error_set(error, ERROR_CONFLICT, "a statement changed %u rows, and not %u: %.80s",
                         changes, expected, sqlite3_sql(replayer->selected));
    deselect(replayer);
    return 0;
}

static int run_step(struct replayer *replayer, struct error *error)
{
    enum step step = (enum step)unpacking_number(&replayer->rest, 1);
    switch (step) {
    case STEP_DEFINE:
        return run_define(replayer, error);
    case STEP_SELECT:
        return run_select(replayer, error);
    case STEP_NULL:
    case STEP_INTEGER:
    case STEP_REAL:
    case STEP_TEXT:
        return replayer->selected && bind_value(replayer, step) == SQLITE_OK ? 0
                                                                             : unreadable(error);
    case STEP_RUN:
        return run_selected(replayer, error);
    }
    return unreadable(error);
}

int replayer_run(struct replayer *replayer, const char *bytes, size_t length, struct error *error)
{
    replayer->rest = (struct unpacking){.bytes = bytes, .length = length};
    replayer->defined_count = 0;
    int result = 0;
    while (result == 0 && replayer->rest.length > 0)
        result = run_step(replayer, error);
    if (result == 0 && (replayer->selected || replayer->rest.is_overrun))
        result = unreadable(error);
    deselect(replayer);
    return result;
}
