/* Finding NVIDIA GPUs. A returned json_t is a new reference, of this form:
 *
 *   {"devices": ["0", "1"],           as CUDA_VISIBLE_DEVICES names them
 *    "product": "NVIDIA-H100-PCIe"}   if all are alike; a valid label value */
#pragma once

#include "common/error.h"
#include "common/tree.h"

enum {
    GPUS_ALL = -1
};

/* Asks nvidia-smi, which blocks, and honours our own CUDA_VISIBLE_DEVICES. `wanted` is GPUS_ALL, or
 * takes the first so many; where nothing reports any GPU, that number is taken on trust. */
json_t *gpus_detect(int64_t wanted, struct error *error);

/* Chooses from lines of "INDEX, UUID, NAME". `visible` is CUDA_VISIBLE_DEVICES, or NULL. */
json_t *gpus_select(const char *listing, const char *visible);
