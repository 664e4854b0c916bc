import { Mean } from '../../series/mean.js';
import type { CardLoad } from '../../state/card-load.js';

/** A card's load, summed from the start of the run. The difference of two copies gives the figures of any span. */
export class LoadTotals {
  stalls = 0;
  stalledMs = 0;
  readonly utilization = new Mean();
  /** The process's CPU, throughout and in stalls. */
  readonly cpu = new Mean();
  readonly stallCpu = new Mean();

  add({ spanMs, percent, cpuPercent }: CardLoad, stalled: boolean): void {
    this.utilization.add(percent, spanMs);
    this.cpu.add(cpuPercent, spanMs);
    if (!stalled) return;
    this.stalledMs += spanMs;
    this.stallCpu.add(cpuPercent, spanMs);
  }

  copy(source: LoadTotals): this {
    this.stalls = source.stalls;
    this.stalledMs = source.stalledMs;
    this.utilization.copy(source.utilization);
    this.cpu.copy(source.cpu);
    this.stallCpu.copy(source.stallCpu);
    return this;
  }
}
