#include "common/model/budget.h"

#include <time.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/kube/quantity.h"
#include "common/model/marks.h"

#define PATH_OF(annotation) "metadata.annotations." annotation

static const struct {
    const char *name;
    int days;
    int months;
} periods[BUDGET_PERIOD_COUNT] = {
    [BUDGET_DAY] = {"day", .days = 1},       [BUDGET_WEEK] = {"week", .days = 7},
    [BUDGET_MONTH] = {"month", .months = 1}, [BUDGET_QUARTER] = {"quarter", .months = 3},
    [BUDGET_YEAR] = {"year", .months = 12},
};

static int read_period(const json_t *value, enum budget_period *period, struct error *error)
{
    const char *name = value ? tree_as_string(value) : periods[BUDGET_MONTH].name;
    for (*period = 0; *period < BUDGET_PERIOD_COUNT; ++*period)
        if (text_equal(name, periods[*period].name))
            return 0;
    return error_field(error, PATH_OF(ANNOTATION_BUDGET_PERIOD),
                       "must be day, week, month, quarter or year, not \"%.40s\"", name);
}

int budget_read(const json_t *object, struct budget *budget, struct error *error)
{
    const json_t *annotations = tree_get(object, "metadata", "annotations");
    const json_t *hours = tree_get(annotations, ANNOTATION_BUDGET);
    enum budget_period period;
    quantity_exact billionths = 0;
    *budget = (struct budget){0};
    if (read_period(tree_get(annotations, ANNOTATION_BUDGET_PERIOD), &period, error) < 0)
        return -1;
    /* As a quantity, "30m" would be 0.03 hours, which nobody means. */
    if (hours && (text_ends_with(tree_as_string(hours), "m") ||
                  quantity_parse_exact(hours, &billionths, error) < 0))
        return error_field(error, PATH_OF(ANNOTATION_BUDGET),
                           "must be a number of GPU-hours, such as 5000 or 0.5, not \"%.40s\"",
                           tree_as_string(hours));
    *budget = (struct budget){hours != NULL, (double)billionths / 1e9, period};
    return 0;
}

const char *budget_period_name(enum budget_period period)
{
    return periods[period].name;
}

static int64_t start_of_later_period(enum budget_period period, int64_t date, int later)
{
    time_t seconds = date / CLOCK_SECOND;
    struct tm parts;
    gmtime_r(&seconds, &parts);
    struct tm start = {.tm_year = parts.tm_year, .tm_mon = parts.tm_mon, .tm_mday = 1};
    int days = periods[period].days;
    int months = periods[period].months;
    if (days)
        start.tm_mday = parts.tm_mday - (parts.tm_wday + 6) % days + later * days;
    else
        start.tm_mon += later * months - parts.tm_mon % months;
    return timegm(&start) * CLOCK_SECOND;
}

int64_t budget_period_start(enum budget_period period, int64_t date)
{
    return start_of_later_period(period, date, 0);
}

int64_t budget_period_end(enum budget_period period, int64_t date)
{
    return start_of_later_period(period, date, 1);
}
