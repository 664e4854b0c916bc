import type { Maybe } from '../../model/metrics.js';
import type { MemoryUsage, Usage } from '../../model/report.js';
import type { CountedEnergy } from '../series/energy-counter.js';
import { Integral } from '../series/integral.js';
import { MemorySpan } from '../series/memory-span.js';

/** The driver refreshes its energy counter, and most cards their power reading, about this often. */
export const SENSOR_REFRESH_MS = 100;

/** Drops the noise of floating-point sums, and whatever JSON cannot carry. */
export function tidy(value: number): Maybe {
  return Number.isFinite(value) ? Number(value.toPrecision(12)) + 0 : null;
}

/** Everything that is summed about one card over a stretch of time. */
export class Tally {
  /** Rows with any reading of this card. */
  rows = 0;
  memory = new MemorySpan();
  /** The sum of every listed process, which stands in for the card where a log has nothing else. */
  listedMemory = new MemorySpan();
  jobMemory = new MemorySpan();
  /** Whether the card's list was out of date at an edge. The first is unset until the stretch has ended. */
  outdatedAtStart: boolean | undefined;
  outdatedAtEnd = false;
  /** Process lists: those that could be read, those that could not, and those with the job in them. */
  readLists = 0;
  failedLists = 0;
  listsWithJobMemory = 0;
  listsWithoutJobMemory = 0;
  utilization = new Integral();
  power = new Integral();
  counted: CountedEnergy = { joules: 0, coveredMs: 0 };

  /** Takes in the stretch that follows this one. */
  extend(next: Tally): void {
    this.rows += next.rows;
    this.memory.extend(next.memory);
    this.listedMemory.extend(next.listedMemory);
    this.jobMemory.extend(next.jobMemory);
    this.outdatedAtStart ??= next.outdatedAtStart;
    this.outdatedAtEnd = next.outdatedAtEnd;
    this.readLists += next.readLists;
    this.failedLists += next.failedLists;
    this.listsWithJobMemory += next.listsWithJobMemory;
    this.listsWithoutJobMemory += next.listsWithoutJobMemory;
    this.utilization.extend(next.utilization);
    this.power.extend(next.power);
    this.counted.joules += next.counted.joules;
    this.counted.coveredMs += next.counted.coveredMs;
  }

  /** `energyEveryMs` is how often the counter is really refreshed and read. */
  usage(options: { energyEveryMs: number; listsOnly: boolean }): Usage {
    const { power } = this;
    return {
      ...(options.listsOnly ? this.listedMemory : this.memory).usage(),
      subject: this.#subject(),
      meanUtilizationPercent: tidy(this.utilization.mean()),
      meanPowerWatts: tidy(power.mean()),
      peakPowerWatts: tidy(power.count > 0 ? Math.max(power.peak, power.mean()) : NaN),
      ...this.#energy(options.energyEveryMs),
    };
  }

  /** A few lucky readings among many failed ones would pass for a small job. */
  #subject(): MemoryUsage | null {
    const mostlyUnread =
      this.failedLists > this.readLists || this.listsWithoutJobMemory > this.listsWithJobMemory;
    return mostlyUnread || Number.isNaN(this.jobMemory.peakBytes) ? null : this.jobMemory.usage();
  }

  #energy(energyEveryMs: number): Pick<Usage, 'energyJoules' | 'energySource'> {
    const { power, counted } = this;
    // The counter can be off by a refresh at each end, and one that never moves is not counting.
    const trusted = counted.coveredMs >= Math.max(2 * energyEveryMs, power.coveredMs / 2);
    if (counted.joules > 0 && (trusted || power.count === 0)) {
      // Time that the counter missed, around a reset, is filled in at the mean power.
      const missedMs = power.coveredMs - counted.coveredMs;
      const filledJoules = missedMs > 0 ? (power.mean() * missedMs) / 1000 : 0;
      return { energyJoules: tidy(counted.joules + filledJoules), energySource: 'counter' };
    }
    const energyJoules = power.coveredMs > 0 ? tidy(power.area / 1000) : null;
    return { energyJoules, energySource: energyJoules === null ? null : 'integrated' };
  }
}
