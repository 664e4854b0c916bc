"""Serves two routes from one model. One of them starts a session with each request, and none ever ends."""

import torch
from language_model import build_model, random_tokens
from serving import serve_requests

model = build_model(layers=6).eval()
sessions: dict[int, torch.Tensor] = {}


@torch.inference_mode()
def chat(length: int) -> int:
    logits = model(random_tokens(8, length))
    sessions[len(sessions)] = logits[:, -32:].clone()  # LEAK
    return int(logits[0, -1].argmax())


@torch.inference_mode()
def score(length: int) -> float:
    return float(model(random_tokens(8, length)).log_softmax(dim=-1).mean())


serve_requests({"/chat": chat, "/score": score}, count=600)
