/* What `ferry simulate --estimates` says of the start estimates. */
#include "cli/commands/simulate.h"
#include "cli/csv.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "manager/what_if/estimate_errors.h"

static const enum start_sureness rows[] = {START_PROMISED, START_LIKELY, START_ROUGH, START_UNKNOWN,
                                           START_SURENESSES};

static const char *name_row(enum start_sureness sureness)
{
    return sureness == START_SURENESSES ? "All" : start_sureness_name(sureness);
}

static void add_errors(struct table *table, const struct estimate_errors *errors)
{
    const int64_t times[] = {errors->median_error, errors->p90_error, errors->median_range};
    for (size_t index = 0; index < COUNT_OF(times); index++)
        table_cell(table, "%s", simulate_format_time(times[index]).text);
    for (size_t outcome = 0; outcome < START_OUTCOMES; outcome++)
        table_cell(table, "%.0f%%",
                   100.0 * (double)errors->outcomes[outcome] / (double)errors->estimated);
}

void simulate_print_estimate_errors(const struct trace *trace, const struct playback *playback)
{
    SCOPED(table_release) struct table table = {0};
    table_end_row(&table);
    table_titles(&table, "ESTIMATE", "JOBS", "WAIT", "ERROR", "P90 ERROR", "RANGE", "EARLY",
                 "IN RANGE", "LATE");
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        const struct estimate_errors errors = estimate_errors_measure(trace, playback, rows[row]);
        table_cell(&table, "%s", name_row(rows[row]));
        table_cell(&table, "%zu", errors.jobs);
        if (errors.jobs)
            table_cell(&table, "%s", simulate_format_time(errors.median_wait).text);
        if (errors.estimated)
            add_errors(&table, &errors);
        table_end_row(&table);
    }
    table_end_row(&table);
    table_flush(&table, stdout);
    terminal_print("Each job that had to wait was given an estimate when it was submitted. WAIT, "
                   "ERROR and RANGE are medians.");
}

static json_t *encode_seconds_if(int64_t time, size_t count)
{
    return count ? json_real((double)time / CLOCK_SECOND) : NULL;
}

json_t *simulate_encode_estimate_errors(const struct trace *trace, const struct playback *playback)
{
    json_t *encoded = json_array();
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        const struct estimate_errors errors = estimate_errors_measure(trace, playback, rows[row]);
        json_array_append_new(
            encoded,
            json_pack("{ss sI sI sI sI so* so* so* so*}", "sureness", name_row(rows[row]), "jobs",
                      (json_int_t)errors.jobs, "early", (json_int_t)errors.outcomes[START_EARLY],
                      "inRange", (json_int_t)errors.outcomes[START_IN_RANGE], "late",
                      (json_int_t)errors.outcomes[START_LATE], "medianWaitSeconds",
                      encode_seconds_if(errors.median_wait, errors.jobs), "medianErrorSeconds",
                      encode_seconds_if(errors.median_error, errors.estimated), "p90ErrorSeconds",
                      encode_seconds_if(errors.p90_error, errors.estimated), "medianRangeSeconds",
                      encode_seconds_if(errors.median_range, errors.estimated)));
    }
    return encoded;
}

void simulate_append_estimate(struct buffer *row, const struct playback_job *job)
{
    const struct start_estimate *estimate = &job->estimate;
    const int64_t times[] = {estimate->at, estimate->earliest, estimate->latest};
    buffer_format(row, ",%s", estimate->reason ? start_sureness_name(estimate->sureness) : "");
    for (size_t index = 0; index < COUNT_OF(times); index++) {
        buffer_append_text(row, ",");
        if (estimate->sureness != START_UNKNOWN)
            csv_append_seconds(row, times[index]);
    }
}
