#include "worker-agent/process/attempt_age.h"

#include "common/base/clock.h"
#include "common/base/text.h"

#define BEGAN "began"

static bool has_begun_in_this_boot(const json_t *progress)
{
    return tree_integer(progress, CLOCK_NEVER, BEGAN, "sinceBoot") <= clock_since_boot() &&
           text_equal(tree_string(progress, BEGAN, "boot"), clock_boot_id());
}

int64_t attempt_age(const json_t *progress)
{
    return has_begun_in_this_boot(progress)
               ? clock_since_boot() - tree_integer(progress, 0, BEGAN, "sinceBoot")
               : 0;
}

void attempt_age_begin(json_t *progress, int64_t age)
{
    if (!has_begun_in_this_boot(progress))
        tree_set(progress,
                 json_pack("{ss sI}", "boot", clock_boot_id(), "sinceBoot",
                           (json_int_t)(clock_since_boot() - age)),
                 BEGAN);
}

bool attempt_age_is_noted(const json_t *progress)
{
    return tree_get(progress, BEGAN) != NULL;
}
