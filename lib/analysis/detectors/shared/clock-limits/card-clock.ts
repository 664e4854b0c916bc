import { CLOCK_REASONS } from '../../../../model/metrics.js';
import type { Card } from '../../../state/card.js';
import { ReadingSpan } from '../../../state/card-load.js';
import type { RunState } from '../../../state/run-state.js';
import type { Thresholds } from '../../thresholds.js';
import { BRAKE, CAP, CardTotals, FAULTS, HARDWARE_THERMAL, LIMITS, LoadWindow } from './load-window.js';

const WINDOW_READINGS = 3;
/** When the load or the data ends, what is left of a window is still judged if it is this long. */
const LAST_WINDOW_MS = 500;
/** Below this utilisation the driver lowers the clock by itself, so a low clock proves nothing. */
export const FULL_LOAD_PERCENT = 70;
/** After this many slow windows with few other cards loaded, the other cards are no longer the explanation. */
const SLOW_APART_WINDOWS = 24;
/** A clock that it was seen to reach serves as the reference only if it is higher by this much: one step of the clock. */
const LEAST_LOSS_PERCENT = 2;

/** How a card ran with the fewest others loaded, and no fault. */
export interface Apart {
  loadedCards: number;
  clockMhz: number;
  watts: number;
}

/** `apart`, if it had at least one card fewer loaded than this. */
export function withFewer(apart: Apart | undefined, loadedCards: number): Apart | undefined {
  return apart && loadedCards - apart.loadedCards >= 0.75 ? apart : undefined;
}

/** Gathers one card's time under load into windows, and remembers how fast it can run. */
export class CardClock {
  readonly card: Card;
  readonly thresholds: Thresholds;
  readonly span = new ReadingSpan();
  readonly totals = new CardTotals();
  /** The latest whole window, and the number of the frame that closed it. */
  window = new LoadWindow();
  closedFrame = -1;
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
  /** Before the latest window, and with what that has shown. */
  apartBefore: Apart | undefined;
  apart: Apart | undefined;
  readonly #isFaulty: (clock: CardClock) => boolean;
  #open = new LoadWindow();
  /** The highest clock so far, and as of the latest window. */
  #highestMhz = NaN;
  #bestMhz = NaN;
  #bestFreeMhz = NaN;
  #slowApartWindows = 0;

  constructor(card: Card, thresholds: Thresholds, isFaulty: (clock: CardClock) => boolean) {
    this.card = card;
    this.thresholds = thresholds;
    this.#isFaulty = isFaulty;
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

  add(run: RunState, loadedCards: number): void {
    const { card } = this;
    if (!this.loaded) {
      this.totals.add(card, this.span.spanMs);
      if (run.timeMs - this.#open.endMs > this.thresholds.recoveryMs) this.close(run);
      return;
    }
    // A fault gets a window of its own, so that its start and its figures leave out the healthy time before it.
    const reasons = card.clockReasons.last || 0;
    if (reasons & FAULTS && !((this.#open.reasons | this.window.reasons) & FAULTS)) this.close(run);
    const open = this.#open;
    if (this.span.spanMs > 0) {
      if (open.readings === 0) open.from.copy(this.totals);
      this.totals.add(card, this.span.spanMs);
      open.add(card, this.span, loadedCards);
      open.to.copy(this.totals);
    }
    const clockMhz = card.smClockMhz.mean;
    if (clockMhz > (this.#highestMhz || 0)) this.#highestMhz = clockMhz;
    const isFree = card.clockReasons.count > 0 && (reasons & LIMITS) === 0;
    if (isFree && clockMhz > (this.#bestFreeMhz || 0)) this.#bestFreeMhz = clockMhz;
    if (open.readings >= WINDOW_READINGS && open.spanMs >= this.thresholds.loadWindowMs) this.close(run, 0);
  }

  /** Works out the open window's losses, learns from it and begins the next. One that is too short is dropped. */
  close({ frame }: RunState, leastMs = LAST_WINDOW_MS): void {
    const window = this.#open;
    if (window.readings < 2 || window.spanMs < leastMs) {
      if (window.readings > 0) window.clear();
      return;
    }
    this.#open = this.window;
    this.#open.clear();
    this.window = window;
    this.closedFrame = frame.number;
    this.#bestMhz = this.#highestMhz;
    this.apartBefore = this.apart;
    const clockMhz = window.clockMhz.value;
    const loadedCards = window.loadedCards.value;
    const atFullLoad = !(window.utilization.value < FULL_LOAD_PERCENT);
    const apart = withFewer(this.apart, loadedCards);
    this.togetherPowerShare = window.watts.value / (apart?.watts ?? NaN);
    this.lossPercent = 100 * (1 - clockMhz / this.referenceMhz(clockMhz));
    this.seenLossPercent = atFullLoad ? 100 * (1 - clockMhz / this.#bestMhz) : NaN;
    this.togetherLossPercent = atFullLoad ? 100 * (1 - clockMhz / (apart?.clockMhz ?? NaN)) : NaN;

    if (loadedCards >= (this.apart?.loadedCards ?? Infinity) + 0.1) return;
    if ((window.reasons & LIMITS & ~CAP) === 0 && !this.#isFaulty(this)) {
      this.apart = { loadedCards, clockMhz, watts: window.watts.value };
      this.#slowApartWindows = 0;
    } else if (++this.#slowApartWindows >= SLOW_APART_WINDOWS) this.apart = undefined;
  }

  /** The clock to measure a loss from; NaN when nothing better is known. */
  referenceMhz(clockMhz: number): number {
    const betterMhz = clockMhz / (1 - LEAST_LOSS_PERCENT / 100);
    if (this.#bestFreeMhz > betterMhz) return this.#bestFreeMhz;
    return this.card.info.maxSmClockMhz ?? (this.#bestMhz > betterMhz ? this.#bestMhz : NaN);
  }
}
