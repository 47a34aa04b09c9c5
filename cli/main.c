#include "cli/command.h"
#include "common/text.h"
#include "worker-agent/process/process.h"

int main(int argc, char **argv)
{
    if (argc == 3 && text_equal(argv[1], PROCESS_SUPERVISE_COMMAND))
        return process_supervise(argv[2]);
    return command_run_line(argv + (argc > 0));
}
