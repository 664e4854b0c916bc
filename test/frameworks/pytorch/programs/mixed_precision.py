"""Accumulates the gradients of four small batches for each step, in half precision with a scaled loss."""

import torch
from language_model import batch_size_argument, build_model, random_tokens, token_loss

batch_size = batch_size_argument()
model = build_model()
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
scaler = torch.GradScaler()

for _step in range(45):
    for _ in range(4):
        tokens = random_tokens(batch_size, 256)
        with torch.autocast("cuda", dtype=torch.half):
            loss = token_loss(model(tokens), tokens) / 4
        scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
