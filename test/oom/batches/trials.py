"""Finds each kind of job's largest batch, then runs it at other sizes. Each run is a forked child, to import once."""

import json
import multiprocessing
import os
import sys

import batch_jobs
import torch
import torch._dynamo  # Every optimiser imports it.

# Beside a small batch, which runs, these multiples of the largest are tried, which do not.
SMALL_BATCH = 6
TOO_LARGE = (1.3, 2.2)


def in_child(kind, size, pipe):
    error = None
    try:
        batch_jobs.run(kind, size)
    except torch.OutOfMemoryError as failure:
        error = str(failure)
    pipe.send({"pid": os.getpid(), "size": size, "error": error})


def trial(kind, size):
    reader, writer = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=in_child, args=(kind, size, writer))
    child.start()
    writer.close()
    result = reader.recv()
    child.join()
    return result


def largest(kind):
    low, high = 0, 64
    while not trial(kind, high)["error"]:
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if trial(kind, middle)["error"] else (middle, high)
    return low


for kind in sys.argv[1:]:
    most = largest(kind)
    sizes = [SMALL_BATCH, *(round(multiple * most) for multiple in TOO_LARGE)]
    print(json.dumps({"kind": kind, "largest": most, "trials": [trial(kind, size) for size in sizes]}), flush=True)
