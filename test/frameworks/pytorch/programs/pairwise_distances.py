"""Broadcasts a set of embeddings against itself, which asks for one tensor far larger than any card."""

import torch
from language_model import build_model, random_tokens

encoder = build_model()[:-1].eval()
with torch.no_grad():
    embeddings = torch.cat([encoder(random_tokens()).flatten(0, 1) for _ in range(8)])
    distances = (embeddings[:, None] - embeddings[None, :]).norm(dim=-1)
