#include "worker-agent/process/homecoming.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "worker-agent/process/data_folder.h"
#include "worker-agent/process/pod_folder.h"

static const char *const kept_files[] = {("../" DATA_FOLDER_ORDER), POD_MANIFEST, POD_PLAN};

struct homecoming {
    char *pod_folder;
    char *data_folder;
    char *identity;
    int kept[COUNT_OF(kept_files)];
    int lock; /* the new one, from the beginning to the finish */
};

struct homecoming *homecoming_create(const char *pod_folder, struct error *error)
{
    struct homecoming *homecoming = memory_allocate(sizeof *homecoming);
    SCOPED_FREE char *path = text_copy(pod_folder);
    homecoming->pod_folder = text_copy(pod_folder);
    homecoming->data_folder = text_copy(dirname(dirname(dirname(path))));
    homecoming->identity = data_folder_read_identity(homecoming->data_folder);
    homecoming->lock = -1;
    int result = 0;
    for (size_t index = 0; index < COUNT_OF(kept_files); index++)
        if ((homecoming->kept[index] = open(kept_files[index], O_RDONLY | O_CLOEXEC)) < 0)
            result = error_system(error, "%s", kept_files[index]);
    if (result < 0)
        homecoming_destroy(TAKE(homecoming));
    return homecoming;
}

void homecoming_destroy(struct homecoming *homecoming)
{
    if (!homecoming)
        return;
    for (size_t index = 0; index < COUNT_OF(kept_files); index++)
        file_close(&homecoming->kept[index]);
    file_close(&homecoming->lock);
    free(homecoming->pod_folder);
    free(homecoming->data_folder);
    free(homecoming->identity);
    free(homecoming);
}

static bool is_in_place(const struct homecoming *homecoming, int descriptor, const char *name)
{
    SCOPED_FREE char *path = text_format("%s/%s", homecoming->pod_folder, name);
    return file_is_at(descriptor, path);
}

bool homecoming_is_due(const struct homecoming *homecoming)
{
    if (is_in_place(homecoming, POD_LOCK_DESCRIPTOR, POD_LOCK) &&
        is_in_place(homecoming, POD_CONTROL_DESCRIPTOR, POD_CONTROL) &&
        is_in_place(homecoming, POD_EVENTS_DESCRIPTOR, POD_EVENTS))
        return false;
    SCOPED_FREE char *identity = data_folder_read_identity(homecoming->data_folder);
    return identity && text_equal(identity, homecoming->identity);
}

/* It is a new file, since the one there may be held for a moment by an agent that is looking. */
static int take_new_lock(struct homecoming *homecoming, struct error *error)
{
    SCOPED(file_draft_close) struct file_draft draft;
    if (file_draft_open(&draft, POD_LOCK, error) < 0)
        return -1;
    file_close(&homecoming->lock);
    homecoming->lock = fcntl(draft.descriptor, F_DUPFD_CLOEXEC, 0);
    if (homecoming->lock < 0 || flock(homecoming->lock, LOCK_EX) < 0)
        return error_system(error, "locking %s", homecoming->pod_folder);
    return file_draft_commit(&draft, "", 0, 0600, error);
}

static int write_if_missing(int descriptor, const char *name, struct error *error)
{
    if (file_exists(name))
        return 0;
    SCOPED(buffer_release) struct buffer contents = {0};
    lseek(descriptor, 0, SEEK_SET);
    if (file_read_descriptor(descriptor, name, SIZE_MAX, &contents, error) < 0)
        return -1;
    return file_write(name, buffer_text(&contents), contents.length, 0600, error);
}

static int replace_fifo(const char *name, int descriptor, struct error *error)
{
    if (mkfifo(name, 0600) < 0 && errno != EEXIST)
        return error_system(error, "making the FIFO %s", name);
    SCOPED(file_close) int fifo = open(name, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fifo < 0 || dup3(fifo, descriptor, O_CLOEXEC) < 0)
        return error_system(error, "opening the FIFO %s", name);
    return 0;
}

int homecoming_begin(struct homecoming *homecoming, struct error *error)
{
    SCOPED_FREE char *work = text_format("%s/" POD_WORK, homecoming->pod_folder);
    if (file_make_folder(work, error) < 0)
        return -1;
    if (chdir(homecoming->pod_folder) < 0)
        return error_system(error, "%s", homecoming->pod_folder);
    if (take_new_lock(homecoming, error) < 0)
        return -1;
    for (size_t index = 0; index < COUNT_OF(kept_files); index++)
        if (write_if_missing(homecoming->kept[index], kept_files[index], error) < 0)
            return -1;
    if (replace_fifo(POD_CONTROL, POD_CONTROL_DESCRIPTOR, error) < 0)
        return -1;
    return replace_fifo(POD_EVENTS, POD_EVENTS_DESCRIPTOR, error);
}

void homecoming_finish(struct homecoming *homecoming)
{
    dup3(homecoming->lock, POD_LOCK_DESCRIPTOR, O_CLOEXEC);
    file_close(&homecoming->lock);
}
