// Real failures of PyTorch's allocator. Each asks for more than is free, so the card itself is never full.
import { EXCLUSIVE, PIDS_HIDDEN, readCard } from '../rig.js';
import { MIB } from '../units.js';
import { wrapJob } from './wrap-job.js';

/**
 * @import { OomExplanation } from 'gpuscope'
 * @import { Judge } from '../judge.js'
 * @import { Step } from '../rig.js'
 */

/** PyTorch prints hundredths of a GiB, which are 10 MiB apart. */
const PRINTED_TOLERANCE_BYTES = 6 * MIB;
/** With more of the card than this taken beforehand, others may fairly get the blame. */
const ALONE_SHARE = 0.2;
const RECOGNISED = 'the error is recognised';
const NO_ERROR = 'the driver gave more than was free, as it does where it can spill into host memory';

/**
 * @param {Judge} judge
 * @param {string} name
 * @param {number | null} bytes
 * @param {number} truth
 */
function expectPrinted(judge, name, bytes, truth) {
  judge.near(name, bytes, { truth, tolerance: PRINTED_TOLERANCE_BYTES, unit: 'bytes' });
}

/**
 * @param {Judge} judge
 * @param {OomExplanation | null} oom
 * @param {number} requestedBytes
 * @returns {oom is OomExplanation}
 */
function expectRecognised(judge, oom, requestedBytes) {
  judge.expect(RECOGNISED, oom !== null, oom?.summary ?? 'it was taken for some other error');
  if (oom) expectPrinted(judge, 'with the size that was asked for', oom.requestedBytes, requestedBytes);
  return oom !== null;
}

/**
 * A neighbour holds most of the card, and a job under `gpuscope run` dies.
 * @type {Step}
 */
export const oomCrowded = {
  name: 'oom-crowded',
  limitSeconds: 45,
  async run(rig, judge) {
    if (rig.machine.exclusive) {
      judge.notShown(RECOGNISED, EXCLUSIVE);
      return;
    }
    const stranger = await rig.workload();
    await stranger.call('hold_share', { share: 0.6 });
    const { exitCode, report, ...job } = await wrapJob(rig, judge, 'overflow');
    const truth = /** @type {{ pid: number, requestedBytes: number }} */ (job.truth);
    judge.keep({ neighbourPid: stranger.pid });
    if (exitCode === 0 && !job.stderr.includes('Traceback')) {
      judge.notShown(RECOGNISED, NO_ERROR);
      return;
    }
    judge.expect("the exit code is the job's", exitCode === 1, `it exited with ${exitCode ?? 'a signal'}`);
    const { oom } = report;
    if (!expectRecognised(judge, oom, truth.requestedBytes)) return;
    judge.expect('another process is the cause', oom.cause === 'other-process', oom.cause);
    const name = 'it is named';
    const named = oom.pids.includes(stranger.pid) && !oom.pids.includes(truth.pid);
    if (!rig.machine.listsOurPids) judge.notShown(name, PIDS_HIDDEN);
    else judge.expect(name, named, `[${oom.pids.join()}], against ${stranger.pid}`);
  },
};

/**
 * The job takes most of the card itself, and `monitor.explainOom` is given its traceback.
 * @type {Step}
 */
export const oomAlone = {
  name: 'oom-alone',
  limitSeconds: 45,
  async run(rig, judge) {
    const monitor = await rig.monitor({ watch: true });
    const finish = await rig.record(monitor);
    const { memoryUsedBytes, memoryTotalBytes } = await readCard(monitor);
    const job = await rig.workload();
    await job.call('hold_share', { share: 0.7 });
    const truth = /** @type {{ text: string | null, requestedBytes: number, capacityBytes: number }} */ (
      await job.call('run_out_of_memory')
    );
    judge.keep({ truth });
    if (truth.text === null) {
      judge.notShown(RECOGNISED, NO_ERROR);
      return;
    }
    const oom = await monitor.explainOom(truth.text);
    judge.keep({ oom });
    await finish();

    if (!expectRecognised(judge, oom, truth.requestedBytes)) return;
    expectPrinted(judge, "and the card's size", oom.capacityBytes, truth.capacityBytes);
    const { index } = rig.machine.card;
    judge.expect(
      'on the right card',
      oom.device === index,
      `GPU ${oom.device ?? 'unknown'}, against ${index}`,
    );
    const name = 'the workload is the cause';
    const takenShare = (memoryUsedBytes ?? 0) / (memoryTotalBytes ?? Infinity);
    if (takenShare <= ALONE_SHARE) judge.expect(name, oom.cause === 'workload-too-large', oom.cause);
    else
      judge.notShown(
        name,
        `others held ${Math.round(100 * takenShare)}% of the card; gpuscope says ${oom.cause}`,
      );
  },
};
