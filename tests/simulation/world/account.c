#include "tests/simulation/world/account.h"

#include <stdio.h>

#include "common/base/buffer.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/document/tree.h"
#include "tests/simulation/world/world.h"

static struct {
    bool is_kept;
    struct buffer text;
    json_t *counts;
} account;

void account_begin(bool keep)
{
    account.is_kept = keep;
    buffer_release(&account.text);
}

static void note_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
static void note_list(const char *format, va_list arguments)
{
    if (!account.is_kept)
        return;
    SCOPED_FREE char *line = text_format_list(format, arguments);
    const struct event_base *process = world_process();
    buffer_format(&account.text, "%7lld %-9s %s\n", (long long)world_elapsed(),
                  process && process->name ? process->name : "", line);
}

void account_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note_list(format, arguments);
    va_end(arguments);
}

void note_log(enum log_level level, const char *format, ...) REPLACES(log_write) PRINTF_LIKE(2, 3);
void note_log(enum log_level level, const char *format, ...)
{
    if (level == LOG_LEVEL_DEBUG)
        return;
    va_list arguments;
    va_start(arguments, format);
    note_list(format, arguments);
    va_end(arguments);
}

const char *account_text(void)
{
    return buffer_text(&account.text);
}

void account_count(const char *what)
{
    if (!account.counts)
        account.counts = json_object();
    tree_set(account.counts, json_integer(account_count_of(what) + 1), what);
}

int account_count_of(const char *what)
{
    return (int)tree_integer(account.counts, 0, what);
}

void account_print_counts(void)
{
    SCOPED_FREE const char **names = tree_sorted_keys(account.counts);
    for (const char **name = names; *name; name++)
        printf("%10d %s\n", account_count_of(*name), *name);
}

void account_clear_counts(void)
{
    json_decref(TAKE(account.counts));
}
