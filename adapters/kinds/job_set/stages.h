/* Which of a JobSet's replicated jobs can run at the same time. Private to this folder. */
#pragma once

#include "adapters/pod_sets.h"

/* Gives each set its `stages`, from the `dependsOn` of its holder. Any sets that can have pods at
 * once share a stage. */
void stages_assign(struct pod_sets *sets);
