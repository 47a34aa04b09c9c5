/* Filling in a manifest before it is validated. A flag outranks the manifest, which outranks the
 * namespace's defaults. These accept a job with parts missing; what is still missing afterwards is
 * for adapter_validate() to name. */
#pragma once

#include "adapters/adapter.h"

/* Each member is NULL, or 0, when its flag was not given. */
struct submit_flags {
    const char *name;
    const char *queue;
    const char *priority;      /* a WorkloadPriorityClass */
    const char *expected_time; /* a duration */
    int64_t time_limit;        /* in seconds */
    const char *image;
    int64_t nodes;
    const char *gpus; /* these three are quantities, for each node; "0" takes the resource away */
    const char *cpu;
    const char *memory;
    const json_t *environment; /* {"NAME": "value"} */
    const json_t *command;     /* ["torchrun", "train.py"]; replaces both command and args */
    const json_t *files;       /* {"train.py": "its text"}; see shipped_files.h */
};

/* The job to apply flags to when there is no manifest. It has a generateName. New reference. */
json_t *submit_new_job(void);

/* Errors name the flag. */
int submit_apply_flags(const struct adapter *adapter, json_t *job, const struct submit_flags *flags,
                       struct error *error);

/* Fills gaps from each JobDefaults (see auxiliary.h) in `objects`, an array that may hold other
 * kinds too. Doing so twice changes nothing more. */
int submit_apply_defaults(const struct adapter *adapter, json_t *job, const json_t *objects,
                          struct error *error);
