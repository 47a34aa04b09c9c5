/* The product's clocks, on virtual time. */
#include "tests/simulation/world/world.h"

#define EPOCH INT64_C(1800000000000)
/* The steady clock is far from the date, so that taking one for the other does not go unseen. */
#define SKEW (400 * CLOCK_DAY)

int64_t virtual_now(void) REPLACES(clock_now);
int64_t virtual_now(void)
{
    return EPOCH + world_elapsed();
}

int64_t virtual_steady(void) REPLACES(clock_steady);
int64_t virtual_steady(void)
{
    return virtual_now() - SKEW;
}

int64_t virtual_date_of(int64_t instant) REPLACES(clock_date_of);
int64_t virtual_date_of(int64_t instant)
{
    return instant + SKEW;
}

int64_t virtual_instant_of(int64_t date) REPLACES(clock_instant_of);
int64_t virtual_instant_of(int64_t date)
{
    return date - SKEW;
}

int64_t virtual_date_before(int64_t age) REPLACES(clock_date_before);
int64_t virtual_date_before(int64_t age)
{
    return virtual_now() - age;
}

int64_t virtual_monotonic(void) REPLACES(clock_monotonic);
int64_t virtual_monotonic(void)
{
    return CLOCK_DAY + world_elapsed_for(world_process());
}

int64_t virtual_since_boot(void) REPLACES(clock_since_boot);
int64_t virtual_since_boot(void)
{
    return virtual_monotonic() + CLOCK_DAY;
}

const char *virtual_boot_id(void) REPLACES(clock_boot_id);
const char *virtual_boot_id(void)
{
    return world_process() ? world_process()->name : "";
}

int64_t virtual_system(void) REPLACES(clock_system);
int64_t virtual_system(void)
{
    return virtual_now();
}
