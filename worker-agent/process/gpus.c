#include "worker-agent/process/gpus.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/names.h"
#include "common/text.h"
#include "worker-agent/backend/node_options.h"

enum {
    QUERY_TIMEOUT_MS = 60000,
    LISTING_LIMIT = 1024 * 1024,
    GPU_LIMIT = 1024
};

enum column {
    COLUMN_INDEX,
    COLUMN_UUID,
    COLUMN_NAME
};

static bool read_to_end(int descriptor, struct buffer *output)
{
    int64_t deadline = clock_monotonic() + QUERY_TIMEOUT_MS;
    for (int64_t left;
         (left = deadline - clock_monotonic()) > 0 && output->length < LISTING_LIMIT;) {
        struct pollfd waiting = {.fd = descriptor, .events = POLLIN};
        if (poll(&waiting, 1, (int)left) <= 0)
            continue;
        char block[4096];
        ssize_t length = read(descriptor, block, sizeof block);
        if (length <= 0)
            return length == 0;
        buffer_append(output, block, (size_t)length);
    }
    return false;
}

/* A machine without nvidia-smi lists nothing. */
static int list_gpus(struct buffer *listing, struct error *error)
{
    char *arguments[] = {"nvidia-smi", "--query-gpu=index,uuid,name", "--format=csv,noheader",
                         NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(error, "running nvidia-smi");
    SCOPED(file_close) int reading = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t child;
    int failure = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    errno = failure;
    if (failure != 0)
        return failure == ENOENT ? 0 : error_system(error, "running nvidia-smi");

    if (!read_to_end(reading, listing)) {
        kill(child, SIGKILL); /* and not waited for: a hung driver makes it unkillable */
        return error_set(error, ERROR_TIMEOUT, "nvidia-smi did not finish");
    }
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    const char *text = buffer_text(listing);
    if (status != 0)
        return error_set(error, ERROR_UNAVAILABLE, "nvidia-smi failed: %.*s",
                         (int)strcspn(text, "\n"), text);
    return 0;
}

static const char *cell(const json_t *row, enum column column)
{
    return tree_as_string(json_array_get(row, column));
}

static json_t *parse_rows(const char *listing)
{
    json_t *rows = json_array();
    SCOPED_FREE char *copy = text_copy(listing);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        json_auto_t *row = node_options_split(line);
        int64_t index;
        if (text_to_integer(cell(row, COLUMN_INDEX), &index))
            json_array_append(rows, row);
    }
    return rows;
}

static json_t *find_row(const json_t *rows, const char *name)
{
    TREE_EACH_ITEM (row, rows)
        if (text_equal(name, cell(row, COLUMN_INDEX)) ||
            (text_starts_with(name, "GPU-") && text_starts_with(cell(row, COLUMN_UUID), name)))
            return row;
    return NULL;
}

/* As for CUDA, the list ends at the first name that is not a device. */
static json_t *visible_rows(const json_t *rows, const char *visible)
{
    json_t *chosen = json_array();
    json_auto_t *names = node_options_split(visible);
    TREE_EACH_ITEM (name, names) {
        json_auto_t *row = text_starts_with(tree_as_string(name), "MIG-")
                               ? json_pack("[O]", name)
                               : json_incref(find_row(rows, tree_as_string(name)));
        if (!row)
            break;
        if (!find_row(chosen, cell(row, COLUMN_INDEX)))
            json_array_append(chosen, row);
    }
    return chosen;
}

json_t *gpus_select(const char *listing, const char *visible)
{
    json_auto_t *all = parse_rows(listing);
    json_auto_t *rows = visible ? visible_rows(all, visible) : json_incref(all);
    json_t *found = json_pack("{s[]}", "devices");
    SCOPED_FREE char *product = text_copy(cell(json_array_get(rows, 0), COLUMN_NAME));
    bool alike = !text_is_empty(product);
    TREE_EACH_ITEM (row, rows) {
        json_array_append(tree_get(found, "devices"), json_array_get(row, COLUMN_INDEX));
        alike = alike && text_equal(product, cell(row, COLUMN_NAME));
    }
    for (char *next = product; *next; next++)
        if (!isalnum((unsigned char)*next))
            *next = '-';
    if (alike && !name_fault(NAME_LABEL_VALUE, product))
        tree_set_string(found, product, "product");
    return found;
}

json_t *gpus_detect(int64_t wanted, struct error *error)
{
    SCOPED(buffer_release) struct buffer listing = {0};
    if (wanted != 0 && list_gpus(&listing, error) < 0) {
        log_warning("no GPUs were detected: %s", error->message);
        buffer_truncate(&listing, 0);
    }
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (listing.length == 0 && wanted <= GPU_LIMIT)
        for (int64_t index = 0; wanted > 0 && index < (visible ? GPU_LIMIT : wanted); index++)
            buffer_format(&listing, "%" PRId64 "\n", index);
    json_auto_t *found = gpus_select(buffer_text(&listing), visible);
    json_t *devices = tree_get(found, "devices");
    if (wanted > (int64_t)json_array_size(devices)) {
        error_set(error, ERROR_INVALID,
                  "--node-resources gives %" PRId64 " GPUs, but the agent can see only %zu", wanted,
                  json_array_size(devices));
        return NULL;
    }
    while (wanted != GPUS_ALL && json_array_size(devices) > (size_t)wanted)
        json_array_remove(devices, (size_t)wanted);
    return TAKE(found);
}
