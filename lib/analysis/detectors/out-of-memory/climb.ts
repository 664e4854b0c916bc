import * as words from '../../../wording/out-of-memory.js';
import type { OomFacts } from '../../../wording/out-of-memory-advice.js';
import { Floor } from '../../series/floor.js';
import { findRamp } from '../../series/ramp.js';
import type { OomVerdict } from './conclude.js';
import type { FailedCard } from './failed-card.js';
import { heldBytes, type Moment } from './history.js';

/** One pass through a model climbs evenly too, layer by layer, but is over sooner than this. */
const LEAST_MS = 3000;
const LEAST_STEPS = 5;
const LEAST_SHARE = 0.2;
/** A job takes a moment to die. One that stayed level for longer had stopped growing. */
const DYING_MS = 5000;

/** Suggests a leak when memory climbed steadily up to the failure, but too briefly for a `leak` finding. */
export function climbedSteadily({ stage }: OomFacts, failed: FailedCard): OomVerdict | null {
  if (stage === 'loading' || stage === 'reserving') return null;
  const { moments, capacityBytes, others } = failed;
  const floor = new Floor();
  const fullest = moments.reduce((a, b) => ((b.usedBytes ?? 0) > (a.usedBytes ?? 0) ? b : a));
  for (const { timeMs, usedBytes } of moments) {
    if (usedBytes !== null && timeMs <= fullest.timeMs) floor.add(timeMs, usedBytes, 0);
  }
  const ramp = findRamp(floor, fullest.timeMs, {
    leastMs: LEAST_MS,
    leastBytes: LEAST_SHARE * capacityBytes,
    leastSteps: LEAST_STEPS,
    matureMs: Infinity,
  });
  if (!ramp || (moments.at(-1)?.timeMs ?? Infinity) - ramp.toMs > DYING_MS) return null;

  const grownBytes = ramp.toBytes - ramp.fromBytes;
  const othersAt = (moment: Moment | undefined): number =>
    heldBytes(moment?.holders?.filter(({ pid }) => others.some((other) => other.pid === pid)) ?? []);
  const onset = moments.find(({ timeMs }) => timeMs >= ramp.fromMs);
  if (othersAt(fullest) - othersAt(onset) > grownBytes / 2) return null;
  const reason = words.climbed(grownBytes, ramp.toMs - ramp.fromMs);
  return { cause: 'unknown', likelyCauses: ['leak', 'workload-too-large'], ...reason };
}
