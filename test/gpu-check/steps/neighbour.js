import { memoryOf } from '../references.js';
import { EXCLUSIVE, PIDS_HIDDEN } from '../rig.js';
import { GIB, MIB } from '../units.js';
import { expectFinding } from './findings.js';

/** A finding is restated only when what others hold has grown by 2%. */
const TOLERANCE = 0.02;

/** @type {import('../rig.js').Step} */
export const neighbour = {
  name: 'neighbour',
  limitSeconds: 45,
  async run(rig, judge) {
    const name = 'a neighbour is named';
    if (rig.machine.exclusive) {
      judge.notShown(name, EXCLUSIVE);
      return;
    }
    const [job, stranger, { readers }] = await Promise.all([
      rig.workload(),
      rig.workload(),
      rig.references(),
    ]);
    await stranger.call('hold', { size_bytes: GIB });
    const finish = await rig.record(await rig.monitor(), { pids: [job.pid] });
    await job.call('load_model');
    await job.call('train', { seconds: 3 });
    const reference = (await readers[0]?.read()) ?? { processes: null };
    const report = await finish();
    judge.keep({ jobPid: job.pid, neighbourPid: stranger.pid, reference, report });
    if (!rig.machine.listsOurPids) {
      judge.notShown(name, PIDS_HIDDEN);
      return;
    }

    const [found] = expectFinding(judge, name, report, 'other-process');
    if (!found) return;
    judge.near('by its PID, with its memory', memoryOf(found.evidence, stranger.pid), {
      truth: memoryOf(reference, stranger.pid),
      tolerance: TOLERANCE * found.evidence.heldBytes + 2 * MIB,
      unit: 'bytes',
    });
    const named = found.evidence.processes.map(({ pid }) => pid);
    judge.expect(
      'the job is not among the strangers',
      !named.includes(job.pid),
      `[${named.join()}], and the job is ${job.pid}`,
    );
  },
};
