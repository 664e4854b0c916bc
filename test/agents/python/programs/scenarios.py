"""Runs the scenarios of the named modules at once, each in a forked child, so that PyTorch is imported only once.

Prints one JSON object: for each scenario, its PID and what it returned.
"""

import importlib
import json
import multiprocessing
import os
import sys
import traceback
from unittest.mock import patch

import torch


def run(scenario, pipe):
    try:
        facts = scenario()
    except BaseException:
        facts = {"error": traceback.format_exc()}
    pipe.send({"pid": os.getpid(), "facts": facts})


def main():
    # An optimiser imports the compiler, which takes seconds. An older one counts the cards as it loads, after
    # which a forked child could not use them.
    with patch("torch._C._cuda_getDeviceCount", return_value=2):
        torch.optim.SGD([torch.zeros(1)], lr=1)
    context = multiprocessing.get_context("fork")
    running = {}
    for argument in sys.argv[1:]:
        module, _, only = argument.partition(":")
        for name, scenario in importlib.import_module(module).SCENARIOS.items():
            if not only or name in only.split(","):
                reader, writer = context.Pipe(duplex=False)
                running[name] = (context.Process(target=run, args=(scenario, writer)), reader)
                running[name][0].start()
                writer.close()
    results = {name: reader.recv() for name, (_, reader) in running.items()}
    for name, (process, _) in running.items():
        process.join()
        results[name]["exitCode"] = process.exitcode
    print(json.dumps(results))


if __name__ == "__main__":
    main()
