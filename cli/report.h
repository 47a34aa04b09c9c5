/* The parts of what commands say about a job. `details` is from target_details(). */
#pragma once

#include "cli/targets.h"
#include "common/base/clock.h"

/* The attempt with this number, or with 0 the last. NULL if there is none. Borrowed. */
json_t *report_find_attempt(const json_t *details, int64_t number);

/* True if the user's word is the pod's name, or its end, such as "worker-0". */
bool report_names_pod(const char *word, const char *pod);

/* "STATE", with "on CLUSTER" and the manager's message where there are any. To free(). */
char *report_state(const json_t *job);

/* Prints a scheduler's explanation: its verdict, its details and each cluster's reason. */
void report_explanation(const json_t *explanation, const char *indent);

/* Prints the estimated start in a job's details or in a forecast, if there is one. */
void report_start(const json_t *holder, const char *indent);

/* Of a job's goodput, or of an item of usage by job: one of its times, and the share that it ran.
 */
struct clock_text report_seconds(const json_t *goodput, const char *member);
double report_goodput_percent(const json_t *goodput);

/* A line for the attempt's first failure, if it had one. */
void report_first_failure(const json_t *attempt, void (*print)(const char *format, ...));
/* That, and a line for each pod that ended badly, with its exit code. */
void report_failed_pods(const json_t *attempt, void (*print)(const char *format, ...));
