"""Replaces each document with a summary of half its size, then needs one large block for an index.

Each summary lands in a block that held a document, so the allocator can give none of those back.
"""

import torch

MIB = 2**20 // 4  # In floats.

documents = [torch.rand(256 * MIB, device="cuda") for _ in range(13)]
summaries = []
while documents:
    mean = documents.pop().mean()
    summaries.append(mean.expand(130 * MIB).clone())

index = torch.zeros(1024 * MIB, device="cuda")
