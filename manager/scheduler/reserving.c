#include "manager/scheduler/reserving.h"

#include "manager/scheduler/parts.h"

size_t scheduler_count_reservations(const struct scheduler *scheduler)
{
    return map_size(
        settings_all(configuration_settings(scheduler->configuration), KIND_RESERVATION));
}
