/* The URL paths of the Kubernetes API. Declared in kube_client.h. */
#include "common/kube/kube_client.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"

static void append_escaped(struct buffer *path, const char *text)
{
    /* Anything on the way may resolve a segment of dots, so those are escaped too. */
    const char *plain = strspn(text, ".") == strlen(text) ? "" : "-._~";
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if ((byte < 0x80 && isalnum(byte)) || strchr(plain, byte))
            buffer_append(path, text, 1);
        else
            buffer_format(path, "%%%02X", byte);
    }
}

void kube_path_segment(struct buffer *path, const char *segment)
{
    buffer_append_text(path, "/");
    append_escaped(path, segment);
}

void kube_path(struct buffer *path, const char *api_version, const char *plural,
               const char *namespace, const char *name)
{
    const char *slash = strchr(api_version, '/');
    buffer_append_text(path, slash ? "/apis" : "/api");
    if (slash) {
        SCOPED_FREE char *group = text_copy_part(api_version, (size_t)(slash - api_version));
        kube_path_segment(path, group);
    }
    kube_path_segment(path, slash ? slash + 1 : api_version);
    if (!text_is_empty(namespace)) {
        buffer_append_text(path, "/namespaces");
        kube_path_segment(path, namespace);
    }
    kube_path_segment(path, plural);
    if (!text_is_empty(name))
        kube_path_segment(path, name);
}

void kube_path_query(struct buffer *path, const char *key, const char *value)
{
    if (text_is_empty(value))
        return;
    buffer_format(path, "%c%s=", strchr(buffer_text(path), '?') ? '&' : '?', key);
    append_escaped(path, value);
}
