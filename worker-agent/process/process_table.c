#include "worker-agent/process/process_table.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "worker-agent/process/state_file.h"

enum {
    PROC_FILE_LIMIT = 8 * 1024 * 1024
};

int process_table_each(int (*visit)(void *context, pid_t id, struct error *error), void *context,
                       struct error *error)
{
    json_auto_t *names = state_file_list("/proc", error);
    TREE_EACH_ITEM (name, names) {
        int64_t id;
        if (text_to_integer(tree_as_string(name), &id) && id != getpid() &&
            visit(context, (pid_t)id, error) < 0)
            return -1;
    }
    return names ? 0 : -1;
}

int process_table_read(pid_t id, const char *name, struct buffer *contents, struct error *error)
{
    SCOPED_FREE char *path = text_format("/proc/%d/%s", id, name);
    SCOPED(file_close) int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        return error_system(error, "%s", path);
    struct error ignored;
    if (descriptor >= 0)
        file_read_descriptor(descriptor, path, PROC_FILE_LIMIT, contents, &ignored);
    return 0;
}
