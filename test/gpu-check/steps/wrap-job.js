import { readFileSync, rmSync } from 'node:fs';
import { parseJson, pythonScript } from '../programs.js';

/**
 * Runs python/job.py under `gpuscope run`. The job's one line of output is the truth about itself.
 * @param {import('../rig.js').Rig} rig
 * @param {import('../judge.js').Judge} judge
 * @param {string[]} args
 */
export async function wrapJob(rig, judge, ...args) {
  const { recording, python } = rig.order;
  const reportFile = `${recording}.json`;
  const job = [python, pythonScript('job.py'), ...args];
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
    return { exitCode, stderr, report, truth: parseJson(stdout) };
  } catch (cause) {
    throw new Error(`gpuscope run left no report, or not the job's output alone:\n${stdout}${stderr}`, {
      cause,
    });
  } finally {
    rmSync(reportFile, { force: true });
  }
}
