import type { Maybe } from '../../model/metrics.js';
import type { MemoryUsage, Usage } from '../../model/report.js';
import type { CountedEnergy } from '../series/energy-counter.js';
import { Integral } from '../series/integral.js';
import { MemorySpan } from '../series/memory-span.js';
import { type Energy, energyOf, type EnergySensors } from './energy.js';

/** The driver refreshes its energy counter, and most cards their power reading, about this often. */
export const SENSOR_REFRESH_MS = 100;
/** A card without an instant reading averages its power over about this long. */
export const AVERAGING_MS = 1000;

/** Drops the noise of floating-point sums, and whatever JSON cannot carry. */
export function tidy(value: number): Maybe {
  return Number.isFinite(value) ? Number(value.toPrecision(12)) + 0 : null;
}

/** Everything that is summed about one card over a stretch of time. */
export class Tally {
  /** Rows with any reading of this card. */
  rows = 0;
  /** The time that was sampled, whether or not this card answered. */
  spanMs = 0;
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
    this.spanMs += next.spanMs;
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

  usage(options: EnergySensors & { listsOnly: boolean }): Usage {
    const { power } = this;
    const { joules, source } = this.energy(options);
    // V8 adds fields after a spread many times slower, and a profile of each request does this for each card.
    return Object.assign((options.listsOnly ? this.listedMemory : this.memory).usage(), {
      subject: this.#subject(),
      meanUtilizationPercent: tidy(this.utilization.mean()),
      meanPowerWatts: tidy(power.mean()),
      peakPowerWatts: tidy(power.count > 0 ? Math.max(power.peak, power.mean()) : NaN),
      energyJoules: tidy(joules),
      energySource: source,
    });
  }

  /** A few lucky readings among many failed ones would pass for a small job. */
  #subject(): MemoryUsage | null {
    const mostlyUnread =
      this.failedLists > this.readLists || this.listsWithoutJobMemory > this.listsWithJobMemory;
    return mostlyUnread || Number.isNaN(this.jobMemory.peakBytes) ? null : this.jobMemory.usage();
  }

  energy(sensors: EnergySensors): Energy {
    return energyOf(this.counted, this.power, this.spanMs, sensors);
  }
}
