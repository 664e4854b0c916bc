/** Periods that differ by less than this share are alike, however finely they were read. */
const ALIKE_SHARE = 0.15;
/** For requests that arrive at random: the probability density of a period near the typical one, times that period. */
export const CHANCE_DENSITY = 0.55;

/**
 * The latest run of periods that are as alike as the readings allow. A loop whose period is no multiple of the
 * time between readings shows two neighbouring lengths, so they may differ by `slackMs`.
 */
export class EvenPeriods {
  cycles = 0;
  #shortestMs = NaN;
  #longestMs = NaN;
  #resolutionMs = NaN;

  /** How much likelier the run is from a loop than from random requests, as a log likelihood ratio. */
  get evidence(): number {
    const widthMs = this.#longestMs - this.#shortestMs + this.#resolutionMs;
    const middleMs = (this.#longestMs + this.#shortestMs) / 2;
    return (this.cycles - 1) * Math.log(middleMs / (CHANCE_DENSITY * widthMs));
  }

  add(periodMs: number, resolutionMs: number, slackMs: number): void {
    const shortestMs = Math.min(this.#shortestMs, periodMs);
    const longestMs = Math.max(this.#longestMs, periodMs);
    const isAlike = this.cycles > 0 && longestMs - shortestMs <= Math.max(slackMs, ALIKE_SHARE * shortestMs);
    this.cycles = isAlike ? this.cycles + 1 : 1;
    this.#shortestMs = isAlike ? shortestMs : periodMs;
    this.#longestMs = isAlike ? longestMs : periodMs;
    this.#resolutionMs = resolutionMs;
  }
}
