"""Keeps recent outputs in a replay buffer, which fills halfway through and then stays full."""

from collections import deque

import torch
from language_model import build_model, random_tokens, train_step

model = build_model()
optimizer = torch.optim.AdamW(model.parameters())
buffer: deque[torch.Tensor] = deque(maxlen=230)

for _ in range(440):
    logits = train_step(model, optimizer, random_tokens())
    buffer.append(logits[:, :16].clone())
