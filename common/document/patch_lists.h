/* The lists that Kubernetes merges item by item. A list is known by its own name and that of the
 * field around it, so metadata and pod templates are found in kinds that have no schema here. */
#pragma once

struct patch_list {
    const char *parent;
    const char *field;
    const char *key; /* the member that identifies an item; NULL for a set of plain values */
    /* Server-side apply tells some items apart by a second member, which may have a default. */
    const char *second_key;
    const char *second_default;
};

/* NULL if the list is replaced whole. */
const struct patch_list *patch_list_find(const char *parent, const char *field);
