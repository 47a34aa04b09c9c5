/* What users' writes of jobs mean for them. */
#pragma once

#include "manager/jobs/jobs.h"

struct write_hook writes_hook(struct jobs *jobs);
