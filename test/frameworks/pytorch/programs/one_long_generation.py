"""Generates one long answer. Its key-value cache grows with each token, and is the same few tensors throughout."""

import torch

cache = [torch.zeros(8, 16, 256, 128, device="cuda", dtype=torch.half) for _ in range(80)]
query = torch.zeros(8, 16, 1, 128, device="cuda", dtype=torch.half)

with torch.inference_mode():
    for _ in range(180):
        for layer, keys in enumerate(cache):
            cache[layer] = keys = torch.cat([keys, query], dim=2)
            query = (query @ keys.mT).softmax(dim=-1) @ keys
