import { MIB } from '../../../model/units.js';
import { Means } from '../../series/mean.js';
import type { Card } from '../../state/card.js';

/** A card whose kernels wait on the PCIe bus reads as fully busy, while its own memory and its cores do next to nothing. */
const BUSY_PERCENT = 90;
const IDLE_BUS_PERCENT = 10;
const LOW_POWER_SHARE = 0.5;

/** Windows, with WSL, moves what does not fit into system memory. Its driver gives no process's memory, though its counters may. */
function isOnWindows({ holders }: Card): boolean {
  return holders.some(
    ({ process, bytes }) =>
      Number.isNaN(bytes) || (process?.spilledBytes ?? NaN) >= 0 || /\.exe$/i.test(process?.name ?? ''),
  );
}

/** A context keeps some tens of MiB in system memory, even with room to spare. */
export const LEAST_SPILL_BYTES = 256 * MIB;

/** What Windows' counters say that a card's programs have in system memory, pinned buffers included; 0 without them. */
export function countedSpillBytes({ holders }: Card): number {
  let bytes = 0;
  for (const { desktop, process } of holders) if (!desktop) bytes += process?.spilledBytes || 0;
  return bytes;
}

/** What a full card does while it is fully busy. */
export class SpillSigns extends Means {
  readonly #busPercent = this.mean();
  readonly #powerShare = this.mean();
  #busyMs = 0;

  /** Whether the latest stretch of work showed a spill, and whether it may have hidden one. */
  shown = false;
  unmeasured = false;

  add(card: Card, spanMs: number, leastMs: number): void {
    if (!(card.busyPercent >= BUSY_PERCENT)) return;
    this.#busPercent.add(card.memoryBusyPercent.mean, spanMs);
    this.#powerShare.add(card.powerWatts.mean / card.powerLimitWatts.last, spanMs);
    this.#busyMs += spanMs;
    if (this.#busyMs < leastMs) return;
    const known = this.#busPercent.weight + this.#powerShare.weight > 0;
    const works = this.#busPercent.value >= IDLE_BUS_PERCENT || this.#powerShare.value >= LOW_POWER_SHARE;
    this.unmeasured = !known && isOnWindows(card);
    // A log with no list may be from any system, so there it takes both signs.
    const both = this.#busPercent.weight > 0 && this.#powerShare.weight > 0;
    this.shown = !works && (isOnWindows(card) ? known : both && card.processes === null);
    this.#busyMs = 0;
    this.fade(0);
  }
}
