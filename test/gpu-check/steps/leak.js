import { PIDS_HIDDEN } from '../rig.js';
import { MIB } from '../units.js';
import { expectFinding } from './findings.js';

const BYTES_PER_SECOND = 64 * MIB;
/** Twice the time after which a leak is first suspected. */
const SECONDS = 24;
/** The project's target for a leak's rate. */
const RATE_TOLERANCE = 0.25;

/** @type {import('../rig.js').Step} */
export const leak = {
  name: 'leak',
  limitSeconds: 65,
  async run(rig, judge) {
    const finish = await rig.record(await rig.monitor());
    const workload = await rig.workload();
    await workload.call('load_model');
    await workload.call('train', { seconds: 3 });
    const truth = /** @type {{ bytesPerSecond: number }} */ (
      await workload.call('leak', { seconds: SECONDS, bytes_per_second: BYTES_PER_SECOND })
    );
    judge.keep({ truth, pid: workload.pid });

    const leaks = expectFinding(judge, 'a leak is named', await finish(), 'leak');
    const found = leaks.find(({ pids }) => pids.includes(workload.pid)) ?? leaks[0];
    if (!found) return;
    judge.near('at its true rate', found.evidence.bytesPerSecond, {
      truth: truth.bytesPerSecond,
      tolerance: RATE_TOLERANCE * truth.bytesPerSecond,
      unit: 'bytes/s',
    });
    const name = 'in the right process';
    if (!rig.machine.listsOurPids) judge.notShown(name, PIDS_HIDDEN);
    else
      judge.expect(
        name,
        found.pids.includes(workload.pid),
        `[${found.pids.join()}], against ${workload.pid}`,
      );
  },
};
