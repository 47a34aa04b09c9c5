/* The setting holds: {"boot": "ID", "origin": 1, "steady": 2, "eras": [[since, skew], ..]} */
#include "manager/timekeeper.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/calendar.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/timer.h"
#include "common/document/tree.h"
#include "manager/store/store.h"

#define SETTING "clock"
#define LOOK_INTERVAL CLOCK_SECOND
#define SAVE_INTERVAL CLOCK_MINUTE

struct timekeeper {
    struct store *store;
    struct timer *timer;
    int64_t saved_at;
    int64_t saved_skew;
    bool was_stepped;
};

static void add_era(json_t *eras, struct era era)
{
    json_array_append_new(eras, json_pack("[II]", (json_int_t)era.since, (json_int_t)era.skew));
}

static int save(struct timekeeper *keeper, struct error *error)
{
    const struct calendar *calendar = clock_calendar();
    keeper->saved_at = clock_steady();
    keeper->saved_skew = calendar->present.skew;
    json_t *eras = json_array();
    for (size_t index = 0; index < calendar->past_count; index++)
        add_era(eras, calendar->past[index]);
    add_era(eras, calendar->present);
    json_auto_t *record =
        json_pack("{ss sI sI so}", "boot", clock_boot_id(), "origin", (json_int_t)clock_origin(),
                  "steady", (json_int_t)keeper->saved_at, "eras", eras);
    SCOPED_FREE char *text = tree_dump(record);
    return store_set_setting(keeper->store, SETTING, text, error);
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

/* Within one boot, the kernel has counted the time that the manager was down. Across boots only the
 * date could tell, and a boot is when that is most often wrong, so that time goes uncounted. */
static void resume(const json_t *record)
{
    struct calendar calendar = read_calendar(tree_get(record, "eras"));
    int64_t origin = tree_integer(record, 0, "origin");
    int64_t saved_at = tree_integer(record, 0, "steady");
    if (!text_equal(tree_string(record, "boot"), clock_boot_id()) ||
        origin + clock_since_boot() < saved_at) {
        /* No stored instant is later than the save that was due next. */
        int64_t now = saved_at + SAVE_INTERVAL;
        origin = now - clock_since_boot();
        calendar_set(&calendar, now, clock_system());
    }
    clock_resume(origin, &calendar);
}

static int load(const struct timekeeper *keeper, struct error *error)
{
    SCOPED_FREE char *text = NULL;
    if (store_get_setting(keeper->store, SETTING, &text, error) < 0)
        return -1;
    if (!text)
        return 0;
    json_auto_t *record = tree_parse_stored(text, strlen(text));
    if (!tree_get(record, "steady"))
        return error_set(error, ERROR_INTERNAL, "the database is damaged: cannot read its clock");
    resume(record);
    return 0;
}

static void log_step(const struct calendar *calendar)
{
    int64_t step = calendar->step.skew - calendar->present.skew;
    /* The two clocks are read a moment apart, and a duration is printed rounded down. */
    int64_t size = llabs(step) + CLOCK_SECOND / 2;
    log_warning("the system's clock has stepped %s by %s; no job is charged for that, and dates "
                "follow it if it lasts %s",
                step > 0 ? "forward" : "back", clock_format_duration(size).text,
                clock_format_duration(CALENDAR_SETTLING).text);
}

static void look(void *context)
{
    struct timekeeper *keeper = context;
    const struct calendar *calendar = clock_calendar();
    bool stepped =
        calendar->stepped && llabs(calendar->step.skew - calendar->present.skew) >= CLOCK_SECOND;
    if (stepped && !keeper->was_stepped)
        log_step(calendar);
    keeper->was_stepped = stepped;
    struct error error;
    if ((calendar->present.skew != keeper->saved_skew ||
         clock_steady() + LOOK_INTERVAL >= keeper->saved_at + SAVE_INTERVAL) &&
        save(keeper, &error) < 0)
        log_warning("cannot store the time: %s", error.message);
    timer_start(keeper->timer, LOOK_INTERVAL);
}

struct timekeeper *timekeeper_start(struct event_base *loop, struct store *store,
                                    struct error *error)
{
    struct timekeeper *keeper = memory_allocate(sizeof *keeper);
    *keeper = (struct timekeeper){.store = store, .timer = timer_new(loop, look, keeper)};
    if (load(keeper, error) < 0 || save(keeper, error) < 0) {
        timekeeper_stop(keeper);
        return NULL;
    }
    timer_start(keeper->timer, 0);
    return keeper;
}

void timekeeper_stop(struct timekeeper *keeper)
{
    if (!keeper)
        return;
    timer_destroy(keeper->timer);
    free(keeper);
}
