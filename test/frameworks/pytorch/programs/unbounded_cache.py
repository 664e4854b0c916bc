"""Caches attention masks under a key that seldom repeats."""

import random

import torch
from language_model import batch_size_argument, build_model, random_tokens, train_step

random.seed(1)
batch_size = batch_size_argument()
model = build_model()
optimizer = torch.optim.AdamW(model.parameters())
cache = {}

for _ in range(600):
    length = random.randint(32, 512)
    key = (length, random.randint(0, 20))
    if key not in cache:
        cache[key] = torch.ones(16, length, length, device="cuda")  # LEAK
    train_step(model, optimizer, random_tokens(batch_size, length))
