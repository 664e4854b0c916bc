import { readFileSync, rmSync } from 'node:fs';
import { parseJson, pythonScript } from '../programs.js';
import { PIDS_HIDDEN } from '../rig.js';
import { GIB, show } from '../units.js';

/** The most that a CUDA context and its libraries hold outside PyTorch's pool. */
const CONTEXT_BYTES = 1.25 * GIB;
/** The energy counter moves about every 100 ms, and each of the two readers has two ends. */
const COUNTER_LAG_SECONDS = 0.4;

/**
 * Runs python/job.py under `gpuscope run`. The job's one line of output is the truth about itself.
 * @param {import('../rig.js').Rig} rig
 * @param {import('../judge.js').Judge} judge
 */
async function wrapJob(rig, judge) {
  const { recording, python } = rig.order;
  const reportFile = `${recording}.json`;
  const job = [python, pythonScript('job.py'), '4'];
  const { exitCode, stdout, stderr } = await rig.gpuscope(
    'run',
    '--report',
    reportFile,
    '-o',
    recording,
    '--',
    ...job,
  );
  judge.keep({ exitCode, stdout, stderr });
  try {
    const report = /** @type {import('gpuscope').Report} */ (parseJson(readFileSync(reportFile, 'utf8')));
    judge.keep({ report });
    return { exitCode, report, truth: parseJson(stdout) };
  } catch (cause) {
    throw new Error(`gpuscope run left no report, or not the job's output alone:\n${stdout}${stderr}`, {
      cause,
    });
  } finally {
    rmSync(reportFile, { force: true });
  }
}

/** @type {import('../rig.js').Step} */
export const wrapped = {
  name: 'wrapped',
  limitSeconds: 50,
  async run(rig, judge) {
    const pynvml = await rig.pynvml();
    const joules = async () => ('read' in pynvml ? ((await pynvml.read()).energyJoules ?? NaN) : NaN);
    const beganMs = performance.now();
    const joulesBefore = await joules();
    const { exitCode, report, ...job } = await wrapJob(rig, judge);
    const usedJoules = (await joules()) - joulesBefore;
    const outsideSeconds = Math.max(0, performance.now() - beganMs - report.durationMs) / 1000;
    const truth = /** @type {{ pid: number, reservedBytes: number }} */ (job.truth);
    const [card] = report.devices;

    judge.expect(
      'a wrapped job keeps its exit code and its output',
      exitCode === 0,
      `it exited with ${exitCode ?? 'a signal'}`,
    );
    const phases = report.phases.map(({ name }) => name).join(', ');
    judge.expect('its phases are in the report', phases === 'load, train, exit', phases || 'none');

    // pynvml also counts the moments in which gpuscope starts and ends, at no more than the peak power.
    const marginJoules = (outsideSeconds + COUNTER_LAG_SECONDS) * (card?.peakPowerWatts ?? 0);
    judge.near("its energy agrees with pynvml's counter", card?.energyJoules, {
      truth: usedJoules,
      tolerance: marginJoules,
      unit: 'J',
    });

    const name = "its own peak is PyTorch's pool and a context";
    if (!rig.machine.listsOurPids) {
      judge.notShown(name, PIDS_HIDDEN);
      return;
    }
    const peakBytes = card?.subject?.peakMemoryBytes ?? NaN;
    const outsideBytes = peakBytes - truth.reservedBytes;
    const detail = `${show(peakBytes, 'bytes')}, with a pool of ${show(truth.reservedBytes, 'bytes')}`;
    judge.expect(name, outsideBytes >= 0 && outsideBytes <= CONTEXT_BYTES, detail);
    const pids = report.processes.filter(({ subject }) => subject).map(({ pid }) => pid);
    judge.expect(
      'its process alone is the job',
      pids.join() === String(truth.pid),
      `[${pids.join()}], against ${truth.pid}`,
    );
  },
};
