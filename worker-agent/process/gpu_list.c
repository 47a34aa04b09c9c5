#include "worker-agent/process/gpu_list.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "worker-agent/backend/node_options.h"

#define UUID_MARK " (UUID: "

enum column {
    COLUMN_INDEX,
    COLUMN_UUID,
    COLUMN_NAME,
    COLUMN_MIG_MODE
};

void gpu_list_release(struct gpu_list *list)
{
    free(list->items);
    *list = (struct gpu_list){0};
}

/* Returns the copy. */
static struct gpu_device *insert(struct gpu_list *list, size_t place, struct gpu_device device)
{
    list->items = memory_reserve(list->items, &list->capacity, list->count + 1, sizeof device);
    memmove(list->items + place + 1, list->items + place, (list->count++ - place) * sizeof device);
    list->items[place] = device;
    return list->items + place;
}

static struct gpu_device *append(struct gpu_list *list, struct gpu_device device)
{
    return insert(list, list->count, device);
}

static struct gpu_device *find_gpu(const struct gpu_list *list, const char *gpu)
{
    GPU_LIST_EACH (device, list)
        if (text_equal(device->gpu, gpu))
            return device;
    return NULL;
}

static void add_gpu(struct gpu_list *list, int64_t index, const char *name, const char *product,
                    bool usable)
{
    if (find_gpu(list, name))
        return;
    struct gpu_device *device = append(list, (struct gpu_device){.index = index, .usable = usable});
    text_store(device->name, sizeof device->name, name);
    text_store(device->gpu, sizeof device->gpu, name);
    text_store(device->product, sizeof device->product, product);
}

static const char *cell(const json_t *row, enum column column)
{
    return tree_as_string(json_array_get(row, column));
}

/* A value that cannot be read is an error in brackets, such as "[GPU is lost]". A GPU in MIG mode
 * runs nothing as a whole. */
static void read_row(const char *line, struct gpu_list *table)
{
    json_auto_t *row = node_options_split(line);
    int64_t index;
    if (!text_to_integer(cell(row, COLUMN_INDEX), &index) ||
        !text_starts_with(cell(row, COLUMN_UUID), "GPU-"))
        return;
    const char *mode = cell(row, COLUMN_MIG_MODE);
    bool broken = *cell(row, COLUMN_NAME) == '[' || text_starts_with(mode, "[GPU");
    add_gpu(table, index, cell(row, COLUMN_UUID), cell(row, COLUMN_NAME),
            !broken && !text_equal(mode, "Enabled"));
}

/* Cuts the line short at its UUID, and returns that. */
static const char *split_off_uuid(char *line)
{
    char *mark = strstr(line, UUID_MARK);
    if (!mark)
        return NULL;
    *mark = '\0';
    char *uuid = mark + strlen(UUID_MARK);
    uuid[strcspn(uuid, ")")] = '\0';
    return uuid;
}

/* The first MIG device takes the place of its GPU. */
static void add_mig_device(struct gpu_list *list, const char *gpu, char *line, const char *uuid)
{
    struct gpu_device *first = find_gpu(list, gpu);
    if (!first || *first->product == '[')
        return;
    struct gpu_device *device = *first->profile ? append(list, *first) : first;
    line[strcspn(line, " ")] = '\0';
    text_store(device->profile, sizeof device->profile, line);
    text_store(device->name, sizeof device->name, uuid);
    device->usable = true;
}

/* With one GPU lost, some drivers print no table at all, but still list the others. */
static struct gpu_list read_listing(const char *listing)
{
    struct gpu_list found = {0};
    bool has_table = false;
    const char *gpu = NULL;
    SCOPED_FREE char *copy = text_copy(listing);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " ");
        const char *uuid = split_off_uuid(line);
        if (!uuid) {
            size_t before = found.count;
            read_row(line, &found);
            has_table |= found.count > before;
        } else if (text_starts_with(line, "MIG ") && text_starts_with(uuid, "MIG-")) {
            add_mig_device(&found, gpu, line + strlen("MIG "), uuid);
        } else if (text_starts_with(line, "GPU ") && strstr(line, ": ")) {
            gpu = uuid;
            if (!has_table && text_starts_with(uuid, "GPU-"))
                add_gpu(&found, strtoll(line + strlen("GPU "), NULL, 10), uuid,
                        strstr(line, ": ") + strlen(": "), true);
        }
    }
    return found;
}

static void insert_in_order(struct gpu_list *list, struct gpu_device device)
{
    size_t place = list->count;
    while (place > 0 && list->items[place - 1].index > device.index)
        place--;
    insert(list, place, device);
}

void gpu_list_update(struct gpu_list *known, const char *listing)
{
    SCOPED(gpu_list_release) struct gpu_list found = read_listing(listing);
    struct gpu_list merged = {0};
    GPU_LIST_EACH (device, &found) {
        const struct gpu_device *before = find_gpu(known, device->gpu);
        device->index = before ? before->index : device->index;
        insert_in_order(&merged, *device);
    }
    GPU_LIST_EACH (device, known) {
        device->usable = false;
        if (!find_gpu(&found, device->gpu))
            insert_in_order(&merged, *device);
    }
    gpu_list_release(known);
    *known = merged;
}

void gpu_list_assume(struct gpu_list *known, int64_t count)
{
    for (int64_t index = 0; index < count; index++) {
        SCOPED_FREE char *name = text_format("%" PRId64, index);
        add_gpu(known, index, name, "", true);
    }
}

static bool is_named(const struct gpu_device *device, const char *name)
{
    int64_t index;
    if (text_to_integer(name, &index))
        return device->index == index;
    return (text_starts_with(name, "GPU-") && text_starts_with(device->gpu, name)) ||
           (text_starts_with(name, "MIG-") && text_starts_with(device->name, name));
}

bool gpu_list_has_usable(const struct gpu_list *known, const char *name)
{
    GPU_LIST_EACH (device, known)
        if (device->usable && is_named(device, name))
            return true;
    return false;
}

static bool has_device(const struct gpu_list *list, const char *name)
{
    GPU_LIST_EACH (device, list)
        if (text_equal(device->name, name))
            return true;
    return false;
}

/* As for CUDA, the list ends at the first name that is not a device. A MIG device that is named
 * itself counts as a GPU. */
static void add_visible(const struct gpu_list *known, const char *visible, struct gpu_list *chosen)
{
    json_auto_t *names = node_options_split(visible);
    TREE_EACH_ITEM (item, names) {
        const char *name = tree_as_string(item);
        bool exists = false;
        GPU_LIST_EACH (device, known) {
            exists |= is_named(device, name);
            if (!is_named(device, name) || has_device(chosen, device->name))
                continue;
            struct gpu_device *added = append(chosen, *device);
            if (text_starts_with(name, "MIG-"))
                text_store(added->resource, sizeof added->resource, GPU_RESOURCE);
        }
        if (!exists)
            break;
    }
}

/* As NVIDIA's device plugin does by its two strategies: MIG devices count as GPUs if the machine
 * has nothing else and all are of one size, and otherwise each size is a resource of its own. */
static void name_resources(struct gpu_list *list)
{
    bool uniform = true;
    GPU_LIST_EACH (device, list)
        uniform &= text_equal(device->profile, list->items[0].profile);
    GPU_LIST_EACH (device, list) {
        if (*device->resource)
            continue;
        SCOPED_FREE char *resource = uniform || !*device->profile
                                         ? text_copy(GPU_RESOURCE)
                                         : text_format(GPU_MIG_RESOURCE "%s", device->profile);
        for (char *plus; (plus = strchr(resource, '+'));)
            *plus = '.'; /* as in 1g.5gb+me, which no resource's name may hold */
        text_store(device->resource, sizeof device->resource, resource);
    }
}

struct gpu_list gpu_list_select(const struct gpu_list *known, struct gpu_selection selection)
{
    SCOPED(gpu_list_release) struct gpu_list visible = {0};
    if (selection.visible)
        add_visible(known, selection.visible, &visible);
    else
        GPU_LIST_EACH (device, known)
            append(&visible, *device);
    name_resources(&visible);

    SCOPED(gpu_list_release) struct gpu_list wanted = {0};
    int64_t gpus = 0;
    GPU_LIST_EACH (device, &visible)
        if (!text_equal(device->resource, GPU_RESOURCE) || selection.most == GPU_LIST_ALL ||
            gpus++ < selection.most)
            append(&wanted, *device);

    struct gpu_list chosen = {0};
    for (size_t place = 0; place < wanted.count; place++)
        if (place * selection.shares / wanted.count == selection.share &&
            wanted.items[place].usable)
            append(&chosen, wanted.items[place]);
    return chosen;
}
