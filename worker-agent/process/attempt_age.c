#include "worker-agent/process/attempt_age.h"

#include "common/base/clock.h"
#include "common/base/text.h"

static bool has_begun_in_this_boot(const struct attempt_start *start)
{
    return start->is_noted && start->since_boot <= clock_since_boot() &&
           text_equal(start->boot, clock_boot_id());
}

int64_t attempt_age(const struct attempt_start *start)
{
    return has_begun_in_this_boot(start) ? clock_since_boot() - start->since_boot : 0;
}

void attempt_age_begin(struct attempt_start *start, int64_t age)
{
    if (has_begun_in_this_boot(start))
        return;
    start->is_noted = true;
    start->since_boot = clock_since_boot() - age;
    text_store(start->boot, sizeof start->boot, clock_boot_id());
}
