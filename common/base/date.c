#include "common/base/date.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"

/* The 30th of February is refused, where timegm() would move it to March. */
bool date_parse(const char *text, int64_t *date)
{
    SCOPED_FREE char *midnight = text_format("%.10sT00:00:00Z", text);
    return clock_parse(midnight, date) && text_equal(clock_format(*date).text, midnight) &&
           (strlen(text) == strlen("YYYY-MM-DD") || clock_parse(text, date));
}
