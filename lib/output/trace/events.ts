import type { Maybe } from '../../model/metrics.js';
import { assignRows, type Span } from '../span-rows.js';

/** An event of Chrome's trace-event format. Times are in microseconds. */
export interface TraceEvent {
  ph: 'C' | 'X' | 'I' | 'M';
  name: string;
  pid: number;
  tid: number;
  ts: number;
  dur?: number;
  /** An instant's scope: its own track. */
  s?: 't';
  args: object;
}

// The format groups tracks by process and thread, so the run and each card pose as a process. Their
// numbers lie above any that Linux gives, in case the trace is merged with the job's own.
const RUN_PID = 5_000_000;

export function pidOf(device: Maybe): number {
  return device === null ? RUN_PID : RUN_PID + 1 + device;
}

export function toMicroseconds(timeMs: number): number {
  return Math.round(timeMs * 1000);
}

export function counter(pid: number, name: string, timeMs: number, unit: string, value: number): TraceEvent {
  return { ph: 'C', name, pid, tid: pid, ts: toMicroseconds(timeMs), args: { [unit]: value } };
}

/** Something that lasts, in Unix ms. */
export interface Stretch extends Span {
  name: string;
  args: object;
}

/** Names tracks as they are first used, and places events on them. */
export class Tracks {
  readonly #emit: (event: TraceEvent) => void;
  readonly #tids = new Map<string, number>();

  constructor(emit: (event: TraceEvent) => void) {
    this.#emit = emit;
  }

  nameGroup(pid: number, name: string): void {
    const common = { ph: 'M', pid, tid: pid, ts: 0 } as const;
    this.#emit({ ...common, name: 'process_name', args: { name } });
    this.#emit({ ...common, name: 'process_sort_index', args: { sort_index: pid - RUN_PID } });
  }

  instant(pid: number, track: string, timeMs: number, name: string, args: object): void {
    const tid = this.#tidOf(pid, track);
    this.#emit({ ph: 'I', s: 't', name, pid, tid, ts: toMicroseconds(timeMs), args });
  }

  /** Spans on one track must nest, so those that cross go on tracks of their own. */
  spans(pid: number, track: string, stretches: readonly Stretch[]): void {
    const rounded = stretches.map((stretch) => ({
      ...stretch,
      start: toMicroseconds(stretch.start),
      end: toMicroseconds(Math.max(stretch.start, stretch.end)),
    }));
    for (const { row, name, start, end, args } of assignRows(rounded, { nest: true })) {
      const tid = this.#tidOf(pid, row === 0 ? track : `${track} ${row + 1}`);
      this.#emit({ ph: 'X', name, pid, tid, ts: start, dur: end - start, args });
    }
  }

  #tidOf(pid: number, name: string): number {
    const key = `${pid} ${name}`;
    let tid = this.#tids.get(key);
    if (tid === undefined) {
      tid = 2 * RUN_PID + this.#tids.size;
      this.#tids.set(key, tid);
      this.#emit({ ph: 'M', name: 'thread_name', pid, tid, ts: 0, args: { name } });
    }
    return tid;
  }
}
