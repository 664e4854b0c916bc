"""Contrasts each batch with all earlier ones, kept in one tensor. The work on that soon outweighs the model's."""

import torch
from language_model import WIDTH, build_model, random_tokens

model = build_model(words=WIDTH)
optimizer = torch.optim.AdamW(model.parameters())
negatives = torch.zeros(0, WIDTH, device="cuda")

for _ in range(200):
    features = model(random_tokens(4, 128) % WIDTH).flatten(0, 1)
    negatives = torch.cat([negatives, features.detach()])  # LEAK
    (features @ negatives.T).logsumexp(dim=1).mean().backward()
    optimizer.step()
    optimizer.zero_grad()
