#include "tests/simulation/world/disk.h"

#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/kube/kubeconfig.h"
#include "tests/unit/support.h"

static char *folder;

void disk_begin(void)
{
    folder = test_folder_create();
    assert_int_equal(chdir(folder), 0);
}

void disk_end(void)
{
    assert_int_equal(chdir("/"), 0);
    test_folder_remove(TAKE(folder));
}

void disk_write_kubeconfig(const char *path, const char *url, const char *token)
{
    struct error error;
    SCOPED_FREE char *text = kubeconfig_render("simulation", url, NULL, "someone", token);
    assert_succeeds(file_write(path, text, strlen(text), 0600, &error), &error);
}

/* These two take the place of the C library's, also for SQLite. */
int fsync(int descriptor) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    (void)descriptor;
    return 0;
}

int fdatasync(int descriptor) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    return fsync(descriptor);
}
