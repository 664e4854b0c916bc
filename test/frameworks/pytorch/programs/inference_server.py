"""Serves two routes from one model, and keeps nothing between requests."""

import torch
from language_model import build_model, random_tokens
from serving import serve_requests

model = build_model(layers=6).eval()


@torch.inference_mode()
def complete(length: int) -> int:
    return int(model(random_tokens(8, length))[0, -1].argmax())


@torch.inference_mode()
def score(length: int) -> float:
    return float(model(random_tokens(8, length)).log_softmax(dim=-1).mean())


serve_requests({"/complete": complete, "/score": score}, count=400)
