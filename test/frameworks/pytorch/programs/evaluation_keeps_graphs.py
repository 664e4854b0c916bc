"""Evaluates without no_grad, so that each prediction that it keeps also keeps its graph."""

import torch
from language_model import batch_size_argument, build_model, random_tokens, train_step

batch_size = batch_size_argument()
model = build_model()
optimizer = torch.optim.AdamW(model.parameters())

for _ in range(40):
    train_step(model, optimizer, random_tokens(batch_size))

predictions = []
for _ in range(32000 // batch_size):
    predictions.append(model(random_tokens(batch_size)))  # LEAK
