"""What the check asks of the card. Each workload returns the truth about itself, by its own clock and counts."""

import os
import platform
import random
import time

import torch
from serve import request_is_waiting, serve
from training import Trainer, block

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


def hold_all_but(free_bytes):
    hold(int(torch.cuda.mem_get_info()[0] - free_bytes))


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


if __name__ == "__main__":
    serve(
        start,
        load_model,
        hold,
        hold_all_but,
        release,
        spike,
        train,
        train_until_asked,
        flicker_until_asked,
        rest,
    )
