#include "cli/screen.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/style.h"
#include "cli/terminal.h"
#include "common/base/text.h"

#define GO_HOME "\x1B[H"
#define CLEAR_LINE "\x1B[2K"
#define CLEAR_BELOW "\x1B[J"

enum {
    SPARE_LINES = 2 /* for the remark and the cursor */
};

static struct winsize measure(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row == 0 || size.ws_col == 0)
        return (struct winsize){.ws_row = 24, .ws_col = 80};
    return size;
}

size_t screen_height(void)
{
    size_t rows = measure().ws_row;
    return rows > SPARE_LINES ? rows - SPARE_LINES : 1;
}

static void add_line(struct buffer *frame, const char *line, size_t length, size_t columns)
{
    size_t kept = style_fit(line, length, columns);
    buffer_append_text(frame, CLEAR_LINE);
    buffer_append(frame, line, kept);
    if (kept < length && memchr(line, '\x1B', kept))
        buffer_append_text(frame, STYLE_RESET);
    buffer_append_text(frame, "\n");
}

static void add_remark(struct buffer *frame, const char *remark, size_t columns)
{
    SCOPED(buffer_release) struct buffer safe = {0};
    SCOPED(buffer_release) struct buffer line = {0};
    terminal_escape(&safe, remark, strlen(remark), TERMINAL_ONE_LINE);
    style_append(&line, stdout, STYLE_FAINT, buffer_text(&safe));
    add_line(frame, buffer_text(&line), line.length, columns);
}

void screen_draw(struct screen *screen, const char *text, const char *remark)
{
    size_t columns = measure().ws_col;
    SCOPED(buffer_release) struct buffer frame = {0};
    buffer_append_text(&frame, GO_HOME);
    for (size_t room = screen_height(); *text && room > 0; room--) {
        size_t length = strcspn(text, "\n");
        add_line(&frame, text, length, columns);
        text += length + (text[length] != '\0');
    }
    if (remark || *text)
        add_remark(&frame, remark ? remark : "The rest does not fit in this window.", columns);
    buffer_append_text(&frame, CLEAR_BELOW);
    if (text_equal(frame.bytes, screen->shown.bytes))
        return;
    /* What the terminal held is scrolled away rather than written over. */
    for (size_t i = screen->shown.length ? 0 : measure().ws_row; i > 1; i--)
        putchar('\n');
    fputs(frame.bytes, stdout);
    fflush(stdout);
    buffer_truncate(&screen->shown, 0);
    buffer_append_text(&screen->shown, frame.bytes);
}

void screen_release(struct screen *screen)
{
    buffer_release(&screen->shown);
}
