import { CLOCK_REASONS } from '../../../../model/metrics.js';
import type { Card } from '../../../state/card.js';
import { ReadingSpan } from '../../../state/card-load.js';
import type { Thresholds } from '../../thresholds.js';
import { BRAKE, CAP, FAULTS, HARDWARE_THERMAL, LIMITS, LoadWindow } from './load-window.js';

const WINDOW_READINGS = 3;
/** Below this utilisation the driver lowers the clock by itself, so a low clock proves nothing. */
const FULL_LOAD_PERCENT = 70;
/** After this many slow windows with few other cards loaded, the other cards are no longer the explanation. */
const SLOW_APART_WINDOWS = 24;
/** A clock that it was seen to reach serves as the reference only if it is higher by this much: one step of the clock. */
const LEAST_LOSS_PERCENT = 2;

/** How a card ran with the fewest others loaded, and no fault. */
interface Apart {
  loadedCards: number;
  clockMhz: number;
  watts: number;
}

/** Gathers one card's time under load into windows, and remembers how fast it can run. */
export class CardClock {
  readonly card: Card;
  readonly thresholds: Thresholds;
  readonly span = new ReadingSpan();
  readonly window = new LoadWindow();
  /** The clock lost against the best that the card has shown under load. Losses are NaN when unknown. */
  seenLossPercent = NaN;
  /** Likewise, but against the card's maximum where it has shown no better. */
  lossPercent = NaN;
  /** The clock lost against running with fewer cards loaded. */
  togetherLossPercent = NaN;
  /** Its power as a share of what it drew then. */
  togetherPowerShare = NaN;
  /** Whether the card was read in the latest frame, and whether it was under load when last read. */
  read = false;
  loaded = false;
  /** Whether anything about its clocks, power or heat has been read. */
  everMeasured = false;
  #bestMhz = NaN;
  #bestFreeMhz = NaN;
  #apart: Apart | undefined;
  #slowApartWindows = 0;
  #previousReasons = 0;

  constructor(card: Card, thresholds: Thresholds) {
    this.card = card;
    this.thresholds = thresholds;
  }

  /** Whether the latest frame flags a fault, after a window or more with none. */
  get faultBegins(): boolean {
    const isFlagged = (this.card.clockReasons.last & FAULTS) !== 0;
    return isFlagged && ((this.window.reasons | this.#previousReasons) & FAULTS) === 0;
  }

  observe(timeMs: number): void {
    const { card } = this;
    const { clockReasons, powerWatts, powerLimitWatts, smClockMhz, utilizationPercent } = card;
    this.read = clockReasons.count + powerWatts.count + smClockMhz.count + utilizationPercent.count > 0;
    if (!this.read) return;
    this.everMeasured ||= clockReasons.count + powerWatts.count + card.temperatureCelsius.count > 0;
    this.span.advance(timeMs, card);
    const reasons = clockReasons.last || 0;
    if (reasons & (BRAKE | HARDWARE_THERMAL)) this.loaded = true;
    else if (utilizationPercent.count > 0)
      this.loaded = utilizationPercent.mean >= this.thresholds.loadedPercent;
    else if (clockReasons.count > 0) this.loaded = (reasons & CLOCK_REASONS.idle) === 0;
    else this.loaded = powerWatts.mean > powerLimitWatts.last / 2;
  }

  /** Adds the latest frame, and returns whether the window is full. */
  add(loadedCards: number): boolean {
    const { window, card } = this;
    const { timeMs, spanMs } = this.span;
    if (spanMs > 0) window.add(card, timeMs, spanMs, loadedCards);
    const clockMhz = card.smClockMhz.mean;
    if (clockMhz > (this.#bestMhz || 0)) this.#bestMhz = clockMhz;
    const isFree = card.clockReasons.count > 0 && (card.clockReasons.last & LIMITS) === 0;
    if (isFree && clockMhz > (this.#bestFreeMhz || 0)) this.#bestFreeMhz = clockMhz;
    return window.readings >= WINDOW_READINGS && window.spanMs >= this.thresholds.loadWindowMs;
  }

  /** Works out the window's losses. */
  measure(): void {
    const { window } = this;
    const clockMhz = window.clockMhz.value;
    const atFullLoad = !(window.utilization.value < FULL_LOAD_PERCENT);
    const apart = this.apartFrom(window.loadedCards.value);
    const apartMhz = apart?.clockMhz ?? NaN;
    this.togetherPowerShare = window.watts.value / (apart?.watts ?? NaN);
    this.lossPercent = 100 * (1 - clockMhz / this.referenceMhz(clockMhz));
    this.seenLossPercent = atFullLoad ? 100 * (1 - clockMhz / this.#bestMhz) : NaN;
    this.togetherLossPercent = atFullLoad ? 100 * (1 - clockMhz / apartMhz) : NaN;
  }

  /** Learns from the window, in which a fault did or did not slow the card, and begins the next. */
  next(faulty: boolean): void {
    const { window } = this;
    const loadedCards = window.loadedCards.value;
    const isAsFew = loadedCards < (this.#apart?.loadedCards ?? Infinity) + 0.1;
    const isFree = !faulty && (window.reasons & LIMITS & ~CAP) === 0;
    if (isAsFew && isFree) {
      this.#apart = { loadedCards, clockMhz: window.clockMhz.value, watts: window.watts.value };
      this.#slowApartWindows = 0;
    } else if (isAsFew && ++this.#slowApartWindows >= SLOW_APART_WINDOWS) {
      this.#apart = undefined;
    }
    this.#previousReasons = window.reasons;
    window.clear();
  }

  /** How the card ran with at least one card fewer loaded than this. */
  apartFrom(loadedCards: number): Apart | undefined {
    return this.#apart && loadedCards - this.#apart.loadedCards >= 0.75 ? this.#apart : undefined;
  }

  /** The clock to measure a loss from; NaN when nothing better is known. */
  referenceMhz(clockMhz: number): number {
    const betterMhz = clockMhz / (1 - LEAST_LOSS_PERCENT / 100);
    if (this.#bestFreeMhz > betterMhz) return this.#bestFreeMhz;
    return this.card.info.maxSmClockMhz ?? (this.#bestMhz > betterMhz ? this.#bestMhz : NaN);
  }
}
