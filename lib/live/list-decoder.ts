import type { ProcessSample } from '../model/device.js';
import { toMaybe } from '../model/metrics.js';
import type { RawDelivery, RawIdentity } from './addon-types.js';
import type { PidSpace } from './pid-space.js';
import { readableText } from './readable-text.js';
import { SUCCESS } from './reasons.js';

export interface DecodedList {
  timeMs: number;
  readMs: number;
  device: number;
  code: number;
  list: ProcessSample[] | null;
  /** NaN when unknown. */
  unlistedBytes: number;
}

/** Told of each listed process that is really the local process of that PID. */
export type ProcessObserver = (identity: RawIdentity) => void;

const HEADER_LENGTH = 6;
const ENTRY_LENGTH = 6;

/** Decodes one connection's process lists, remembering the identities that the addon sends only once. */
export class ListDecoder {
  readonly #pidSpace: PidSpace;
  readonly #identities = new Map<number, { raw: RawIdentity; name: string | null }>();

  constructor(pidSpace: PidSpace) {
    this.#pidSpace = pidSpace;
  }

  decode({ lists, identities, forgetIdentities }: RawDelivery, observe?: ProcessObserver): DecodedList[] {
    if (forgetIdentities) this.#identities.clear();
    for (const raw of identities ?? []) {
      this.#identities.set(raw.id, { raw, name: readableText(raw.name) });
      this.#pidSpace.observe(raw);
    }
    const decoded: DecodedList[] = [];
    for (let at = 0; lists && at < lists.length;) {
      const code = lists[at + 3] ?? NaN;
      const end = at + HEADER_LENGTH + ENTRY_LENGTH * (lists[at + 4] ?? 0);
      decoded.push({
        timeMs: lists[at] ?? NaN,
        readMs: lists[at + 1] ?? NaN,
        device: lists[at + 2] ?? NaN,
        code,
        list: code === SUCCESS ? this.#samples(lists, at + HEADER_LENGTH, end, observe) : null,
        unlistedBytes: lists[at + 5] ?? NaN,
      });
      at = end;
    }
    return decoded;
  }

  #samples(numbers: Float64Array, start: number, end: number, observe?: ProcessObserver): ProcessSample[] {
    const { zeroMeansUnknown, samplesMatchLists } = this.#pidSpace;
    const samples: ProcessSample[] = [];
    for (let at = start; at < end; at += ENTRY_LENGTH) {
      const identity = this.#identities.get(numbers[at] ?? NaN);
      if (!identity) throw new Error('gpuscope: the addon listed a process whose identity it had not sent.');
      const trusted = this.#pidSpace.trusts(identity.raw);
      if (trusted) observe?.(identity.raw);
      const memoryBytes = toMaybe(numbers[at + 2]);
      const sample: ProcessSample = {
        pid: identity.raw.pid,
        name: trusted ? identity.name : null,
        parentPid: trusted ? toMaybe(numbers[at + 1]) : null,
        startMs: trusted ? identity.raw.startMs : null,
        memoryBytes: memoryBytes === 0 && zeroMeansUnknown ? null : memoryBytes,
        utilizationPercent: samplesMatchLists ? toMaybe(numbers[at + 3]) : null,
        cpuPercent: trusted ? toMaybe(numbers[at + 4]) : null,
      };
      const spilledBytes = numbers[at + 5] ?? NaN;
      if (spilledBytes >= 0) sample.spilledBytes = spilledBytes;
      samples.push(sample);
    }
    return samples;
  }
}
