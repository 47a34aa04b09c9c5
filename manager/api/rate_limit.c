#include "manager/api/rate_limit.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/map.h"

#define BURST_TIME (2 * CLOCK_SECOND)
#define SWEEP_INTERVAL CLOCK_MINUTE
/* Beyond the reach of any client, and low enough that no sum overflows. */
#define HIGHEST_RATE INT64_C(1000000000)

/* In thousandths of a request, so that each millisecond earns a whole number: the rate. */
#define REQUEST_COST CLOCK_SECOND

struct bucket {
    int64_t credit;
    int64_t filled_at;
};

struct rate_limit {
    int64_t per_second;
    struct map *buckets; /* by holder; a missing one is full */
    int64_t sweep_at;
};

struct rate_limit *rate_limit_create(int64_t per_second)
{
    struct rate_limit *limit = memory_allocate(sizeof *limit);
    limit->per_second = per_second < HIGHEST_RATE ? per_second : HIGHEST_RATE;
    limit->buckets = map_create();
    return limit;
}

void rate_limit_destroy(struct rate_limit *limit)
{
    if (!limit)
        return;
    map_destroy(limit->buckets, free);
    free(limit);
}

static void forget_full_buckets(struct rate_limit *limit, int64_t now)
{
    limit->sweep_at = now + SWEEP_INTERVAL;
    MAP_EACH (struct bucket, bucket, limit->buckets)
        if (now - bucket->filled_at >= BURST_TIME)
            free(map_remove(limit->buckets, bucket_cursor.key));
}

int rate_limit_take(struct rate_limit *limit, const char *holder, int64_t now, struct error *error)
{
    if (limit->per_second == 0)
        return 0;
    if (now >= limit->sweep_at)
        forget_full_buckets(limit, now);
    int64_t full = limit->per_second * BURST_TIME;
    struct bucket *bucket = map_get(limit->buckets, holder);
    if (!bucket) {
        bucket = memory_allocate(sizeof *bucket);
        *bucket = (struct bucket){full, now};
        map_put(limit->buckets, holder, bucket);
    }
    int64_t credit = bucket->credit + limit->per_second * (now - bucket->filled_at);
    *bucket = (struct bucket){credit < full ? credit : full, now};
    if (bucket->credit < REQUEST_COST)
        return error_set(error, ERROR_THROTTLED,
                         "this token is over the limit of %" PRId64 " requests a second; slow "
                         "down, or ask the admin to raise the manager's --request-rate",
                         limit->per_second);
    bucket->credit -= REQUEST_COST;
    return 0;
}
