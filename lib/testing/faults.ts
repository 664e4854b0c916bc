import { GpuscopeError } from '../model/errors.js';
import { NO_CARD } from './simulator-client.js';
import { functionsOf, NVML_FUNCTIONS } from './calls.js';
import type { InjectedFault } from './controls.js';
import type { Encoder } from './encoder.js';
import type { Publisher } from './publisher.js';
import type { ChaosFault, FailFault, Fault, NvmlError } from './scenario.js';

export const NVML_ERRORS: Record<NvmlError, number> = {
  uninitialized: 1,
  'invalid-argument': 2,
  'not-supported': 3,
  'no-permission': 4,
  'not-found': 6,
  'insufficient-size': 7,
  'driver-not-loaded': 9,
  timeout: 10,
  'gpu-lost': 15,
  'reset-required': 16,
  'blocked-by-os': 17,
  'version-mismatch': 18,
  'wrong-struct-version': 25,
  deprecated: 26,
  unknown: 999,
};

// In the order of Effect in native/simulator/world.h.
const EFFECTS: Fault['effect'][] = ['fail', 'hang', 'delay', 'grow-list', 'nonsense', 'chaos'];
const HIT_COUNTERS = 1024;
const FIRST_STATE_FAULT_ID = 2 ** 31;

interface ActiveFault {
  fault: Fault;
  id: number;
  counter: number;
  sinceMs: number;
}

function encodeEntry(out: Encoder, { fault, id, counter, sinceMs }: ActiveFault): void {
  const { startMs = 0, endMs = Infinity, times = Infinity, device = NO_CARD } = fault;
  out.put(id, counter, EFFECTS.indexOf(fault.effect), device);
  out.list(functionsOf(fault.calls), (name) => out.put(NVML_FUNCTIONS.indexOf(name)));
  out.put(sinceMs + startMs, sinceMs + endMs, times);

  const error = (fault.effect === 'fail' ? fault.error : undefined) ?? 'unknown';
  const chaos: Partial<ChaosFault> = fault.effect === 'chaos' ? fault : {};
  const { seed = 0, stallMs = 20, failPercent = 1, stallPercent = 1, nonsensePercent = 1 } = chaos;
  out.put(
    typeof error === 'number' ? error : NVML_ERRORS[error],
    fault.effect === 'hang' && fault.blocksDriver === true,
    fault.effect === 'delay' ? fault.delayMs : stallMs,
    seed,
    failPercent / 100,
    stallPercent / 100,
    nonsensePercent / 100,
  );
}

/** The faults that have been injected into a machine. */
export class FaultList {
  readonly #publisher: Publisher;
  // Counter 0 is for state faults, whose hits nobody reads.
  readonly #freeCounters = Array.from({ length: HIT_COUNTERS - 1 }, (_, index) => index + 1);
  readonly #entries = new Set<ActiveFault>();
  #lastId = 0;

  constructor(publisher: Publisher) {
    this.#publisher = publisher;
  }

  inject(fault: Fault): InjectedFault {
    const publisher = this.#publisher;
    const entry = publisher.change((sinceMs) => {
      const counter = this.#freeCounters.shift();
      if (counter === undefined) {
        throw new GpuscopeError('TOO_LARGE', `A machine holds ${HIT_COUNTERS - 1} faults. Clear some first.`);
      }
      publisher.client.ask('clearFaultHits', counter);
      const added = { fault: structuredClone(fault), id: ++this.#lastId, counter, sinceMs };
      this.#entries.add(added);
      return added;
    });
    let finalHits: number | undefined;
    const hits = () => finalHits ?? publisher.client.askNumber('faultHits', entry.counter);
    return {
      get hits() {
        return hits();
      },
      clear: () => {
        if (publisher.closed || !this.#entries.has(entry)) return;
        publisher.change(() => this.#entries.delete(entry));
        finalHits = hits();
        this.#freeCounters.push(entry.counter);
      },
    };
  }

  /** `stateFaults` follow from the state of the driver and cards. Injected faults take precedence. */
  encode(out: Encoder, stateFaults: readonly FailFault[]): void {
    const entries = stateFaults.map((fault, index) => ({
      fault,
      id: FIRST_STATE_FAULT_ID + index,
      counter: 0,
      sinceMs: 0,
    }));
    out.list([...this.#entries, ...entries], (entry) => encodeEntry(out, entry));
  }
}
