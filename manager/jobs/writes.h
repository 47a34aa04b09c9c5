/* What users' writes of jobs mean for them. Private to this folder. */
#pragma once

#include "manager/jobs/jobs.h"

struct write_hook writes_hook(struct jobs *jobs);
