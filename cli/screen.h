/* A view that is redrawn in place on standard output, which must pass style_is_screen(). It changes
 * none of the terminal's modes, so nothing is left to restore however the program ends. */
#pragma once

#include "common/base/buffer.h"

/* Start from `SCOPED(screen_release) struct screen screen = {0};`. */
struct screen {
    struct buffer shown;
};

/* How many lines of text fit now. */
size_t screen_height(void);

/* Shows safe text, cut to the size of the terminal, with a faint remark below unless it is NULL. */
void screen_draw(struct screen *screen, const char *text, const char *remark);
void screen_release(struct screen *screen);
