#include "common/model/checkup.h"

#include "common/base/text.h"

const char *checkup_level_name(enum checkup_level level)
{
    static const char *const names[] = {
        [CHECKUP_OK] = "ok", [CHECKUP_WARNING] = "warning", [CHECKUP_FAULT] = "fault"};
    return names[level];
}

json_t *checkup_add(json_t *findings, const char *topic, enum checkup_level level,
                    const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *message = text_format_list(format, arguments);
    va_end(arguments);
    json_t *finding = json_pack("{ss ss so}", "topic", topic, "level", checkup_level_name(level),
                                "message", tree_new_string(message));
    json_array_append_new(findings, finding);
    return finding;
}

void checkup_fix(json_t *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *fix = text_format_list(format, arguments);
    va_end(arguments);
    tree_set_string(finding, fix, "fix");
}
