"""A hook that was added to look at one layer's activations is never removed."""

import torch
from language_model import build_model, random_tokens, train_step
from torch import nn

model = build_model()
optimizer = torch.optim.AdamW(model.parameters())
activations: dict[str, list[torch.Tensor]] = {"encoder": []}


def save_activation(_module: nn.Module, _inputs: object, output: torch.Tensor) -> None:
    activations["encoder"].append(output.detach().clone())  # LEAK


model[1].register_forward_hook(save_activation)
for _ in range(300):
    train_step(model, optimizer, random_tokens())
