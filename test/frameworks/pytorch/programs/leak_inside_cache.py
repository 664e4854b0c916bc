"""Tries its largest batch first, then keeps 4 MiB a step. That fits in the cache, so the driver sees a level line."""

import torch
from language_model import build_model, random_tokens, train_step

model = build_model()
optimizer = torch.optim.AdamW(model.parameters())
train_step(model, optimizer, random_tokens(32, 512))
examples = []

for _ in range(250):
    logits = train_step(model, optimizer, random_tokens())
    examples.append(logits[0].clone())  # LEAK
