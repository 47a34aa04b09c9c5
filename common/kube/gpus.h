/* Which resources are GPUs. */
#pragma once

#include "common/base/text.h"

/* True for a whole GPU of any vendor, such as nvidia.com/gpu or amd.com/gpu. */
static inline bool gpus_include(const char *resource)
{
    return text_ends_with(resource, "/gpu");
}
