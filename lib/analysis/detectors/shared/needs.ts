import type { Measurement } from '../../../model/metrics.js';
import type { Card } from '../../state/card.js';

/** Fewer readings than this show no shape at all. */
export const LEAST_READINGS = 3;

/** What detectors need, in words, and the readings of which any one gives it. */
const NEEDS = {
  memory: ['memoryUsedBytes'],
  utilisation: ['utilizationPercent'],
  'the process list': ['processes'],
  'clock reasons or the power limit': ['clockReasons', 'powerLimitWatts'],
  'clock reasons or the temperature': ['clockReasons', 'temperatureCelsius'],
} satisfies Record<string, Measurement[]>;

/** A detector's `lacks`: the first of these that a card has too few readings of. */
export function needing(...needs: (keyof typeof NEEDS)[]): (card: Card) => string | undefined {
  // Lists are read when memory changes, so one can stand for a whole run.
  const isRead = (card: Card, name: Measurement): boolean =>
    name === 'processes' ? card.readCount(name) > 0 : card.readCount(name) >= LEAST_READINGS;
  return (card) => needs.find((need) => !NEEDS[need].some((name) => isRead(card, name)));
}
