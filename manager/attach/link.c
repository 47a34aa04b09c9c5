/* The record of one upstream object, which the import and the write-back share. */
#include <stdlib.h>

#include "common/base/text.h"
#include "manager/attach/state.h"

char *link_key(const char *namespace, const char *name)
{
    return text_format("%s/%s", namespace, name);
}

struct link *link_find(struct attach *attach, const struct resource *resource,
                       const char *namespace, const char *name)
{
    const struct source *source = map_get(attach->sources, resource->key);
    SCOPED_FREE char *key = link_key(namespace, name);
    return source ? map_get(source->links, key) : NULL;
}

void link_path(const struct link *link, struct buffer *path)
{
    const struct source *source = link->source;
    kube_path(path, source->api_version, source->resource->plural, link->namespace, link->name);
}

void link_destroy(void *argument)
{
    struct link *link = argument;
    if (!link)
        return;
    export_cancel(link);
    free(link->namespace);
    free(link->name);
    free(link->uid);
    free(link);
}

struct link *link_create(struct source *source, const char *key, const json_t *object)
{
    struct link *link = memory_allocate(sizeof *link);
    *link = (struct link){.source = source,
                          .namespace = text_copy(object_namespace(object)),
                          .name = text_copy(object_name(object)),
                          .uid = text_copy(tree_string(object, "metadata", "uid"))};
    map_put(source->links, key, link);
    return link;
}
