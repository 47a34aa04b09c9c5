#include "manager/store/replay.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

struct statement {
    const char *text;
    struct sql_value *values; /* each owns its pointer */
};

struct replay {
    struct statement *statements;
    size_t count;
    size_t capacity;
};

struct replay *replay_create(void)
{
    return memory_allocate(sizeof(struct replay));
}

void replay_destroy(struct replay *replay)
{
    if (!replay)
        return;
    for (size_t index = 0; index < replay->count; index++) {
        struct sql_value *values = replay->statements[index].values;
        for (const struct sql_value *value = values; value->type != SQL_END; value++)
            free((void *)value->pointer);
        free(values);
    }
    free(replay->statements);
    free(replay);
}

static struct sql_value copy_value(const struct sql_value *value)
{
    switch (value->type) {
    case SQL_REAL:
        return sql_real(memcpy(memory_allocate(sizeof(double)), value->pointer, sizeof(double)));
    case SQL_TEXT:
        return sql_text(text_copy(value->pointer));
    case SQL_JSON:
        return sql_text(tree_dump(value->pointer));
    case SQL_END:
    case SQL_NULL:
    case SQL_INTEGER:
        break;
    }
    return *value;
}

void replay_add(struct replay *replay, const char *text, const struct sql_value *values)
{
    size_t count = 0;
    while (values && values[count].type != SQL_END)
        count++;
    struct sql_value *copies = memory_allocate_array(count + 1, sizeof *copies);
    for (size_t index = 0; index < count; index++)
        copies[index] = copy_value(&values[index]);
    replay->statements = memory_reserve(replay->statements, &replay->capacity, replay->count + 1,
                                        sizeof *replay->statements);
    replay->statements[replay->count++] = (struct statement){text, copies};
}

int replay_run(const struct replay *replay, struct store *store, struct error *error)
{
    for (size_t index = 0; index < replay->count; index++) {
        const struct statement *statement = &replay->statements[index];
        if (sql_read(store, statement->text, statement->values, NULL, NULL, error) < 0)
            return -1;
    }
    return 0;
}
