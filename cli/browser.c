#include "cli/browser.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

static char *find_program(void)
{
    if (!text_is_empty(getenv("BROWSER")))
        return getenv("BROWSER");
    bool has_desktop =
        !text_is_empty(getenv("DISPLAY")) || !text_is_empty(getenv("WAYLAND_DISPLAY"));
    return has_desktop ? "xdg-open" : NULL;
}

/* In a session of its own, so that Ctrl-C does not close the user's browser. */
static int start_detached(char *const *command, struct error *error)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        posix_spawn_file_actions_addopen(&files, descriptor, "/dev/null", O_RDWR, 0);
    sigset_t signals;
    sigfillset(&signals);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    pid_t process;
    int result = posix_spawnp(&process, command[0], &files, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    errno = result;
    return result == 0 ? 0 : error_system(error, "cannot run %s", command[0]);
}

/* Every user of the machine can read a command line, so the link goes in a private file. */
int browser_open(struct browser *browser, const char *link, struct error *error)
{
    char *program = find_program();
    if (!program)
        return 0;
    const char *temporary = text_is_empty(getenv("TMPDIR")) ? "/tmp" : getenv("TMPDIR");
    SCOPED_FREE char *folder = text_format("%s/ferry-XXXXXX", temporary);
    if (!mkdtemp(folder))
        return error_system(error, "cannot make a folder in %s", temporary);
    browser->folder = TAKE(folder);
    SCOPED_FREE char *path = text_format("%s/dashboard.html", browser->folder);
    SCOPED_FREE char *page = text_format(
        "<!doctype html><title>Ferry</title><meta http-equiv=\"refresh\" content=\"0;url=%s\">\n",
        link);
    if (file_write(path, page, strlen(page), 0600, error) < 0)
        return -1;
    return start_detached((char *const[]){program, path, NULL}, error);
}

void browser_release(struct browser *browser)
{
    struct error ignored;
    if (browser->folder)
        file_remove_tree(browser->folder, &ignored);
    free(TAKE(browser->folder));
}
