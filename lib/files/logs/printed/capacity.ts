import { isCounter } from '../samples/row.js';
import type { LabelledValue } from './labels.js';

/** A first figure this far above all that follow is no reading. */
const LEAST_CAPACITY_FACTOR = 1.5;

const cardOf = ({ host, index }: LabelledValue): string => `${host} ${index}`;
const isUsed = ({ what, isVague }: LabelledValue): boolean => !isVague && what === 'memoryUsedBytes';

/** Scripts print a plain "GPU memory: 24 GB" both for what is in use and for the card's size. This tells which. */
export class Capacities {
  /** Whether the log says what is in use in other words, and the plain figure is rare or never moves. */
  readonly #isAlways: boolean;
  /** Each card's first figure, where those after it do not show it to be a reading. */
  readonly #doubted = new Map<string, number>();
  readonly #seen = new Set<string>();
  #hasOthers = false;

  constructor(preview: LabelledValue[]) {
    const byCard = new Map<string, number[]>();
    const vague = preview.filter(({ isVague }) => isVague);
    for (const each of vague) byCard.set(cardOf(each), [...(byCard.get(cardOf(each)) ?? []), each.value]);
    for (const [card, [first = 0, ...later]] of byCard)
      if (first > LEAST_CAPACITY_FACTOR * Math.max(0, ...later)) this.#doubted.set(card, first);
    const counters = preview.filter(({ what }) => isCounter(what)).length;
    const isSteady = [...byCard.values()].every((sizes) => new Set(sizes).size === 1);
    const isRare = counters > 2 * vague.length || (counters > 0 && vague.length === byCard.size);
    this.#isAlways = isSteady && (isRare || preview.some(isUsed));
  }

  get hasLeftOutFirst(): boolean {
    return this.#seen.size > 0;
  }

  /** Takes the values in the order of the log. */
  holds(value: LabelledValue): boolean {
    this.#hasOthers ||= isCounter(value.what) || isUsed(value);
    if (!value.isVague) return false;
    const card = cardOf(value);
    if (this.#doubted.get(card) !== value.value) return this.#isAlways;
    // Where nothing else says what is in use, a figure that is printed again is a steady reading.
    const isFirst = !this.#seen.has(card);
    this.#seen.add(card);
    return isFirst || this.#hasOthers;
  }
}
