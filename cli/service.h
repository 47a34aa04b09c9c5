/* What the commands that run until they are stopped have in common. */
#pragma once

#include "cli/loop.h"
#include "cli/options.h"
#include "manager/manager.h"

extern const struct option_entry service_log_options[];
extern const struct option_entry service_manager_options[];
extern const struct option_entry service_attach_options[];

/* Sets up logging, and opens a loop that SIGINT and SIGTERM stop. */
int service_open(struct loop *loop, const struct arguments *arguments, struct error *error);

/* Starts a manager as service_manager_options and service_attach_options say. It stops the loop
 * when it has ended. */
struct manager *service_start_manager(struct loop *loop, const struct arguments *arguments,
                                      struct error *error);

/* --data-dir, or else the user's default. For the caller to free(). */
char *service_data_folder(const struct arguments *arguments, struct error *error);
