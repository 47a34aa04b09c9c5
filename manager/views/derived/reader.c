#include "manager/views/derived/reader.h"

#include <stdlib.h>

#include "common/base/map.h"
#include "common/base/text.h"

enum {
    REMEMBERED_BYTES = 16 * 1024 * 1024 /* the newest reading stays even if it alone is larger */
};

struct reader {
    struct job_access access;
    struct map *remembered; /* by the job's address, oldest first */
    size_t bytes;
};

struct reader *reader_create(struct job_access access)
{
    struct reader *reader = memory_allocate(sizeof *reader);
    *reader = (struct reader){.access = access, .remembered = map_create()};
    return reader;
}

void reader_destroy(struct reader *reader)
{
    reader_forget_all(reader);
    map_destroy(reader->remembered, NULL);
    free(reader);
}

int reader_read(struct reader *reader, struct job_address job, enum reading_moment moment,
                struct reading **reading, struct error *error)
{
    SCOPED(job_reading_release) struct job_reading read = {0};
    int result = reader->access.read(reader->access.context, job, moment, &read, error);
    *reading = result == 0 ? reading_create(job.resource, &read) : NULL;
    return result == 0 || error->kind == ERROR_NOT_FOUND ? 0 : -1;
}

char *reader_explain(struct reader *reader, struct job_address job)
{
    struct error ignored;
    json_auto_t *details = reader->access.describe(reader->access.context, job, &ignored);
    return text_copy(json_string_value(tree_get(details, "why", "summary")));
}

static struct reading *take(struct reader *reader, const char *key)
{
    struct reading *reading = map_remove(reader->remembered, key);
    reader->bytes -= reading_bytes(reading);
    return reading;
}

static void shrink_to(struct reader *reader, size_t bytes)
{
    MAP_EACH (struct reading, oldest, reader->remembered) {
        if (reader->bytes <= bytes)
            return;
        reading_drop(take(reader, oldest_cursor.key));
    }
}

void reader_remember(struct reader *reader, struct job_address job, struct reading *reading)
{
    if (!reading)
        return;
    SCOPED_FREE char *key = job_address_text(job);
    reading_pack(reading, NULL);
    size_t bytes = reading_bytes(reading_hold(reading));
    reading_drop(take(reader, key));
    shrink_to(reader, bytes < REMEMBERED_BYTES ? REMEMBERED_BYTES - bytes : 0);
    map_put(reader->remembered, key, reading);
    reader->bytes += bytes;
}

struct reading *reader_take(struct reader *reader, struct job_address job)
{
    if (reader->bytes == 0)
        return NULL;
    SCOPED_FREE char *key = job_address_text(job);
    return take(reader, key);
}

void reader_forget_all(struct reader *reader)
{
    shrink_to(reader, 0);
}
