import type { DeviceEvent } from '../../model/batch.js';
import { clockReasonNames } from '../../model/metrics.js';
import { note, type Note } from '../../model/note.js';
import { formatBytes, formatDuration, MIB } from '../../model/units.js';
import type { CardMeter } from './card-meter.js';
import type { ProcessEntry } from './process-table.js';

/** Less than any compute context: a display server parked on the card, which disturbs nothing while idle. */
const PARKED_BYTES = 32 * MIB;
const NAMED_PROCESSES = 3;
const MAX_FAULTS_PER_CARD = 8;

/** Why a run was not clean. */
export class Disturbances {
  droppedTicks = 0;
  #gaps = 0;
  #gapMs = 0;
  #lastGapEndMs = NaN;
  readonly #faults = new Map<number | null, Set<string>>();

  addEvent({ kind, value, device, timeMs }: DeviceEvent): void {
    if (kind === 'gap') {
      // Several cards may each report the same gap.
      if (timeMs === this.#lastGapEndMs) return;
      this.#lastGapEndMs = timeMs;
      this.#gaps++;
      this.#gapMs += Number(value) || 0;
    } else if (kind !== 'status' || value !== 'ok') {
      const faults = this.#faults.get(device) ?? new Set();
      const fault = { status: `status ${value}`, xid: `Xid ${value}`, ecc: 'uncorrected ECC errors' }[kind];
      if (faults.size < MAX_FAULTS_PER_CARD) faults.add(fault);
      this.#faults.set(device, faults);
    }
  }

  /** `cards` are those that the job may have used, and `strangers` the processes known not to be its own. */
  notes(cards: CardMeter[], strangers: ProcessEntry[]): Note[] {
    return [
      ...cards.flatMap(({ info }) => otherProcesses(info.index, strangers)),
      ...cards.flatMap(throttling),
      ...[...this.#faults].map(([device, faults]) => {
        const card = device === null ? 'Every card' : `GPU ${device}`;
        const message = `${card} had a fault: ${[...faults].join(', ')}.`;
        return note('device-fault', message, device === null ? [] : [device]);
      }),
      ...this.missingReadings(),
    ];
  }

  missingReadings(): Note[] {
    const dropped = `Ticks lost to a full buffer: ${this.droppedTicks}. Sample less often, or read the stream sooner.`;
    const gaps = `Nothing was read for ${formatDuration(this.#gapMs)}, in ${this.#gaps === 1 ? 'one gap' : `${this.#gaps} gaps`}. Means and integrated energy leave that time out.`;
    return [
      ...(this.droppedTicks > 0 ? [note('dropped-ticks', dropped)] : []),
      ...(this.#gaps > 0 ? [note('gap', gaps)] : []),
    ];
  }
}

function otherProcesses(device: number, strangers: ProcessEntry[]): Note[] {
  const others = strangers.filter(
    (entry) => entry.device === device && (entry.worked || !(entry.memory.peakBytes < PARKED_BYTES)),
  );
  if (others.length === 0) return [];
  const named = others.slice(0, NAMED_PROCESSES).map(({ process: { pid, name }, memory: { peakBytes } }) => {
    const size = Number.isNaN(peakBytes) ? '' : ` with up to ${formatBytes(peakBytes)}`;
    return `PID ${pid}${name === null ? '' : ` (${name})`}${size}`;
  });
  const more = others.length > named.length ? ` and ${others.length - named.length} more` : '';
  const pids = [...new Set(others.map((entry) => entry.process.pid))];
  return [note('other-process', `GPU ${device} was shared with ${named.join(', ')}${more}.`, [device], pids)];
}

function throttling({ info, throttling: { notable, share, reasons } }: CardMeter): Note[] {
  if (!notable) return [];
  const message = `GPU ${info.index} was throttled in ${Math.ceil(share * 100)}% of its readings (${clockReasonNames(reasons).join(', ')}).`;
  return [note('throttling', message, [info.index])];
}
