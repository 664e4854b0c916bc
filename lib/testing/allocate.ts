import { GpuscopeError } from '../model/errors.js';
import { checkOptions, checkValue, integerBetween, type Rules } from '../model/options.js';
import { formatBytes } from '../model/units.js';
import { SimulatorClient, NO_CARD } from './simulator-client.js';
import type { Allocation } from './controls.js';

/** Options of `allocate`. */
export interface AllocateOptions {
  /** The card's number as CUDA counts, so among those in `CUDA_VISIBLE_DEVICES` if that is set. Default 0. */
  device?: number;
}

const RULES: Rules<AllocateOptions> = { device: integerBetween(0, NO_CARD - 1) };
const NVML_SUCCESS = 0;
const NVML_INVALID_ARGUMENT = 2;
const NVML_DRIVER_NOT_LOADED = 9;
const NVML_OUT_OF_MEMORY = 20;

const clients = new Map<string, SimulatorClient>();

function refusal(
  client: SimulatorClient,
  device: number,
  ordinal: number,
  bytes: number,
  result: number,
): GpuscopeError {
  switch (result) {
    case NVML_OUT_OF_MEMORY: {
      const [totalBytes = NaN, freeBytes = NaN] = client.ask('memory', device);
      // In the form that frameworks use, so that a pipeline's handling of the real error can be tested.
      return new GpuscopeError(
        'TOO_LARGE',
        `CUDA out of memory. Tried to allocate ${formatBytes(bytes)}. GPU ${ordinal} has a total capacity of ` +
          `${formatBytes(totalBytes)} of which ${formatBytes(freeBytes)} is free. (The card is simulated.)`,
      );
    }
    case NVML_INVALID_ARGUMENT:
      return new GpuscopeError(
        'BAD_OPTION',
        `The simulated machine has no card ${ordinal}, or CUDA_VISIBLE_DEVICES hides it.`,
      );
    case NVML_DRIVER_NOT_LOADED:
      return new GpuscopeError('CLOSED', 'The simulated machine is closed. Allocate while it is open.');
    default:
      return new GpuscopeError(
        'DRIVER_ERROR',
        "Cannot lock a file in the simulator's folder. Try another TMPDIR.",
      );
  }
}

export function allocateThrough(
  client: SimulatorClient,
  device: number,
  bytes: number,
  ordinal = device,
): Allocation {
  checkValue('The bytes to allocate', bytes, integerBetween(0, Number.MAX_SAFE_INTEGER));
  const [result = NVML_DRIVER_NOT_LOADED] = client.ask('allocate', device, bytes);
  if (result !== NVML_SUCCESS) throw refusal(client, device, ordinal, bytes, result);
  let held = true;
  return {
    bytes,
    free() {
      if (held) client.ask('allocate', device, -bytes);
      held = false;
    },
  };
}

/**
 * Takes memory for this process on the simulated machine that `GPUSCOPE_NVML` names: for a child that was given
 * a machine's `env`. Throws `TOO_LARGE`, worded as an out-of-memory error, when the card has no room.
 */
export function allocate(bytes: number, options: AllocateOptions = {}): Allocation {
  checkOptions('allocate', options, RULES);
  const library = process.env.GPUSCOPE_NVML;
  if (!library) {
    throw new GpuscopeError(
      'NO_DRIVER',
      "allocate needs a simulated machine, and GPUSCOPE_NVML is not set. Start this process with a machine's env.",
    );
  }
  const client = clients.get(library) ?? new SimulatorClient(library);
  clients.set(library, client);
  const { device: ordinal = 0 } = options;
  const [device = NO_CARD] = client.ask('cardOfOrdinal', ordinal);
  return allocateThrough(client, device, bytes, ordinal);
}
