/* Shows a link in the user's browser. */
#pragma once

#include "common/base/error.h"

/* Start from `SCOPED(browser_release) struct browser browser = {0};`. */
struct browser {
    char *folder;
};

/* Starts $BROWSER, or on a desktop xdg-open, and does not wait for it. With neither it does
 * nothing. `link` may hold a secret, but no character that HTML would need escaped. */
int browser_open(struct browser *browser, const char *link, struct error *error);
/* Removes the file that the browser was given. The browser itself goes on. */
void browser_release(struct browser *browser);
