import { GIB, MIB } from '../../../lib/model/units.js';
import type { Case, CaseFamily } from '../case.js';
import type { Random } from '../random.js';
import { anyLength, job, varyingInputs } from './leak-cases.js';
import { anyInterval, anyView, type Curve, familiesOf, JOB_PID, observe, startUp } from './machine.js';

const cached = familiesOf('memory-cached', 'any');
const alone = (random: Random, seconds: number, bytes: Curve, utilization?: Curve): Case => {
  const view = anyView(random);
  const tenants = [{ pid: JOB_PID, from: Math.max(2, seconds / 50), bytes, utilization }];
  return {
    batch: observe(random, { seconds, intervalMs: anyInterval(random, seconds), view, tenants }),
    device: 0,
  };
};
const size = (random: Random): number => random.logBetween(1, 40) * GIB;

export const cachedCases: CaseFamily[] = [
  cached('fault', 'a start-up, then level', (random) =>
    alone(random, anyLength(random), startUp(random, 2, size(random))),
  ),
  cached('fault', 'a cache under varying inputs, once it has seen the largest', (random) => {
    const seconds = anyLength(random);
    const { reserved } = varyingInputs(random, seconds);
    return alone(random, seconds, (at) => GIB + reserved(Math.min(at, 0.6 * seconds)));
  }),
  cached('fault', 'a straight warm-up, then level', (random) => {
    const [lasts, bytes] = [random.logBetween(8, 120), size(random)];
    return alone(random, (lasts + 10) * random.between(5, 20), (at) => bytes * Math.min(1, at / lasts));
  }),
  cached('fault', 'one long input sets a high-water mark', (random) => {
    const [seconds, bytes] = [anyLength(random), size(random)];
    const when = random.between(0.1, 0.6) * seconds;
    return { ...job(random, seconds, (at) => (at > when ? bytes : 0)), onsetSeconds: when };
  }),
  cached('healthy', 'a leak', (random) => {
    const [seconds, bytes] = [anyLength(random), size(random)];
    return alone(random, seconds, (at) => GIB + (bytes * at) / seconds);
  }),
  cached('healthy', 'a leak in steps', (random) => {
    const [seconds, bytes, steps] = [anyLength(random), size(random), random.integer(8, 30)];
    return alone(random, seconds, (at) => GIB + (bytes * Math.floor((steps * at) / seconds)) / steps);
  }),
  cached('healthy', 'a leak that fills the card', (random) => {
    const fills = random.logBetween(40, 1000);
    return alone(random, fills * random.between(2, 8), (at) => 79 * GIB * Math.min(1, at / fills));
  }),
  cached('healthy', 'a pool that cannot be seen into', (random) =>
    alone(random, anyLength(random), startUp(random, 2, random.between(60, 78) * GIB)),
  ),
  cached('healthy', 'growth that resumes', (random) => {
    const [seconds, bytes] = [anyLength(random), size(random)];
    const when = random.between(0.8, 0.95) * seconds;
    return alone(random, seconds, (at) => (at > when ? 1.2 : 1) * bytes);
  }),
  cached('healthy', 'loaded, but idle', (random) =>
    alone(random, anyLength(random), startUp(random, 2, size(random)), () => 0),
  ),
  cached('healthy', 'only a context', (random) => alone(random, anyLength(random), () => 350 * MIB)),
  cached('healthy', 'short spikes that are given back', (random) => {
    const [period, bytes] = [random.between(4, 12), size(random)];
    return alone(random, random.between(60, 200), (at) => 350 * MIB + (at % period < period / 3 ? bytes : 0));
  }),
];
