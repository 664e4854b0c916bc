"""Jobs that return what they can see of their own process, which an agent must not change."""

import cProfile
import multiprocessing
import signal
import sys
import threading
import time
import traceback
import warnings

import torch
from common import batch, block, collector, small_model, train_step
from torch import nn

SCENARIOS, scenario = collector()


def leak_for_a_while():
    model = small_model()
    kept = []
    for _ in range(30):
        model(batch())
        kept.append(block())
        time.sleep(0.01)


@scenario
def surroundings():
    before = set(sys.modules)
    started = torch.cuda.is_initialized()
    leak_for_a_while()
    return {
        "started": started,
        "contexts": [torch._C._cuda_hasPrimaryContext(index) for index in (0, 1)],
        "imported": sorted(name for name in set(sys.modules) - before if name.startswith("torch")),
        "threads": threading.active_count(),
        "loader": type(torch.__loader__).__name__,
        "tracers": [sys.gettrace(), sys.getprofile()],
    }


@scenario
def failure():
    try:
        small_model()(torch.empty(3, 5, device="cuda"))
    except RuntimeError:
        return traceback.format_exc()


@scenario
def compiled():
    graphs = []

    def backend(graph, _inputs):
        graphs.append(len(graph.graph.nodes))
        return graph.forward

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = small_model()
        optimizer = torch.optim.SGD(model.parameters(), lr=1)
        compiled_model = torch.compile(model, backend=backend)
        compiled_step = torch.compile(train_step, backend=backend)
        for _ in range(5):
            train_step(compiled_model, optimizer)
        for _ in range(5):
            compiled_step(model, optimizer)
    counters = torch._dynamo.utils.counters
    return {"graphs": graphs, "warnings": [str(w.message) for w in caught], "breaks": len(counters["graph_break"])}


class AsksForTracing(nn.Module):
    def forward(self, inputs):
        return inputs + 1 if torch._C._get_tracing_state() else inputs + 2


@scenario
def scripted():
    block()
    module, inputs = AsksForTracing(), torch.zeros(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        versions = (module, torch.jit.script(module), torch.jit.trace(module, inputs, check_trace=False))
    return [version(inputs).item() for version in versions]


@scenario
def profiled():
    with torch.autograd.profiler.profile() as profile, cProfile.Profile() as python_profile:
        leak_for_a_while()
    calls = [entry.callcount for entry in python_profile.getstats() if entry.code is block.__code__]
    return {"operations": {event.key: event.count for event in profile.key_averages()}, "calls": calls}


@scenario
def interrupted():
    """A handler's exception is raised wherever the thread is, which may be inside the agent."""

    def time_out(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, time_out)
    model, inputs = nn.Identity(), batch()
    caught = 0
    for _ in range(200):
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.001)
            for _ in range(200_000):
                model(inputs)
        except TimeoutError:
            caught += 1
    return caught


def in_child():
    block(14)
    sys.exit(7)


@scenario
def spawned():
    block()
    child = multiprocessing.get_context("spawn").Process(target=in_child)
    child.start()
    child.join()
    return child.exitcode
