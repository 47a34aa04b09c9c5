/* What the files of `ferry simulate` share. Private to this folder. */
#pragma once

#include "cli/client.h"
#include "manager/what_if/history.h"
#include "manager/what_if/summary.h"

/* One trace on one setup. */
struct scenario {
    const char *name;
    const struct setup *setup;
    struct playback playback;
    struct summary summary;
};

/* What really happened, the trace on the unchanged setup, and on the changed one: any that apply,
 * in that order. */
struct scenarios {
    const struct trace *trace;
    struct scenario items[3];
    size_t count;
};

/* simulate_setup.c. Each returns 0, -1 or COMMAND_MISUSED. */

/* Of -f, if there is one. */
int simulate_read_objects(struct setup *setup, const struct arguments *arguments,
                          struct error *error);
/* Of --cluster. Each takes the place of any cluster of its name that the setup had. */
int simulate_set_clusters(struct setup *setup, const struct arguments *arguments,
                          struct error *error);
/* Of --remove-cluster, --remove-nodes and --add-nodes. */
int simulate_change_fleet(struct setup *setup, const struct arguments *arguments,
                          struct error *error);

/* simulate_live.c */

int simulate_fetch_setup(struct setup *setup, struct client *client, struct error *error);
/* Of --history and --until. It sets the setup's start date. */
int simulate_fetch_history(struct trace *trace, struct setup *setup, struct client *client,
                           const struct arguments *arguments, struct error *error);

/* simulate_csv.c */

void simulate_print_schedule(const struct trace *trace, const struct playback *playback,
                             bool with_estimates);
int simulate_save_trace(const struct trace *trace, const char *path, struct error *error);

/* simulate_report.c */

/* To about two digits, and never in days, so that waits compare at a glance: 45s, 12m, 3.2h. */
struct clock_text simulate_format_time(int64_t time);
void simulate_print_summary(const struct scenarios *scenarios);
/* A new reference. */
json_t *simulate_encode_summary(const struct scenarios *scenarios);
/* Of the jobs that never ran to their ends. */
void simulate_warn_of_obstacles(const struct scenarios *scenarios);

/* simulate_estimates.c */

#define SIMULATE_ESTIMATE_TITLES ",sureness,estimate_s,earliest_s,latest_s"
/* Those cells of a schedule's row. */
void simulate_append_estimate(struct buffer *row, const struct playback_job *job);
void simulate_print_estimate_errors(const struct trace *trace, const struct playback *playback);
/* A new reference. */
json_t *simulate_encode_estimate_errors(const struct trace *trace, const struct playback *playback);

/* simulate_plot.c */

int simulate_save_plot(const struct scenarios *scenarios, const char *path, struct error *error);
