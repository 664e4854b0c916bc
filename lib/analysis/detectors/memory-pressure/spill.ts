import { Means } from '../../series/mean.js';
import type { Card } from '../../state/card.js';

/** A card whose kernels wait on the PCIe bus reads as fully busy, while its own memory and its cores do next to nothing. */
const BUSY_PERCENT = 90;
const IDLE_BUS_PERCENT = 10;
const LOW_POWER_SHARE = 0.5;

/** Windows, with WSL, moves what does not fit into system memory. Its driver gives no process's memory. */
function isOnWindows({ holders }: Card): boolean {
  return holders.some(({ process, bytes }) => Number.isNaN(bytes) || /\.exe$/i.test(process?.name ?? ''));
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
    this.shown = known && !works && (isOnWindows(card) || card.processes === null);
    this.#busyMs = 0;
    this.fade(0);
  }
}
