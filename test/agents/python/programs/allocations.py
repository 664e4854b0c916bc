"""Jobs to run with stacks from the start."""

import contextlib

from common import block, collector

SCENARIOS, scenario = collector()
KEPT = []


@scenario
def peaks_between_readings():
    KEPT.append(block(20))  # weights
    activations = [block(100) for _ in range(3)]  # activations
    del activations
    with contextlib.suppress(RuntimeError):
        inputs = block(40)  # inputs
        block(2**20)
    del inputs
