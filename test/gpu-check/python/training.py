"""The model that every workload trains, and plain blocks of memory."""

import time

import torch

DEVICE = "cuda"
MIB = 1 << 20
LAYERS = 3


def block(size_bytes):
    """From 10 MiB up, a multiple of 2 MiB is exactly what PyTorch asks of the driver. It runs no kernel."""
    return torch.empty(size_bytes, dtype=torch.uint8, device=DEVICE)


class Trainer:
    """At the default size each weight is 64 MiB, and the whole takes under 1.5 GiB with its context."""

    def __init__(self, width=4096, batch_size=1024):
        self.width = width
        layers = []
        for _ in range(LAYERS):
            layers += [torch.nn.Linear(width, width, device=DEVICE), torch.nn.ReLU()]
        self.model = torch.nn.Sequential(*layers)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-3, momentum=0.9)
        self.batch = self.make_batch(batch_size)
        # The first steps load kernels and create the optimiser's state.
        for _ in range(3):
            self.step()

    def make_batch(self, size, device=DEVICE):
        return torch.randn(size, self.width, device=device)

    def step(self, batch=None):
        batch = self.batch if batch is None else batch
        self.optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(self.model(batch), batch)
        loss.backward()
        self.optimizer.step()
        # Waits for the card, as a loop that logs its loss does.
        loss.item()

    def run_until(self, deadline, batch=None):
        """Takes whole steps until `time.perf_counter()` passes the deadline, and counts them."""
        steps = 0
        while time.perf_counter() < deadline:
            self.step(batch)
            steps += 1
        return steps


def pool():
    return {"allocatedBytes": torch.cuda.memory_allocated(), "reservedBytes": torch.cuda.memory_reserved()}


def too_much():
    """A size that the card cannot give now. Asking for it fails for real, yet never fills a display's card."""
    free_bytes, _ = torch.cuda.mem_get_info()
    return whole_blocks(free_bytes + 512 * MIB)


def share_of_free(share):
    free_bytes, _ = torch.cuda.mem_get_info()
    return whole_blocks(free_bytes * share)


def whole_blocks(size_bytes):
    return int(size_bytes) // (2 * MIB) * 2 * MIB
