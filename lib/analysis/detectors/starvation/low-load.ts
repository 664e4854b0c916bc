import { Mean } from '../../series/mean.js';
import type { CardLoad } from '../../state/card-load.js';
import type { Thresholds } from '../thresholds.js';
import { LoadTotals } from './load-totals.js';
import { isLoading } from './stall-finder.js';

/** Fewer windows than this could all be low by chance, at any sampling interval. */
const LEAST_WINDOWS = 4;

/** An unbroken stretch of low utilisation with steady memory, judged window by window. */
export class LowLoad {
  sinceMs = NaN;
  /** The card's totals at that time, and as the latest window began. */
  readonly before = new LoadTotals();
  readonly #beforeWindow = new LoadTotals();
  readonly utilization = new Mean();
  readonly cpu = new Mean();
  /** The mean utilisation of the latest window, low or not. */
  latestPercent = NaN;
  readonly #thresholds: Thresholds;
  readonly #windowUtilization = new Mean();
  readonly #windowCpu = new Mean();
  #readings = 0;
  #windows = 0;
  #windowsWithWork = 0;
  #cpuWasBusy = false;
  #highestBytes = NaN;
  #highestBytesBefore = NaN;

  constructor(thresholds: Thresholds) {
    this.#thresholds = thresholds;
  }

  /** Whether it has lasted long enough to be judged. */
  get lasting(): boolean {
    return this.#windows >= LEAST_WINDOWS && this.utilization.weight >= this.#thresholds.hostBoundMs;
  }

  get meanWindowMs(): number {
    return this.utilization.weight / this.#windows;
  }

  /** Whether the card keeps getting a little work, rather than none. */
  get working(): boolean {
    return this.#windowsWithWork > this.#windows - this.#windowsWithWork;
  }

  /** Returns true when the reading completes a window. */
  add({ timeMs, spanMs, percent, cpuPercent, bytes }: CardLoad, totals: LoadTotals): boolean {
    const { loadWindowMs, hostBoundPercent, busyCpuPercent } = this.#thresholds;
    const [utilization, cpu] = [this.#windowUtilization, this.#windowCpu];
    utilization.add(percent, spanMs);
    cpu.add(cpuPercent, spanMs);
    if (bytes > (this.#highestBytes || 0)) this.#highestBytes = bytes;
    if (++this.#readings === 1 || utilization.weight < loadWindowMs) return false;

    this.latestPercent = utilization.value;
    const cpuIsBusy = cpu.value >= busyCpuPercent;
    if (cpuIsBusy !== this.#cpuWasBusy) this.reset();
    if (this.latestPercent >= hostBoundPercent || isLoading(this.#highestBytesBefore, this.#highestBytes)) {
      this.reset();
    } else {
      if (this.#windows++ === 0) {
        this.sinceMs = timeMs - utilization.weight;
        this.before.copy(this.#beforeWindow);
      }
      if (this.latestPercent > 0) this.#windowsWithWork++;
      this.utilization.merge(utilization);
      this.cpu.merge(cpu);
    }
    this.#cpuWasBusy = cpuIsBusy;
    this.#highestBytesBefore = this.#highestBytes;
    // Memory that was given back can be loaded again.
    if (bytes < this.#highestBytes / 2) this.#highestBytes = bytes;
    this.#readings = 0;
    this.#beforeWindow.copy(totals);
    utilization.fade(0);
    cpu.fade(0);
    return true;
  }

  reset(): void {
    this.#windows = this.#windowsWithWork = 0;
    this.utilization.fade(0);
    this.cpu.fade(0);
  }
}
