/* The file holds: {"boot": "ID", "origin": 1, "steady": 2} */
#include "manager/replication/heard_clock.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/document/tree.h"

#define CLOCK_FILE STORE_FILE ".clock"

enum {
    FILE_LIMIT = 1024,
    NEAR = 100
};

/* A reading is behind by the time that it took to arrive, so the one that is furthest ahead is the
 * best. That gives way by a millisecond a second, since no two machines count quite alike. */
void heard_clock_note(struct heard_clock *clock, int64_t reading)
{
    struct clock_anchor anchor = clock_anchor_at(reading);
    int64_t drift = reading / CLOCK_SECOND - clock->last_reading / CLOCK_SECOND;
    int64_t lead = clock->is_known ? clock->anchor.origin - drift - anchor.origin : 0;
    if (lead > 0) {
        anchor.origin += lead;
        anchor.steady += lead;
    }
    *clock = (struct heard_clock){.is_known = true, .anchor = anchor, .last_reading = reading};
}

int64_t heard_clock_read(const struct heard_clock *clock)
{
    return clock->anchor.origin + clock_since_boot();
}

bool heard_clock_is_near(const struct heard_clock *clock, const struct heard_clock *saved)
{
    return saved->is_known && llabs(clock->anchor.origin - saved->anchor.origin) <= NEAR;
}

struct heard_clock heard_clock_load(const char *folder)
{
    SCOPED_FREE char *path = text_format("%s/" CLOCK_FILE, folder);
    SCOPED(buffer_release) struct buffer text = {0};
    struct error ignored;
    if (file_read(path, FILE_LIMIT, &text, &ignored) < 0)
        return (struct heard_clock){0};
    json_auto_t *record = tree_parse(buffer_text(&text), text.length, &ignored);
    struct heard_clock clock = {.anchor = {.origin = tree_integer(record, 0, "origin"),
                                           .steady = tree_integer(record, 0, "steady")}};
    text_store(clock.anchor.boot, sizeof clock.anchor.boot, tree_string(record, "boot"));
    clock.is_known = tree_get(record, "origin") && clock_anchor_holds(&clock.anchor);
    return clock;
}

int heard_clock_save(const struct heard_clock *clock, const char *folder, struct error *error)
{
    const struct clock_anchor *anchor = &clock->anchor;
    SCOPED_FREE char *path = text_format("%s/" CLOCK_FILE, folder);
    json_auto_t *record =
        json_pack("{ss sI sI}", "boot", anchor->boot, "origin", (json_int_t)anchor->origin,
                  "steady", (json_int_t)anchor->steady);
    /* tree_dump() would leave a buffer with the thread. */
    SCOPED(buffer_release) struct buffer text = {0};
    tree_append(&text, record);
    return file_write(path, text.bytes, text.length, 0600, error);
}

void heard_clock_erase(const char *folder)
{
    SCOPED_FREE char *path = text_format("%s/" CLOCK_FILE, folder);
    unlink(path);
}

int heard_clock_carry_on(const struct heard_clock *clock, struct store *store, struct error *error)
{
    struct clock_setting setting;
    int found = clock->is_known ? clock_setting_read(store, &setting, error) : 0;
    if (found <= 0)
        return found;
    int64_t now = heard_clock_read(clock);
    setting.anchor = clock_anchor_at(now > setting.anchor.steady ? now : setting.anchor.steady);
    return clock_setting_write(store, &setting, error);
}
