/* What a job's annotations tell a simulated cluster to make of it. */
#pragma once

#include "adapters/adapter.h"

/* It owns all that it points to. */
struct simulated_script {
    int64_t duration;  /* CLOCK_NEVER if it hangs, or is of a kind that never ends */
    int64_t exit_code; /* of its first pod, at the end */
    bool hangs;        /* this attempt writes nothing */
    int64_t *stop_delays;
    size_t stop_delay_count;
};

/* Release the script after a failure too. */
int simulated_script_read(struct simulated_script *script, const struct adapter *adapter,
                          const json_t *mirror, int64_t attempt_number, struct error *error);
void simulated_script_release(struct simulated_script *script);

/* How long the pod with this number in its set takes to end, once it has been told to. */
int64_t simulated_script_stop_delay(const struct simulated_script *script, int64_t number);
