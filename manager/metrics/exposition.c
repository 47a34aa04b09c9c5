#include "manager/metrics/exposition.h"

#include <string.h>

void exposition_family(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void append_escaped(struct buffer *out, const char *text)
{
    while (*text) {
        size_t plain = strcspn(text, "\\\"\n");
        buffer_append(out, text, plain);
        text += plain;
        if (!*text)
            return;
        buffer_format(out, "\\%c", *text == '\n' ? 'n' : *text);
        text++;
    }
}

void exposition_sample(struct buffer *out, const char *name, const char *const *labels,
                       double value)
{
    buffer_append_text(out, name);
    for (const char *const *label = labels; label && *label; label += 2) {
        buffer_append_text(out, label == labels ? "{" : ",");
        buffer_append_text(out, label[0]);
        buffer_append_text(out, "=\"");
        append_escaped(out, label[1]);
        buffer_append_text(out, label[2] ? "\"" : "\"}");
    }
    buffer_format(out, " %.15g\n", value);
}
