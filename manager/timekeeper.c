#include "manager/timekeeper.h"

#include <stdlib.h>

#include "common/base/calendar.h"
#include "common/base/log.h"
#include "common/base/timer.h"
#include "manager/store/clock_setting.h"

#define LOOK_INTERVAL CLOCK_SECOND

struct timekeeper {
    struct store *store;
    struct timer *timer;
    int64_t saved_at;
    int64_t saved_skew;
    bool was_stepped;
};

static int save(struct timekeeper *keeper, struct error *error)
{
    struct clock_setting setting = {.calendar = *clock_calendar()};
    setting.anchor = clock_anchor_at(clock_steady());
    setting.anchor.origin = clock_origin();
    keeper->saved_at = setting.anchor.steady;
    keeper->saved_skew = setting.calendar.present.skew;
    return clock_setting_write(keeper->store, &setting, error);
}

/* Within one boot, the kernel has counted the time that the manager was down. Across boots only the
 * date could tell, and a boot is when that is most often wrong, so that time goes uncounted. */
static void resume(struct clock_setting *setting)
{
    if (!clock_anchor_holds(&setting->anchor)) {
        /* No stored instant is later than the save that was due next. */
        setting->anchor = clock_anchor_at(setting->anchor.steady + CLOCK_SETTING_INTERVAL);
        calendar_set(&setting->calendar, setting->anchor.steady, clock_system());
    }
    clock_resume(setting->anchor.origin, &setting->calendar);
}

int timekeeper_resume(struct store *store, int64_t *noted_at, struct error *error)
{
    struct clock_setting setting = {0};
    int found = clock_setting_read(store, &setting, error);
    if (noted_at)
        *noted_at = setting.anchor.steady;
    if (found > 0)
        resume(&setting);
    return found < 0 ? -1 : 0;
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
         clock_steady() + LOOK_INTERVAL >= keeper->saved_at + CLOCK_SETTING_INTERVAL) &&
        save(keeper, &error) < 0)
        log_warning("cannot store the time: %s", error.message);
    timer_start(keeper->timer, LOOK_INTERVAL);
}

struct timekeeper *timekeeper_start(struct event_base *loop, struct store *store,
                                    struct error *error)
{
    struct timekeeper *keeper = memory_allocate(sizeof *keeper);
    *keeper = (struct timekeeper){.store = store, .timer = timer_new(loop, look, keeper)};
    if (timekeeper_resume(store, NULL, error) < 0 || save(keeper, error) < 0) {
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
