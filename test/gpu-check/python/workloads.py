"""What the check asks of the card. Each workload returns the truth about itself, by its own clock and counts."""

import os
import platform
import random
import time
import traceback

import torch

from serve import request_is_waiting, serve
from training import DEVICE, Trainer, block, pool, share_of_free, too_much

now = time.perf_counter
held = []
trainer = None


def start():
    """Creates the CUDA context."""
    if not torch.cuda.is_available():
        raise RuntimeError(f"PyTorch {torch.__version__} cannot use CUDA here. Choose another with --python.")
    held.append(block(1))
    torch.cuda.synchronize()
    return {"pid": os.getpid(), "torch": str(torch.__version__), "python": platform.python_version()}


def load_model(**size):
    global trainer
    trainer = Trainer(**size)


def hold(size_bytes):
    held.append(block(size_bytes))
    torch.cuda.synchronize()


def hold_share(share):
    hold(share_of_free(share))


def release():
    held.pop()
    torch.cuda.empty_cache()


def spike(size_bytes, seconds):
    began = now()
    hold(size_bytes)
    time.sleep(seconds)
    release()
    return {"longestMs": 1000 * (now() - began)}


def train(seconds, lead_seconds=0):
    trainer.run_until(now() + lead_seconds)
    began = now()
    steps = trainer.run_until(began + seconds)
    return {"stepsPerSecond": steps / (now() - began)}


def train_until_asked():
    while not request_is_waiting():
        trainer.step()


def flicker_until_asked():
    """Uneven bursts, so that a sensor has something new to say each time that it refreshes."""
    lengths = random.Random(1)
    while not request_is_waiting():
        trainer.run_until(now() + lengths.uniform(0.02, 0.2))
        time.sleep(lengths.uniform(0.02, 0.2))


def rest():
    """Being a request, it ends a workload that runs until asked."""


def leak(seconds, bytes_per_second):
    """Keeps one block a second. A block the size of a weight leaves no splinters in the allocator's cache."""
    reserved_before = torch.cuda.memory_reserved()
    began = now()
    for second in range(1, seconds + 1):
        held.append(block(bytes_per_second))
        trainer.run_until(began + second)
    elapsed = now() - began
    return {
        "bytesPerSecond": seconds * bytes_per_second / elapsed,
        "reservedBytesPerSecond": (torch.cuda.memory_reserved() - reserved_before) / elapsed,
    }


def fill_cache(seconds):
    """Ever longer batches, then a mixture of them: the cache grows in steps, and stays."""
    sizes = [1536, 2048, 3072, 4096]
    for size in sizes:
        trainer.run_until(now() + 1, trainer.make_batch(size))
    order = random.Random(1)
    deadline = now() + seconds
    while now() < deadline:
        trainer.step(trainer.make_batch(order.choice(sizes)))
    return pool()


def starve(cycles, load_seconds, work_seconds):
    """A loader in the training process, which keeps a core busy while the card waits."""
    began = now()
    waited = 0
    for cycle in range(cycles):
        waiting_since = now()
        loaded = began + cycle * (load_seconds + work_seconds) + load_seconds
        batch = trainer.make_batch(1024, "cpu")
        while now() < loaded:
            sum(range(1000))
        waited += now() - waiting_since
        trainer.run_until(loaded + work_seconds, batch.to(DEVICE))
    elapsed = now() - began
    return {"periodMs": 1000 * elapsed / cycles, "idlePercent": 100 * waited / elapsed}


def run_out_of_memory():
    size_bytes = too_much()
    try:
        block(size_bytes)
    except RuntimeError:  # PyTorch's OutOfMemoryError is one, under whichever name.
        text = traceback.format_exc()
    else:
        text = None
        torch.cuda.empty_cache()
    return {"text": text, "requestedBytes": size_bytes, "capacityBytes": torch.cuda.mem_get_info()[1]}


if __name__ == "__main__":
    serve(
        start,
        load_model,
        hold,
        hold_share,
        release,
        spike,
        train,
        train_until_asked,
        flicker_until_asked,
        rest,
        leak,
        fill_cache,
        starve,
        run_out_of_memory,
    )
