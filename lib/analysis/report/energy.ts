import { isImpossiblePower } from '../../model/power.js';
import type { EnergyDoubt } from '../../wording/report-notes.js';
import type { CountedEnergy } from '../series/energy-counter.js';
import type { Integral } from '../series/integral.js';

/** What is known of a card's two sensors. */
export interface EnergySensors {
  /** How often the counter is really refreshed and read. */
  energyEveryMs: number;
  /** How far power may lag behind the truth. */
  powerLagMs: number;
  /** The highest limit that it has had; NaN when unknown. */
  limitWatts: number;
}

export interface Energy {
  /** NaN when unknown. */
  joules: number;
  source: 'counter' | 'integrated' | null;
  /** Why the figure is unknown or may be off by more than a fifth, though there were readings. */
  doubt?: EnergyDoubt;
}

/** The share by which the sensors may differ, or of the time for which one may be silent, within an error of a fifth. */
const TOLERANCE = 0.15;
/** With readings for less of the time than this, the rest cannot be filled in. */
const LEAST_COVERED_SHARE = 0.5;
/** Fewer readings of power than this cannot contradict the counter. */
const LEAST_COMPARED_READINGS = 10;
/** Power that is sampled less often than this can miss a job's bursts, which the counter cannot. */
const DENSE_EVERY_MS = 250;

/** A stretch's energy, from whichever of the counter and the power readings vouches for more of its `spanMs`. */
export function energyOf(
  counted: CountedEnergy,
  power: Integral,
  spanMs: number,
  sensors: EnergySensors,
): Energy {
  const { energyEveryMs, powerLagMs, limitWatts } = sensors;
  // Either sensor can be off by a refresh at each end.
  const edgesMs = 2 * energyEveryMs;
  const slackMs = Math.max(edgesMs, TOLERANCE * spanMs);
  const countedWatts = (1000 * counted.joules) / counted.coveredMs;
  const isCounting = counted.joules > 0 && (counted.coveredMs >= edgesMs || power.count === 0);
  const isImpossible =
    isCounting && isImpossiblePower((1000 * counted.joules) / (counted.coveredMs + edgesMs), limitWatts);
  const hasStopped = power.coveredMs - counted.coveredMs > slackMs;

  let doubt: EnergyDoubt | undefined;
  let usesCounter = isCounting && !isImpossible && !hasStopped;
  if (isImpossible) doubt = 'impossible';
  else if (isCounting && hasStopped) doubt = 'dropout';
  else if (
    usesCounter &&
    power.count >= LEAST_COMPARED_READINGS &&
    counted.coveredMs - power.coveredMs <= slackMs
  ) {
    const lagWatts = (power.peak * (edgesMs + powerLagMs)) / counted.coveredMs;
    if (Math.abs(countedWatts - power.mean()) > TOLERANCE * Math.max(countedWatts, power.mean()) + lagWatts) {
      doubt = 'disagreement';
      // Counters are known to run slow.
      usesCounter = countedWatts > power.mean() || power.coveredMs / power.count > DENSE_EVERY_MS;
    }
  }

  const coveredMs = usesCounter ? Math.max(counted.coveredMs, power.coveredMs) : power.coveredMs;
  // Time that the counter missed, around a reset, is filled in at the mean power.
  const filledJoules =
    coveredMs > counted.coveredMs ? (power.mean() * (coveredMs - counted.coveredMs)) / 1000 : 0;
  const joules = usesCounter ? counted.joules + filledJoules : power.area / 1000;
  const source = usesCounter ? 'counter' : 'integrated';
  if (!usesCounter && coveredMs === 0) return { joules: NaN, source: null, doubt };
  if (spanMs - coveredMs <= slackMs) return { joules, source, doubt };
  if (coveredMs < LEAST_COVERED_SHARE * spanMs)
    return { joules: NaN, source: null, doubt: doubt ?? 'dropout' };
  return { joules: (joules * spanMs) / coveredMs, source, doubt: doubt ?? 'dropout' };
}
