"""Jobs whose steps and counters are known."""

import time

import torch
from common import MIB, batch, block, collector, small_model, train_step, until_boundaries, until_sent
from torch import nn
from torch.utils.data import DataLoader

SCENARIOS, scenario = collector()


@scenario
def growing_inputs():
    model = small_model()
    optimizer = torch.optim.Adam(model.parameters())
    for turn in until_boundaries(8):
        inputs = torch.empty(1, 256, device="cuda").expand(64 * (turn + 1), 256)
        model(inputs).sum().backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=True)
    return {"steps": turn + 1, "peak": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.memory_reserved()}


class TakesAnything(nn.Linear):
    def forward(self, inputs, extra):
        return super().forward(inputs["rows"][0])


def _train_with(extra):
    model = TakesAnything(256, 256).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    for _ in until_boundaries(3):
        with torch.no_grad():
            model({"rows": [batch(1024)]}, None)
        for _ in range(2):
            model({"rows": [batch()]}, extra=extra).sum().backward()
        optimizer.step()


@scenario
def nested_inputs():
    _train_with((torch.empty(256), 7))
    return {}


@scenario
def unknown_inputs():
    _train_with("a text")
    return {}


@scenario
def inherited_step():
    class Clipped(torch.optim.SGD):
        def step(self):
            super().step()

    model = small_model()
    # This has PyTorch wrap the base class's step too.
    torch.optim.SGD(model.parameters(), lr=1)
    optimizer = Clipped(model.parameters(), lr=1)
    for _ in range(10):
        train_step(model, optimizer)
    return {"steps": 10}


@scenario
def two_optimizers():
    generator, critic = small_model(), small_model()
    optimizers = [torch.optim.SGD(model.parameters(), lr=1) for model in (critic, generator)]
    for turn in until_boundaries(5):  # noqa: B007
        fake = generator(batch(1024))
        for optimizer, inputs in zip(optimizers, (fake.detach(), fake)):
            critic(inputs).sum().backward()
            optimizer.step()
        del fake, inputs
    return {"steps": turn + 1}


@scenario
def accumulation():
    model = small_model()
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    for turn in until_boundaries(5):  # noqa: B007
        for _ in range(3):
            model(batch()).sum().backward()
            time.sleep(0.01)
        train_step(model, optimizer)
    return {"steps": turn + 1}


@scenario
def validation():
    model = small_model()
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    for _ in range(3):
        for _ in range(5):
            train_step(model, optimizer)
        with torch.no_grad():
            for _ in range(20):
                model(batch())
    return {"steps": 15}


@scenario
def inference():
    encoder, decoder = small_model(), small_model()
    with torch.no_grad():
        for turn in until_boundaries(5):  # noqa: B007
            decoder(encoder(batch()))
    return {"steps": turn + 1}


@scenario
def data_parallel():
    model = nn.DataParallel(small_model())
    with torch.no_grad():
        for _ in range(10):
            model(batch())
    return {"steps": 10}


@scenario
def no_modules():
    weights = torch.empty(256, 256, device="cuda", requires_grad=True)
    optimizer = torch.optim.SGD([weights], lr=1)
    for _ in range(10):
        (batch() @ weights).sum().backward()
        optimizer.step()
    return {"steps": 10}


@scenario
def idle():
    kept = block(6, "cuda:1")
    for _ in until_sent("usage", 3):
        pass
    return {"live": kept.numel()}


@scenario
def resets():
    block(300)
    try:
        block(2**20)
    except RuntimeError:
        torch.cuda.reset_accumulated_memory_stats()
    torch.cuda.reset_peak_memory_stats()
    return {"peak": 300 * MIB, "own": torch.cuda.max_memory_allocated()}


class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        time.sleep(0.03)
        return torch.zeros(256)


@scenario
def loading():
    model = small_model()
    waited_s = 0
    for workers in (0, 2):
        start_s = time.monotonic()
        for inputs in DataLoader(Slow(), num_workers=workers):
            waited_s += time.monotonic() - start_s
            model(inputs.cuda())
            time.sleep(0.03)
            start_s = time.monotonic()
        waited_s += time.monotonic() - start_s
    return {"waitedMs": waited_s * 1000}
