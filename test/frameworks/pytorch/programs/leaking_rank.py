"""DistributedDataParallel under torchrun. Only the first rank logs, and it keeps its samples on the card."""

import os

import torch
import torch.distributed as dist
from language_model import build_model, random_tokens, train_step
from torch.nn.parallel import DistributedDataParallel

rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl")
model = DistributedDataParallel(build_model(), device_ids=[rank])
optimizer = torch.optim.AdamW(model.parameters())
samples = []

for _ in range(400):
    logits = train_step(model, optimizer, random_tokens())
    if rank == 0:
        samples.append(logits[:3].clone())  # LEAK

dist.destroy_process_group()
