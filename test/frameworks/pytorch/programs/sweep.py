"""Tries several learning rates in one process, with a new model for each."""

import torch
from language_model import build_model, random_tokens, token_loss, train_step


def trial(learning_rate: float) -> float:
    model = build_model()
    optimizer = torch.optim.AdamW(model.parameters(), lr=learning_rate)
    for _ in range(24):
        train_step(model, optimizer, random_tokens())
    tokens = random_tokens()
    return token_loss(model(tokens), tokens).item()


results = {rate: trial(rate) for rate in (10 ** (-step / 2) for step in range(2, 12))}
