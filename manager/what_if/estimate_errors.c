#include "manager/what_if/estimate_errors.h"

#include <stdlib.h>

#include "common/base/memory.h"
#include "common/base/sorting.h"

static int64_t find_percentile(int64_t *times, size_t count, size_t percent)
{
    sorting_order_numbers(times, count);
    return times[count * percent / 100];
}

struct estimate_errors estimate_errors_measure(const struct trace *trace,
                                               const struct playback *playback,
                                               enum start_sureness sureness)
{
    struct estimate_errors result = {0};
    SCOPED_FREE int64_t *waits = memory_allocate_array(playback->job_count + 1, sizeof *waits);
    SCOPED_FREE int64_t *errors = memory_allocate_array(playback->job_count + 1, sizeof *errors);
    SCOPED_FREE int64_t *ranges = memory_allocate_array(playback->job_count + 1, sizeof *ranges);
    for (size_t index = 0; index < playback->job_count; index++) {
        const struct playback_job *job = &playback->jobs[index];
        const struct start_estimate *estimate = &job->estimate;
        if (!estimate->reason || job->obstacle ||
            (sureness != START_SURENESSES && estimate->sureness != sureness))
            continue;
        waits[result.jobs++] = job->first_started_at - trace->jobs[index].submitted_at;
        if (estimate->sureness == START_UNKNOWN)
            continue;
        result.outcomes[start_estimate_outcome(estimate, job->first_started_at)]++;
        ranges[result.estimated] = estimate->latest - estimate->earliest;
        errors[result.estimated++] = llabs(job->first_started_at - estimate->at);
    }
    result.median_wait = find_percentile(waits, result.jobs, 50);
    result.median_error = find_percentile(errors, result.estimated, 50);
    result.p90_error = find_percentile(errors, result.estimated, 90);
    result.median_range = find_percentile(ranges, result.estimated, 50);
    return result;
}
