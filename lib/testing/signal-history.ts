import type { SimulatorClient } from './simulator-client.js';
import type { Encoder } from './encoder.js';
import type { Signal } from './signal.js';
import { encodeSegment, segmentOf, type Segment } from './waves.js';

/** A quantity's current signal, and the earlier ones that sensors still average over. Native code's `Timeline`. */
export class SignalHistory {
  readonly #client: SimulatorClient;
  readonly #lookBackMs: number;
  #segments: Segment[];
  #areaBefore = 0;

  constructor(client: SimulatorClient, signal: Signal, sinceMs: number, lookBackMs = 0) {
    this.#client = client;
    this.#lookBackMs = lookBackMs;
    this.#segments = [segmentOf(signal, sinceMs)];
  }

  set(signal: Signal | undefined, nowMs: number): void {
    if (signal === undefined) return;
    const sinceMs = Math.max(nowMs, this.#segments.at(-1)?.sinceMs ?? 0);
    this.#segments.push(segmentOf(signal, sinceMs));

    const oldestNeeded = this.#segments.findLast((segment) => segment.sinceMs <= sinceMs - this.#lookBackMs);
    if (!oldestNeeded || oldestNeeded === this.#segments[0]) return;
    const [area = 0] = this.#client.askWith('area', (out) => this.encode(out).put(oldestNeeded.sinceMs));
    this.#areaBefore = area;
    this.#segments = this.#segments.slice(this.#segments.indexOf(oldestNeeded));
  }

  encode(out: Encoder): Encoder {
    return out.list(this.#segments, (segment) => encodeSegment(out, segment)).put(this.#areaBefore);
  }
}
