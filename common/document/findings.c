#include "common/document/findings.h"

#include "common/base/text.h"
#include "common/document/tree.h"

/* Each finding becomes a response header, and clients cap those. */
enum {
    MOST_FINDINGS = 32,
    LONGEST_FINDING = 512
};

static void add(json_t **list, const char *sentence)
{
    char cut[LONGEST_FINDING];
    text_store(cut, sizeof cut, sentence);
    if (!*list)
        *list = json_array();
    if (json_array_size(*list) < MOST_FINDINGS && !tree_contains_string(*list, cut))
        json_array_append_new(*list, tree_new_string(cut));
}

void findings_warn(struct findings *findings, const char *format, ...)
{
    if (!findings)
        return;
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *sentence = text_format_list(format, arguments);
    va_end(arguments);
    add(&findings->warnings, sentence);
}

void findings_unknown_field(struct findings *findings, const char *path, const char *suggestion)
{
    if (!findings)
        return;
    SCOPED_FREE char *sentence =
        suggestion ? text_format("unknown field \"%s\" (did you mean \"%s\"?)", path, suggestion)
                   : text_format("unknown field \"%s\"", path);
    add(&findings->unknown_fields, sentence);
}

void findings_release(struct findings *findings)
{
    json_decref(findings->warnings);
    json_decref(findings->unknown_fields);
    *findings = (struct findings){0};
}
