r"""Adds up the ranks of a job. It travels with the job, so the image needs only PyTorch.

ferry submit --nodes 2 --cpu 1 --image pytorch/pytorch --file train.py --follow \
    -- torchrun --nproc-per-node=1 train.py
"""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1])
dist.all_reduce(total)
print(f"rank {dist.get_rank()} of {dist.get_world_size()}: the total is {int(total)}")
dist.destroy_process_group()
