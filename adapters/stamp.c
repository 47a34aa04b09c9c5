#include "adapters/stamp.h"

#include <string.h>

#include "common/base/text.h"
#include "common/model/marks.h"

enum {
    /* An object's annotations may hold 256 KiB in all. */
    LONGEST_PLACEMENT = 32 * 1024
};

/* The forecast of nodes is left out if it is long. */
static json_t *record_placement(const struct placement *placement)
{
    json_auto_t *record = placement_encode(placement);
    tree_remove(record, "overrides");
    SCOPED_FREE char *whole = tree_dump(record);
    if (strlen(whole) <= LONGEST_PLACEMENT)
        return json_string(whole);
    TREE_EACH_ITEM (set, tree_get(record, "podSets"))
        tree_remove(set, "nodes");
    SCOPED_FREE char *brief = tree_dump(record);
    return json_string(brief);
}

void stamp_placement(json_t *mirror, const struct placement *placement)
{
    tree_set(mirror, record_placement(placement), "metadata", "annotations", ANNOTATION_PLACEMENT);
}

struct placement stamp_read_placement(const json_t *mirror)
{
    const char *text = tree_string(mirror, "metadata", "annotations", ANNOTATION_PLACEMENT);
    struct error ignored;
    json_auto_t *record = tree_parse(text, strlen(text), &ignored);
    return placement_decode(record);
}
