/* The choice between listing a kind and going on with its watch. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Going on costs a write, so it is worth it only where a list of `links` jobs would be slow. */
bool sources_should_resume(size_t links);
