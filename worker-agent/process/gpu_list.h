/* NVIDIA devices: reading what nvidia-smi lists, and choosing those that a worker may use. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GPU_RESOURCE "nvidia.com/gpu"
#define GPU_MIG_RESOURCE "nvidia.com/mig-" /* and a profile */

enum {
    GPU_TEXT_SIZE = 96,
    GPU_LIST_ALL = -1
};

/* A whole GPU, or a MIG device within one. */
struct gpu_device {
    char name[GPU_TEXT_SIZE]; /* for CUDA_VISIBLE_DEVICES: a UUID, or an index if none is known */
    char gpu[GPU_TEXT_SIZE];  /* the name of the whole GPU */
    int64_t index;            /* of that, when it was first seen */
    char product[GPU_TEXT_SIZE];  /* of that */
    char profile[GPU_TEXT_SIZE];  /* such as "1g.5gb", or "" for a whole GPU */
    char resource[GPU_TEXT_SIZE]; /* what it is offered as; set by gpu_list_select() */
    bool usable;
};

/* Start from zeroes. */
struct gpu_list {
    struct gpu_device *items;
    size_t count;
    size_t capacity;
};

#define GPU_LIST_EACH(device, list)                                                                \
    for (struct gpu_device * (device) = (list)->items;                                             \
         (device) && (device) < (list)->items + (list)->count; (device)++)

void gpu_list_release(struct gpu_list *list);

/* Reads these lines, and passes over all others:
 *
 *   0, GPU-5d5b.., NVIDIA A100, Enabled                 index, UUID, name and MIG mode
 *   GPU 0: NVIDIA A100 (UUID: GPU-5d5b..)               counts only if there is no such table
 *     MIG 1g.5gb      Device  0: (UUID: MIG-c6d4..)     part of the GPU above
 *
 * A device that is missing stays in the list as unusable, so that the others keep their places. */
void gpu_list_update(struct gpu_list *known, const char *listing);
/* Adds GPUs that are known only by their indexes, from 0. */
void gpu_list_assume(struct gpu_list *known, int64_t count);

/* `name` is a device's, or a GPU's index. */
bool gpu_list_has_usable(const struct gpu_list *known, const char *name);

struct gpu_selection {
    const char *visible; /* CUDA_VISIBLE_DEVICES, or NULL */
    int64_t most;        /* of GPU_RESOURCE, or GPU_LIST_ALL */
    size_t share;        /* from 0 */
    size_t shares;
};

/* The usable devices that the selection leaves. The caller releases the list. */
struct gpu_list gpu_list_select(const struct gpu_list *known, struct gpu_selection selection);
