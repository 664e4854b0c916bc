"""With no card, TensorFlow's CPU device is shown to the agent as one."""

import json
import time

import tensorflow as tf
from tensorflow.python.eager import context

time.sleep(0.3)
started = bool(context.context_safe() and context.context_safe()._initialized)
# This has the CPU's allocator keep counters, and fails once the back end has started.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
kept = tf.zeros(2**20) + 1
own = context.context()
visible, logical = own.get_visible_devices, own.list_logical_devices
own.get_visible_devices = lambda _kind: visible("CPU")
own.list_logical_devices = lambda _kind: logical("CPU")
print(json.dumps({"started": started, "current": [tf.config.experimental.get_memory_info(f"CPU:{n}") for n in (0, 1)]}))
