"""A whole job for `gpuscope run` to wrap: `job.py SECONDS`."""

import json
import os
import sys
import time

from training import Trainer, pool


def mark(**event):
    with open(os.environ["GPUSCOPE_EVENTS"], "a") as events:
        events.write(json.dumps({**event, "timeMs": 1000 * time.time(), "pid": os.getpid()}) + "\n")


def tell(**truth):
    print(json.dumps({"pid": os.getpid(), **truth}), flush=True)


def train(seconds):
    mark(phase="load")
    trainer = Trainer()
    mark(phase="train")
    for step in range(1, 4 * seconds + 1):
        trainer.run_until(time.perf_counter() + 0.25)
        mark(step=step)
        mark(counter="liveBytes", value=pool()["allocatedBytes"])
    mark(phase="exit")
    tell(**pool())


if __name__ == "__main__":
    train(int(sys.argv[1]))
