import { formatBytes, formatDuration } from '../../../model/units.js';
import { Floor } from '../../series/floor.js';
import { findRamp } from '../../series/ramp.js';
import type { OomFacts, Verdict } from './advice.js';
import { heldBytes, type Moment } from './history.js';
import type { Scene } from './scene.js';

/** One pass through a model climbs evenly too, layer by layer, but is over sooner than this. */
const LEAST_MS = 3000;
const LEAST_STEPS = 5;
const LEAST_SHARE = 0.2;
/** A job takes a moment to die. One that stayed level for longer had stopped growing. */
const DYING_MS = 5000;

/** The doubt that a steady climb up to the failure raises, when it was too short for a `leak` finding. */
export function climbedSteadily({ stage }: OomFacts, scene: Scene): Verdict | null {
  if (stage === 'loading' || stage === 'reserving') return null;
  const { moments, capacityBytes, others } = scene;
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
  return {
    cause: 'unknown',
    likelyCauses: ['leak', 'workload-too-large'],
    reason: `its memory had climbed steadily, by ${formatBytes(grownBytes)} in ${formatDuration(ramp.toMs - ramp.fromMs)}, so a leak is likely, though that is too short to be sure`,
  };
}
