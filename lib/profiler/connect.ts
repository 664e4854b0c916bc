import { Connection } from '../live/connection.js';
import type { CudaEnvironment } from '../live/cuda-order.js';
import { GpuscopeError, messageOf } from '../model/errors.js';
import { NOT_MEASURED, note } from '../model/note.js';
import { Monitor } from './monitor.js';
import type { OpenOptions } from './open.js';
import { Watch } from './watch.js';

const DEFAULT_TIMEOUT_MS = 60_000;

/** Connects to the driver, for code that needs no `Monitor` around it. `environment` decides what CUDA sees. */
export function connect(
  options: OpenOptions,
  environment: CudaEnvironment = process.env,
): Promise<Connection> {
  const { library = process.env.GPUSCOPE_NVML ?? '', devices, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  return Connection.open(library, devices, timeoutMs, environment);
}

/** `connect`, but with no usable driver it gives a connection with no cards. */
export function connectIfAble(options: OpenOptions, environment?: CudaEnvironment): Promise<Connection> {
  return connect(options, environment).catch((error: unknown) => {
    if (error instanceof GpuscopeError && error.code === 'BAD_OPTION') throw error;
    return Connection.withoutDriver(note(NOT_MEASURED, `No card is measured. ${messageOf(error)}`));
  });
}

/** `open`, with options that have been checked. */
export async function openMonitor(options: OpenOptions): Promise<Monitor> {
  const connection = await (options.optional ? connectIfAble(options) : connect(options));
  const watch = options.watch ? new Watch(connection) : undefined;
  await watch?.started();
  return new Monitor(connection, watch);
}
