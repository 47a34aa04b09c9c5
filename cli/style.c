#include "cli/style.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#include "common/base/text.h"

bool style_is_screen(FILE *stream)
{
    int descriptor = fileno(stream);
    return descriptor >= 0 && isatty(descriptor) && !text_equal(getenv("TERM"), "dumb");
}

bool style_has_colour(FILE *stream)
{
    return text_is_empty(getenv("NO_COLOR")) && style_is_screen(stream);
}

static void append_coded(struct buffer *out, FILE *stream, int code, const char *text)
{
    if (code && *text && style_has_colour(stream))
        buffer_format(out, "\x1B[%dm%s" STYLE_RESET, code, text);
    else
        buffer_append_text(out, text);
}

void style_append(struct buffer *out, FILE *stream, enum style style, const char *text)
{
    static const int codes[] = {[STYLE_HEADING] = 1, [STYLE_FAINT] = 2,    [STYLE_GOOD] = 32,
                                [STYLE_BUSY] = 36,   [STYLE_WARNING] = 33, [STYLE_BAD] = 31};
    append_coded(out, stream, codes[style], text);
}

/* With a plain sum, pods whose numbers are neighbours never share a colour. Red means trouble. */
void style_append_name(struct buffer *out, FILE *stream, const char *text)
{
    static const int codes[] = {36, 35, 32, 34, 33};
    size_t sum = 0;
    for (const char *byte = text; *byte; byte++)
        sum += (unsigned char)*byte;
    append_coded(out, stream, codes[sum % COUNT_OF(codes)], text);
}

enum style style_of_state(const char *state)
{
    static const struct {
        const char *word;
        enum style style;
    } states[] = {
        {"Succeeded", STYLE_GOOD},   {"Completed", STYLE_GOOD},  {"Ready", STYLE_GOOD},
        {"Active", STYLE_GOOD},      {"True", STYLE_GOOD},       {"Placed", STYLE_BUSY},
        {"Running", STYLE_BUSY},     {"Pending", STYLE_WARNING}, {"Held", STYLE_WARNING},
        {"Stopping", STYLE_WARNING}, {"Warning", STYLE_WARNING}, {"Stopped", STYLE_FAINT},
        {"Failed", STYLE_BAD},       {"Error", STYLE_BAD},       {"False", STYLE_BAD},
        {"Inactive", STYLE_BAD},     {"NotReady", STYLE_BAD},    {"Terminating", STYLE_WARNING},
        {"NodeNotReady", STYLE_BAD}, {"NodeDeleted", STYLE_BAD}, {"Suspect", STYLE_WARNING},
        {"Excluded", STYLE_BAD},
    };
    size_t length = strcspn(state, " ,:");
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        if (strlen(states[i].word) != length || !text_starts_with(state, states[i].word))
            continue;
        bool is_qualified = states[i].style == STYLE_GOOD && state[length] == ',';
        return is_qualified ? STYLE_WARNING : states[i].style; /* as in "Ready,Cordoned" */
    }
    return STYLE_PLAIN;
}

/* Ferry writes UTF-8 whatever the locale, and leaves the process's own locale alone. */
static size_t measure_wide(const char *bytes, size_t length)
{
    static locale_t unicode;
    if (!unicode)
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!unicode)
        return 1;
    locale_t before = uselocale(unicode);
    wchar_t character = 0;
    int width =
        mbrtowc(&character, bytes, length, &(mbstate_t){0}) == length ? wcwidth(character) : 1;
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

/* Returns the length of the character or colour code that the text starts with. */
static size_t step(const char *text, size_t length, size_t *width)
{
    if (*text == '\x1B') {
        const char *end = memchr(text, 'm', length);
        *width = 0;
        return end ? (size_t)(end - text) + 1 : length;
    }
    size_t size = 1;
    while (size < length && ((unsigned char)text[size] & 0xC0) == 0x80)
        size++;
    *width = size == 1 ? 1 : measure_wide(text, size);
    return size;
}

size_t style_width(const char *text, size_t length)
{
    size_t total = 0;
    for (size_t at = 0, width = 0; at < length; total += width)
        at += step(text + at, length - at, &width);
    return total;
}

size_t style_fit(const char *text, size_t length, size_t columns)
{
    size_t at = 0;
    while (at < length) {
        size_t width = 0;
        size_t size = step(text + at, length - at, &width);
        if (width > columns)
            break;
        columns -= width;
        at += size;
    }
    return at;
}
