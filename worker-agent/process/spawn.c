#include "worker-agent/process/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "worker-agent/backend/open_files.h"

char **spawn_list(const json_t *strings)
{
    char **list = memory_allocate_array(json_array_size(strings) + 1, sizeof *list);
    TREE_EACH_ITEM (string, strings)
        list[string_index] = (char *)tree_as_string(string);
    return list;
}

void spawn_reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void close_from(int first)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
#endif
    for (long descriptor = sysconf(_SC_OPEN_MAX) - 1; descriptor >= first; descriptor--)
        close((int)descriptor);
}

/* They move out of the way first, since one may sit where another must go. */
static int arrange_descriptors(const int *descriptors, int count)
{
    int moved[SPAWN_DESCRIPTOR_LIMIT];
    for (int index = 0; index < count; index++) {
        int source = descriptors[index] >= 0 ? descriptors[index] : open("/dev/null", O_RDWR);
        moved[index] = source < 0 ? -1 : fcntl(source, F_DUPFD, count);
        if (moved[index] < 0)
            return -1;
    }
    for (int index = 0; index < count; index++)
        if (dup2(moved[index], index) < 0)
            return -1;
    close_from(count);
    return 0;
}

int spawn_detached(const char *program, char *const *arguments, char *const *environment,
                   const int *descriptors, int count, struct error *error)
{
    pid_t middle = fork();
    if (middle < 0)
        return error_system(error, "starting %s", arguments[0]);
    if (middle == 0) {
        spawn_reset_signals();
        if (setsid() < 0 || arrange_descriptors(descriptors, count) < 0)
            _exit(errno);
        open_files_restore();
        pid_t child = fork();
        if (child == 0)
            execve(program, arguments, environment);
        _exit(child > 0 ? 0 : errno);
    }
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(middle, &status, 0));
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    return errno == 0 ? 0 : error_system(error, "starting %s", arguments[0]);
}
