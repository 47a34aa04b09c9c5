/* Counts what happens to jobs and attempts, for the metrics. Private to this folder. */
#pragma once

#include "manager/jobs/stream.h"

void counting_note_step(const struct job_step *step);
