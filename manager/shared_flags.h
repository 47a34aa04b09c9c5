/* The flags that a leader applies for all, and that replicas should therefore agree on. */
#pragma once

#include "common/document/tree.h"
#include "manager/manager.h"

/* A new object with each flag's value as text, to be sent to other replicas. */
json_t *shared_flags_describe(const struct manager_options *options);
/* Names each flag that both know and that differs, for the caller to free(). NULL if none does. */
char *shared_flags_compare(const json_t *standby, const json_t *leader);
