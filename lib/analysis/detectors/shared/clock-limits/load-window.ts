import { CLOCK_REASONS } from '../../../../model/metrics.js';
import { Mean, Means } from '../../../series/mean.js';
import type { Card } from '../../../state/card.js';
import type { ReadingSpan } from '../../../state/card-load.js';

export const CAP = CLOCK_REASONS['power-cap'];
const SLOWDOWN = CLOCK_REASONS['hardware-slowdown'];
export const BRAKE = CLOCK_REASONS['power-brake'];
export const HARDWARE_THERMAL = CLOCK_REASONS['hardware-thermal'];
const THERMAL = CLOCK_REASONS['software-thermal'] | HARDWARE_THERMAL;
export const FAULTS = SLOWDOWN | BRAKE | THERMAL;
export const LIMITS = CAP | FAULTS;
/** Clocks that someone set, or tied to another card's. */
export const CHOSEN = CLOCK_REASONS['application-clocks'] | CLOCK_REASONS['sync-boost'];

/** A card's readings, loaded or not, summed from the start of the run. Two copies give the figures of any span. */
export class CardTotals {
  spanMs = 0;
  readonly watts = new Mean();
  readonly celsius = new Mean();

  add(card: Card, spanMs: number): void {
    this.spanMs += spanMs;
    this.watts.add(card.powerWatts.mean, spanMs);
    this.celsius.add(card.temperatureCelsius.mean, spanMs);
  }

  copy(source: CardTotals): this {
    this.spanMs = source.spanMs;
    this.watts.copy(source.watts);
    this.celsius.copy(source.celsius);
    return this;
  }
}

/** A card's readings over some time under load. */
export class LoadWindow extends Means {
  startMs = NaN;
  endMs = NaN;
  /** The card's totals at those times. */
  readonly from = new CardTotals();
  readonly to = new CardTotals();
  spanMs = 0;
  readings = 0;
  /** The time for which the driver's reasons are known, and every reason that it gave. */
  reasonsMs = 0;
  reasons = 0;
  capMs = 0;
  slowdownMs = 0;
  brakeMs = 0;
  thermalMs = 0;
  readonly clockMhz = this.mean();
  /** The clock while a brake, a slowdown or heat held it down. */
  readonly faultClockMhz = this.mean();
  readonly watts = this.mean();
  readonly limitWatts = this.mean();
  readonly celsius = this.mean();
  readonly utilization = this.mean();
  /** How many of the machine's cards were under load, this one included. */
  readonly loadedCards = this.mean();

  add(card: Card, { timeMs, spanMs }: ReadingSpan, loadedCards: number): void {
    if (this.readings++ === 0) this.startMs = timeMs - spanMs;
    this.endMs = timeMs;
    this.spanMs += spanMs;
    this.clockMhz.add(card.smClockMhz.mean, spanMs);
    this.watts.add(card.powerWatts.mean, spanMs);
    this.limitWatts.add(card.powerLimitWatts.last, spanMs);
    this.celsius.add(card.temperatureCelsius.mean, spanMs);
    this.utilization.add(card.utilizationPercent.mean, spanMs);
    this.loadedCards.add(loadedCards, spanMs);
    if (card.clockReasons.count === 0) return;
    const reasons = card.clockReasons.last & (LIMITS | CHOSEN);
    this.reasonsMs += spanMs;
    this.reasons |= reasons;
    if (reasons & CAP) this.capMs += spanMs;
    if (reasons & BRAKE) this.brakeMs += spanMs;
    if (reasons & THERMAL) this.thermalMs += spanMs;
    // A brake and hardware heat set this bit too, so it counts only where it stands alone.
    if ((reasons & FAULTS) === SLOWDOWN) this.slowdownMs += spanMs;
    if (reasons & FAULTS) this.faultClockMhz.add(card.smClockMhz.last, spanMs);
  }

  /** Takes in a later window. */
  override merge(next: this): void {
    super.merge(next);
    if (this.readings === 0) this.startMs = next.startMs;
    this.endMs = next.endMs;
    this.spanMs += next.spanMs;
    this.readings += next.readings;
    this.reasonsMs += next.reasonsMs;
    this.reasons |= next.reasons;
    this.capMs += next.capMs;
    this.slowdownMs += next.slowdownMs;
    this.brakeMs += next.brakeMs;
    this.thermalMs += next.thermalMs;
  }

  clear(): void {
    this.spanMs = this.readings = this.reasonsMs = this.reasons = 0;
    this.capMs = this.slowdownMs = this.brakeMs = this.thermalMs = 0;
    this.fade(0);
  }
}
