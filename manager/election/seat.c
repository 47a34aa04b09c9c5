/* The file holds the seat on its first line, and then the place that it was made for. */
#include "manager/election/seat.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define SEAT_FILE "seat"

enum {
    SEAT_LENGTH = 32,
    FILE_LIMIT = 64 * 1024
};

char *seat_host_name(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    return text_copy_ascii(gethostname(name, sizeof name - 1) == 0 && *name ? name : "localhost");
}

char *seat_find(const char *folder, const char *url, struct error *error)
{
    SCOPED_FREE char *real_folder = realpath(folder, NULL);
    if (!real_folder) {
        error_system(error, "%s", folder);
        return NULL;
    }
    SCOPED_FREE char *host = seat_host_name();
    SCOPED_FREE char *place = text_format("\n%s\n%s\n%s\n", host, real_folder, url ? url : "");
    SCOPED_FREE char *path = text_format("%s/" SEAT_FILE, folder);
    SCOPED(buffer_release) struct buffer found = {0};
    struct error failure;
    if (file_read(path, FILE_LIMIT, &found, &failure) == 0 && found.length > SEAT_LENGTH &&
        text_equal(buffer_text(&found) + SEAT_LENGTH, place))
        return text_copy_part(buffer_text(&found), SEAT_LENGTH);

    char seat[SEAT_LENGTH + 1];
    crypto_random_hex(seat, sizeof seat);
    SCOPED_FREE char *text = text_format("%s%s", seat, place);
    if (file_write(path, text, strlen(text), 0600, &failure) < 0)
        log_warning("after a restart, this manager will have to wait for its own Lease: %s",
                    failure.message);
    return text_copy(seat);
}
