"""The small language model and made-up data that most of these programs train on."""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTH = 512


def build_model(layers: int = 2, words: int = 8000) -> nn.Sequential:
    with torch.device("cuda"):
        blocks = [nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, batch_first=True) for _ in range(layers)]
        return nn.Sequential(nn.Embedding(words, WIDTH), *blocks, nn.Linear(WIDTH, words))


def random_tokens(batch_size: int = 16, length: int = 128) -> Tensor:
    return torch.randint(8000, (batch_size, length), device="cuda")


def token_loss(logits: Tensor, tokens: Tensor) -> Tensor:
    return F.cross_entropy(logits.flatten(0, 1), tokens.flatten())


def train_step(model: nn.Module, optimizer: torch.optim.Optimizer, tokens: Tensor) -> Tensor:
    """Gives the logits."""
    logits: Tensor = model(tokens)
    token_loss(logits, tokens).backward()
    optimizer.step()
    optimizer.zero_grad()
    return logits.detach()


def batch_size_argument() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--batch-size", type=int, default=16)
    return int(parser.parse_args().batch_size)
