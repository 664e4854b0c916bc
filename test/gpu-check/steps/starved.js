import { readCard } from '../rig.js';
import { expectFinding } from './findings.js';

/**
 * A stall outlasts the slowest utilisation sensor's window, a second. There are enough for their rhythm alone to
 * show, where the job's CPU time is hidden.
 */
const CYCLES = { cycles: 16, load_seconds: 1.5, work_seconds: 0.75 };
/** That window blurs each edge of a stall by up to half a second, about a fifth of a cycle. */
const TOLERANCE = 0.2;

/** @type {import('../rig.js').Step} */
export const starved = {
  name: 'starved',
  limitSeconds: 75,
  async run(rig, judge) {
    const name = 'a starved loader is named';
    const monitor = await rig.monitor();
    const { utilizationPercent, unavailable } = await readCard(monitor);
    if (utilizationPercent === null) {
      judge.notShown(name, `the card gives no utilisation (${unavailable.utilizationPercent ?? ''})`);
      return;
    }
    const finish = await rig.record(monitor);
    const workload = await rig.workload();
    await workload.call('load_model');
    const truth = /** @type {{ periodMs: number, idlePercent: number }} */ (
      await workload.call('starve', CYCLES)
    );
    judge.keep({ truth });

    const [found] = expectFinding(judge, name, await finish(), 'starvation');
    if (!found) return;
    judge.timing.near('with its period', found.evidence.periodMs, {
      truth: truth.periodMs,
      tolerance: TOLERANCE * truth.periodMs,
      unit: 'ms',
    });
    judge.timing.near('and its idle share', found.evidence.idlePercent, {
      truth: truth.idlePercent,
      tolerance: TOLERANCE * 100,
      unit: '%',
    });
  },
};
