import { GpuscopeError, messageOf } from '../model/errors.js';
import { Encoder } from './encoder.js';

// In the order of native/simulator/control.cpp.
const COMMANDS = [
  'start',
  'elapsedMs',
  'publish',
  'area',
  'allocate',
  'memory',
  'faultHits',
  'clearFaultHits',
  'callCounts',
  'activity',
  'resetActivity',
  'cardOfOrdinal',
] as const;

type Command = (typeof COMMANDS)[number];
type Run = (command: ArrayBuffer) => ArrayBuffer;

/** In place of a card's index: any card, or none. */
export const NO_CARD = 64;

/** Commands to a copy of the simulator, which Node loads like an addon. */
export class SimulatorClient {
  readonly #run: Run;

  constructor(library: string) {
    const module: { exports: { run?: Run } } = { exports: {} };
    try {
      process.dlopen(module, library);
      if (!module.exports.run) throw new Error('it has no controls');
    } catch (error) {
      throw new GpuscopeError(
        'NO_ADDON',
        `Cannot load ${library} as the simulator: ${messageOf(error)}. If its folder forbids running ` +
          'programs (noexec), point TMPDIR at one that allows it.',
        { cause: error },
      );
    }
    this.#run = module.exports.run;
  }

  ask(command: Command, ...values: number[]): Float64Array {
    return this.askWith(command, (out) => out.put(...values));
  }

  askNumber(command: Command, ...values: number[]): number {
    return this.ask(command, ...values)[0] ?? NaN;
  }

  askWith(command: Command, encode: (out: Encoder) => unknown): Float64Array {
    const out = new Encoder().put(COMMANDS.indexOf(command));
    encode(out);
    return new Float64Array(this.#run(out.finish().buffer));
  }
}
