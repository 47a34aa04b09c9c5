#include <signal.h>

#include "cli/command.h"
#include "cli/commands/complete.h"
#include "common/base/text.h"
#include "worker-agent/process/process.h"

int main(int argc, char **argv)
{
    /* A write past a limit on file size is then an error like any other. */
    signal(SIGXFSZ, SIG_IGN);
    if (argc == 3 && text_equal(argv[1], PROCESS_SUPERVISE_COMMAND))
        return process_supervise(argv[2]);
    if (argc > 2 && text_equal(argv[1], COMPLETE_COMMAND))
        return complete_line(argv + 2);
    return command_run_line(argv + (argc > 0));
}
