#include "manager/attach/resuming.h"

enum {
    FEWEST_RESUMED = 200
};

bool sources_should_resume(size_t links)
{
    return links >= FEWEST_RESUMED;
}
