"""JAX's CPU back end keeps no counters, so its real device is then shown to the agent as a card that does."""

import json
import time
from types import SimpleNamespace

import jax
from jax._src import xla_bridge

time.sleep(0.3)
started = xla_bridge.backends_are_initialized()
(cpu,) = xla_bridge.backends()["cpu"].local_devices()
stats = {"bytes_in_use": 5, "peak_bytes_in_use": 6, "pool_bytes": 8, "peak_pool_bytes": 9, "bytes_reserved": 0}
card = SimpleNamespace(local_hardware_id=cpu.local_hardware_id, memory_stats=lambda: cpu.memory_stats() or stats)
print(json.dumps({"started": started, "sum": int(jax.numpy.arange(4).sum())}))
xla_bridge._backends["cuda"] = SimpleNamespace(local_devices=lambda: [card])
