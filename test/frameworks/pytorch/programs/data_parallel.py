"""nn.DataParallel with a large vocabulary. The first card gathers every output, and holds the optimiser too."""

import torch
from language_model import build_model, random_tokens, train_step
from torch import nn

model = nn.DataParallel(build_model(words=32000))
optimizer = torch.optim.AdamW(model.parameters())

for _ in range(200):
    train_step(model, optimizer, random_tokens(32, 256))
