/* The setting holds: {"boot": "ID", "origin": 1, "steady": 2, "eras": [[since, skew], ..]} */
#include "manager/store/clock_setting.h"

#include <string.h>

#include "common/base/text.h"
#include "common/document/tree.h"
#include "manager/store/sql.h"

#define SETTING "clock"

struct clock_anchor clock_anchor_at(int64_t steady)
{
    struct clock_anchor anchor = {.origin = steady - clock_since_boot(), .steady = steady};
    text_store(anchor.boot, sizeof anchor.boot, clock_boot_id());
    return anchor;
}

bool clock_anchor_holds(const struct clock_anchor *anchor)
{
    return text_equal(anchor->boot, clock_boot_id()) &&
           anchor->origin + clock_since_boot() >= anchor->steady;
}

static struct calendar read_calendar(const json_t *eras)
{
    struct calendar calendar = {0};
    TREE_EACH_ITEM (era, eras) {
        if (era_index > 0 && calendar.past_count < CALENDAR_MOST_ERAS)
            calendar.past[calendar.past_count++] = calendar.present;
        calendar.present = (struct era){json_integer_value(json_array_get(era, 0)),
                                        json_integer_value(json_array_get(era, 1))};
    }
    return calendar;
}

int clock_setting_read(struct store *store, struct clock_setting *setting, struct error *error)
{
    SCOPED_FREE char *text = NULL;
    if (store_get_setting(store, SETTING, &text, error) < 0)
        return -1;
    if (!text)
        return 0;
    json_auto_t *record = tree_parse_stored(text, strlen(text));
    if (!tree_get(record, "steady"))
        return error_set(error, ERROR_INTERNAL, "the database is damaged: cannot read its clock");
    *setting = (struct clock_setting){.anchor = {.origin = tree_integer(record, 0, "origin"),
                                                 .steady = tree_integer(record, 0, "steady")},
                                      .calendar = read_calendar(tree_get(record, "eras"))};
    text_store(setting->anchor.boot, sizeof setting->anchor.boot, tree_string(record, "boot"));
    return 1;
}

static void add_era(json_t *eras, struct era era)
{
    json_array_append_new(eras, json_pack("[II]", (json_int_t)era.since, (json_int_t)era.skew));
}

static char *render(const struct clock_setting *setting)
{
    const struct clock_anchor *anchor = &setting->anchor;
    json_t *eras = json_array();
    for (size_t index = 0; index < setting->calendar.past_count; index++)
        add_era(eras, setting->calendar.past[index]);
    add_era(eras, setting->calendar.present);
    json_auto_t *record =
        json_pack("{ss sI sI so}", "boot", anchor->boot, "origin", (json_int_t)anchor->origin,
                  "steady", (json_int_t)anchor->steady, "eras", eras);
    return tree_dump(record);
}

int clock_setting_write(struct store *store, const struct clock_setting *setting,
                        struct error *error)
{
    SCOPED_FREE char *text = render(setting);
    return store_set_setting(store, SETTING, text, error);
}

int clock_setting_date_copy(struct store *copy, struct error *error)
{
    struct clock_setting setting = {0};
    int found = clock_setting_read(copy, &setting, error);
    if (found <= 0)
        return found;
    int64_t now = setting.anchor.origin + clock_since_boot();
    if (!clock_anchor_holds(&setting.anchor) ||
        now - setting.anchor.steady > 2 * CLOCK_SETTING_INTERVAL)
        return 0;
    setting.anchor.steady = now;
    SCOPED_FREE char *text = render(&setting);
    int rows = sql_read(copy, "UPDATE settings SET value = ? WHERE name = '" SETTING "'",
                        SQL_VALUES(sql_text(text)), NULL, NULL, error);
    return rows < 0 ? -1 : 0;
}
