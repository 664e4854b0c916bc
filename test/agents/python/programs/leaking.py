"""Jobs that leak. Each marks its line with its own name."""

import collections
import contextlib
import functools
import gc
import weakref

import torch
from common import MIB, Inbox, batch, block, collector, small_model, train_step, until, until_listed, until_sent
from torch import nn

SCENARIOS, scenario = collector()
FEATURES = {}


def training(turns):
    model = small_model()
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    for turn in turns:
        train_step(model, optimizer)
        yield turn


@scenario
def in_module_dict():
    for turn in training(until_listed()):
        FEATURES[f"secret-{turn}"] = block()[8:]  # in_module_dict


@scenario
def in_slots():
    class Meter:
        __slots__ = ("outputs",)

    meter = Meter()
    meter.outputs = collections.deque()
    for _ in training(until_listed()):
        meter.outputs.append({"logits": block(0.25)})  # in_slots


@scenario
def in_hook():
    def make_hook():
        seen = []

        def save(_module, _inputs, _output):
            seen.append(block())  # in_hook

        return save

    model = small_model()
    model[1].register_forward_hook(make_hook())
    for _ in until_listed():
        model(batch())


@scenario
def in_submodule():
    class Remembers(nn.Module):
        def __init__(self):
            super().__init__()
            self.memory = block()

        def forward(self, inputs):
            self.memory = torch.cat([self.memory, block()])  # in_submodule
            return inputs

    model = nn.Sequential(small_model(), Remembers())
    for _ in until_listed():
        model(batch())


@scenario
def in_cached_function():
    @functools.lru_cache(maxsize=None)  # noqa: UP033
    def mask(_length):
        return block()  # in_cached_function

    for turn in training(until_listed()):
        mask(turn)


@scenario
def in_graph():
    model = small_model()
    total = 0
    for _ in until_listed():
        total = total + model(batch(1024)).sum()  # in_graph


@scenario
def in_gradients():
    model = nn.Linear(512, 512).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    gradients = []
    for _ in until_listed():
        model(torch.empty(4, 512, device="cuda")).sum().backward()
        optimizer.step()
        gradients.append(model.weight.grad)
        optimizer.zero_grad(set_to_none=True)


@scenario
def with_no_steps():
    kept = []
    for _ in until_listed():
        kept.append(block())  # with_no_steps


@scenario
def loads_and_then_trains():
    """The timer's thread turns stacks on, and the job's turns them off."""
    kept = [block() for _ in until_listed(1)]
    is_on = getattr(torch._C, "_cuda_isHistoryEnabled", bool)
    # A step that comes while the timer is still listing is not read.
    for step, _ in enumerate(training(range(100))):
        if step >= 3 and not is_on():
            break
    return {"on": is_on(), "kept": len(kept)}


@scenario
def among_hostile_objects():
    touched = []

    def trap(*_):
        touched.append(True)
        raise SystemExit(9)

    traps = dict.fromkeys(("__getattribute__", "__getattr__", "__repr__", "__str__", "__eq__", "__hash__"), trap)
    traps.update(dict.fromkeys(("__iter__", "__len__", "__bool__", "__getitem__", "__reversed__", "values"), trap))
    properties = dict.fromkeys(("__dict__", "__class__", "grad_fn", "is_cuda"), property(trap))
    meta = type("Meta", (type,), {name: traps[name] for name in ("__getattribute__", "__eq__", "__hash__", "__repr__")})
    others = [meta("Hostile", (base,), {**traps, **properties})() for base in (object, list, dict, tuple, Exception)]
    watched = type("Watched", (torch.Tensor,), {"__torch_function__": classmethod(trap), "data_ptr": trap})
    kept = meta("Kept", (list,), traps)()
    for _ in training(until_listed()):
        list.append(kept, torch.Tensor._make_subclass(watched, block()))  # among_hostile_objects
    return {"touched": len(touched), "others": len(others)}


@scenario
def grows_on():
    class Meter:
        pass

    meter = Meter()
    meter.outputs = []
    for _ in training(until_listed()):
        meter.outputs.append(block())
    meter.outputs += [block(0.01) for _ in range(500)]
    length, newest = len(meter.outputs), weakref.ref(meter.outputs[-1])
    for _ in training(until_sent("usage", 1, lambda usage: f" {length} " in "".join(usage.get("holders", ())))):
        pass
    gc.disable()
    del meter
    return {"length": length, "freed": newest() is None}


@scenario
def holds_nothing():
    gc.disable()
    model = small_model()
    kept = []
    survivors = 0
    for _ in until_listed():
        kept.append(block())  # holds_nothing
        passing = block(2)
        model(batch())
        reference = weakref.ref(passing)
        del passing
        survivors += reference() is not None
    references = [weakref.ref(value) for value in (model, kept[0], kept[-1])]
    del model, kept
    return {"survivors": survivors + sum(reference() is not None for reference in references), "gc": gc.isenabled()}


@scenario
def fills_the_card():
    # As a share of 80 GiB, this is 32 steps' worth.
    torch.cuda.set_per_process_memory_fraction(0.8, 1)
    model = small_model()
    kept = []
    with contextlib.suppress(RuntimeError):
        for _ in until(lambda: False):
            model(batch())
            kept.append(block(2048, "cuda:1"))  # fills_the_card


@scenario
def stops_growing():
    kept = []
    inbox = Inbox()
    for _ in training(until(lambda: inbox.of("sites") and not torch._C._cuda_isHistoryEnabled())):
        if not inbox.of("sites"):
            kept.append(block())
    return {"lists": len(inbox.of("sites"))}


@scenario
def as_before_2_1():
    del torch._C._cuda_record_memory_history
    return len([block() for _ in training(until_sent("agent", 1, lambda status: "problem" in status))])


@scenario
def own_history():
    torch.cuda.init()
    torch.cuda.memory._record_memory_history("all", stacks="python")
    kept = [block(1.5) for _ in training(until_sent("agent", 1, lambda status: "problem" in status))]
    events = torch.cuda.memory._snapshot()["device_traces"][0]
    return {"kept": len(kept), "recorded": sum(e["action"] == "alloc" and e["size"] == 1.5 * MIB for e in events)}


@scenario
def own_history_later():
    kept = [block() for _ in training(until_listed(1))]
    torch.cuda.memory._record_memory_history("all", stacks="python")
    # For longer than our window lasts.
    kept = [block(1.5) for _ in training(until_sent("usage", 45))]
    events = torch.cuda.memory._snapshot()["device_traces"][0]
    return {"kept": len(kept), "recorded": sum(e["action"] == "alloc" and e["size"] == 1.5 * MIB for e in events)}
