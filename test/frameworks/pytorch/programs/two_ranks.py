"""DistributedDataParallel, started by torchrun with a card for each rank."""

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

for _ in range(220):
    train_step(model, optimizer, random_tokens())

dist.destroy_process_group()
