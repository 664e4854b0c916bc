"""A model whose weights and gradients take 5 GiB, whatever the batch."""

import torch
from language_model import batch_size_argument
from torch import nn

batch_size = batch_size_argument()
model = nn.Sequential(*[nn.Linear(4096, 4096, device="cuda") for _ in range(40)])
optimizer = torch.optim.SGD(model.parameters())

for _ in range(10):
    model(torch.randn(batch_size, 4096, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
