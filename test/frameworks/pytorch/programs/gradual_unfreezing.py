"""Fine-tunes the head, then one more layer in each stage. Each stage adds gradients and optimiser state."""

import torch
from language_model import build_model, random_tokens, train_step

model = build_model(layers=4).requires_grad_(False)
optimizer = torch.optim.AdamW(model.parameters())

for layer in reversed(list(model.children())):
    layer.requires_grad_(True)
    for _ in range(20):
        train_step(model, optimizer, random_tokens())

for _ in range(100):
    train_step(model, optimizer, random_tokens())
