"""Trains a six-layer model on long sequences, at whatever batch size it is given."""

import torch
from language_model import batch_size_argument, build_model, random_tokens, train_step

batch_size = batch_size_argument()
model = build_model(layers=6, words=16000)
optimizer = torch.optim.AdamW(model.parameters())

for _ in range(12):
    train_step(model, optimizer, random_tokens(batch_size, 512))
