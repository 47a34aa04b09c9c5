/* The objects that people apply. Each function returns a new reference. */
#pragma once

#include "common/document/tree.h"
#include "tests/simulation/referee/records.h"

json_t *manifests_job(const struct job *job);
/* The plan, as an array of {"path": of the collection, "object": ..}. */
json_t *manifests_configuration(bool requeues);
