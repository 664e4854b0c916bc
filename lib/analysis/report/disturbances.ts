import type { DeviceEvent } from '../../model/batch.js';
import { type Note, note } from '../../model/note.js';
import { MIB } from '../../model/units.js';
import * as words from '../../wording/report-notes.js';
import { LASTING_STALL_MS, STALLED_AFTER_MS } from '../series/stalls.js';
import type { CardMeter } from './card-meter.js';
import type { ProcessEntry } from './process-table.js';

/** Less than any compute context: a display server parked on the card, which disturbs nothing while idle. */
const PARKED_BYTES = 32 * MIB;
const MAX_FAULTS_PER_CARD = 8;
const STALLED = words.faultName('status', 'stalled');

/** Why a run was not clean. */
export class Disturbances {
  droppedTicks = 0;
  #gaps = 0;
  #gapMs = 0;
  #lastGapEndMs = -Infinity;
  readonly #stalledSinceMs = new Map<number | null, number>();
  readonly #faults = new Map<number | null, Set<string>>();

  addEvent({ kind, value, device, timeMs }: DeviceEvent): void {
    if (kind === 'gap') {
      this.#addGap(timeMs, Number(value) || 0);
      return;
    }
    if (kind === 'status') {
      const stalledMs = timeMs - (this.#stalledSinceMs.get(device) ?? NaN);
      this.#stalledSinceMs.delete(device);
      if (stalledMs < LASTING_STALL_MS) this.#addGap(timeMs, STALLED_AFTER_MS + stalledMs);
      else if (stalledMs >= 0) this.#addFault(device, STALLED);
      if (value === 'stalled') this.#stalledSinceMs.set(device, timeMs);
      if (value === 'stalled' || value === 'ok') return;
    }
    this.#addFault(device, words.faultName(kind, value));
  }

  /** Several cards may each report the same gap. */
  #addGap(endMs: number, lengthMs: number): void {
    const newMs = Math.min(lengthMs, endMs - this.#lastGapEndMs);
    if (newMs === lengthMs) this.#gaps++;
    this.#gapMs += newMs;
    this.#lastGapEndMs = endMs;
  }

  #addFault(device: number | null, fault: string): void {
    const faults = this.#faults.get(device) ?? new Set();
    if (faults.size < MAX_FAULTS_PER_CARD) faults.add(fault);
    this.#faults.set(device, faults);
  }

  /** `cards` are those that the job may have used, and `strangers` the processes known not to be its own. */
  notes(cards: CardMeter[], strangers: ProcessEntry[]): Note[] {
    for (const device of this.#stalledSinceMs.keys()) this.#addFault(device, STALLED);
    return [
      ...cards.flatMap(({ info }) => otherProcesses(info.index, strangers)),
      ...cards.flatMap(throttling),
      ...[...this.#faults].map(([device, faults]) => {
        return note('device-fault', words.faults(device, [...faults]), device === null ? [] : [device]);
      }),
      ...this.missingReadings(),
    ];
  }

  missingReadings(): Note[] {
    return [
      ...(this.droppedTicks > 0 ? [note('dropped-ticks', words.droppedTicks(this.droppedTicks))] : []),
      ...(this.#gaps > 0 ? [note('gap', words.gaps(this.#gaps, this.#gapMs))] : []),
    ];
  }
}

function otherProcesses(device: number, strangers: ProcessEntry[]): Note[] {
  const others = strangers.filter(
    (entry) => entry.device === device && (entry.worked || !(entry.memory.peakBytes < PARKED_BYTES)),
  );
  if (others.length === 0) return [];
  const pids = [...new Set(others.map((entry) => entry.process.pid))];
  return [note('other-process', words.shared(device, others), [device], pids)];
}

function throttling({ info, throttling: { notable, share, reasons } }: CardMeter): Note[] {
  if (!notable) return [];
  return [note('throttling', words.throttled(info.index, share, reasons), [info.index])];
}
