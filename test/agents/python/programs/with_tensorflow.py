"""With no card, TensorFlow's CPU device is shown to the agent as one."""

import json
import time

import tensorflow as tf
from tensorflow.python.eager import context

time.sleep(0.3)
started = bool(context.context_safe() and context.context_safe()._initialized)
kept = tf.zeros(2**20) + 1
own = context.context()
visible, logical = own.get_visible_devices, own.list_logical_devices
own.get_visible_devices = lambda _kind: visible("CPU")
own.list_logical_devices = lambda _kind: logical("CPU")
print(json.dumps({"started": started, **tf.config.experimental.get_memory_info("CPU:0")}))
