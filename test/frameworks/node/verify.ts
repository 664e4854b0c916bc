// Checks the Node jobs' truths against each framework's own counters, with no gpuscope involved.
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { CACHE } from '../../../scripts/conda.js';
import type { Job } from '../job.js';
import { forEachPaced } from '../pool.js';
import { commandOf, execute } from '../run-job.js';
import { leakingLinesOf, unexpectedEnding } from '../score.js';
import { simulateMachine } from '../simulated-machine.js';
import { installNodeFrameworks, nodeJobs } from './jobs.js';

interface Reading {
  bytes: number;
  largestLine?: number;
}

const root = join(import.meta.dirname, '..');
const MIB = 2 ** 20;
/** From the second quarter of a run to the last. The smallest leak here is about twice this. */
const LEAK_BYTES = 20 * MIB;

function floorBytes(readings: Reading[], quarter: number): number {
  const part = readings.slice(((quarter - 1) * readings.length) / 4, (quarter * readings.length) / 4);
  return Math.min(...part.map(({ bytes }) => bytes));
}

async function check(job: Job): Promise<{ holds: boolean; found: string }> {
  const [framework = ''] = job.name.split('/');
  const launcher = ['--expose-gc', join(root, 'node/witness.js'), framework];
  const machine = simulateMachine(job);
  const command = commandOf({ ...job, launcher }, { root, python: '' });
  const logFile = join(CACHE, 'truths', `${job.name}.txt`);
  const ending = await execute(command, machine.env, logFile).finally(machine.close);
  const problem = unexpectedEnding(job.truth, ending);
  if (problem !== undefined) return { holds: false, found: problem };

  const readings = JSON.parse(/^witness: (.*)$/m.exec(ending.output)?.[1] ?? '[]') as Reading[];
  const growthBytes = floorBytes(readings, 4) - floorBytes(readings, 2);
  const found = `its floor moved by ${(growthBytes / MIB).toFixed(1)} MiB`;
  if (!job.truth.leak) return { holds: growthBytes <= LEAK_BYTES, found };
  // Not the very last reading, which may catch the job's shutdown.
  const line = readings.at(-3)?.largestLine ?? NaN;
  const isMarked = leakingLinesOf(readFileSync(join(root, job.file), 'utf8')).includes(line);
  return { holds: growthBytes > LEAK_BYTES && isMarked, found: `${found}, most from line ${line}` };
}

installNodeFrameworks();
const jobs = nodeJobs.filter(({ inProcess }) => !inProcess);
await forEachPaced(jobs, { parallel: 2 * availableParallelism(), staggerMs: 0 }, async (job) => {
  const { holds, found } = await check(job);
  console.log(`${holds ? 'true ' : 'FALSE'}  ${job.name}: ${found}`);
  if (!holds) process.exitCode = 1;
});
