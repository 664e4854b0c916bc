import * as v from 'valibot';
import type { DeviceSelection } from '../live/select-cards.js';
import {
  aBoolean,
  arrayOf,
  aString,
  checkOptions,
  describedAs,
  either,
  integerBetween,
  numberBetween,
  rule,
  type Rules,
} from '../model/options.js';
import type { Monitor } from './monitor.js';

export interface OpenOptions {
  /** An NVML library to load. Default: `GPUSCOPE_NVML`, or else the driver's own. */
  library?: string;
  /** The cards to sample. Default: all. */
  devices?: DeviceSelection;
  /** Keeps a bounded history from now on, for `monitor.explainOom`. It does not keep Node alive. */
  watch?: boolean;
  /**
   * Where the driver or the addon cannot be used, gives a monitor with no cards and does not throw. Its reports carry a
   * warning with the reason, gates are undecided, and trackers still work.
   */
  optional?: boolean;
  /** How long the driver may take to start. Default 60 s. */
  timeoutMs?: number;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const OPEN_RULES: Rules<OpenOptions> = {
  library: aString,
  devices: either(
    rule("'visible'", v.literal('visible')),
    arrayOf(either(integerBetween(0), describedAs('a UUID', aString)), { nonEmpty: true }),
  ),
  watch: aBoolean,
  optional: aBoolean,
  timeoutMs: numberBetween(1, LONGEST_TIMER_MS),
};

/** Loads NVML, off the main thread, and finds the cards. Nothing is sampled until a stream, or `watch`, asks for it. */
export async function open(options: OpenOptions = {}): Promise<Monitor> {
  checkOptions('open', options, OPEN_RULES);
  // Loaded on first use, to keep `import 'gpuscope'` quick.
  return (await import('./connect.js')).openMonitor(options);
}
