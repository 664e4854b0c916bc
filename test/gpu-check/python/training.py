"""The model that every workload trains, and plain blocks of memory."""

import time

import torch

DEVICE = "cuda"
LAYERS = 3


def block(size_bytes):
    """From 10 MiB up, a multiple of 2 MiB is exactly what PyTorch asks of the driver. It runs no kernel."""
    return torch.empty(size_bytes, dtype=torch.uint8, device=DEVICE)


class Trainer:
    """At the default size each weight is 64 MiB, and the whole takes under 1.5 GiB with its context."""

    def __init__(self, width=4096, batch_size=1024, optimizer=False):
        layers = []
        for _ in range(LAYERS):
            layers += [torch.nn.Linear(width, width, device=DEVICE), torch.nn.ReLU()]
        self.model = torch.nn.Sequential(*layers)
        self.batch = torch.randn(batch_size, width, device=DEVICE)
        # Only on request, since torch.optim takes seconds to import, and every step of the check starts afresh.
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-3) if optimizer else None
        # The first steps load kernels.
        for _ in range(3):
            self.step()

    def step(self):
        self.model.zero_grad()
        loss = torch.nn.functional.mse_loss(self.model(self.batch), self.batch)
        loss.backward()
        if self.optimizer:
            self.optimizer.step()
        else:
            with torch.no_grad():
                for weight in self.model.parameters():
                    weight.sub_(weight.grad, alpha=1e-3)
        # Waits for the card, as a loop that logs its loss does.
        loss.item()

    def run_until(self, deadline):
        """Takes whole steps until `time.perf_counter()` passes the deadline, and counts them."""
        steps = 0
        while time.perf_counter() < deadline:
            self.step()
            steps += 1
        return steps


def pool():
    return {"allocatedBytes": torch.cuda.memory_allocated(), "reservedBytes": torch.cuda.memory_reserved()}
