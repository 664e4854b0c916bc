// Checks the PyTorch jobs' truths with no gpuscope involved: `npm run test:frameworks:truths [-- NAMES]`.
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, join } from 'node:path';
import { CACHE } from '../../../scripts/conda.js';
import type { Job } from '../job.js';
import { forEachPaced } from '../pool.js';
import { commandOf, type Ending, execute } from '../run-job.js';
import { leakingLinesOf, ranOutOfMemory, unexpectedEnding } from '../score.js';
import { simulateMachine } from '../simulated-machine.js';
import { installPyTorch, PYTHON } from './install.js';
import { pytorchJobs } from './jobs.js';

interface Growth {
  growthBytes: number;
  line: string | null;
}

const root = join(import.meta.dirname, '..');

/** Over a fifth of a run. The smallest leak here is about three times this. */
const LEAK_BYTES = 20 * 2 ** 20;

async function runAlone(job: Job): Promise<Ending> {
  const machine = simulateMachine(job);
  // Memory does not depend on how long the kernels take.
  const env = { ...machine.env, ...job.env, STANDIN_KERNEL_US: '0' };
  const logFile = join(CACHE, 'truths', `${job.name}.txt`);
  return execute(commandOf(job, { root, python: PYTHON }), env, logFile).finally(machine.close);
}

async function checkLeak(job: Job): Promise<string[]> {
  const { truth } = job;
  const program = join(root, job.file);
  const ending = await runAlone({ ...job, file: 'pytorch/witness.py', args: [program, ...(job.args ?? [])] });
  const problem = unexpectedEnding(truth, ending);
  if (problem !== undefined) return [problem];
  const ranks = [...ending.output.matchAll(/^witness: (.*)$/gm)].map(
    ([, json = '']) => JSON.parse(json) as Growth,
  );
  const [most] = ranks.sort((a, b) => b.growthBytes - a.growthBytes);
  if (!most) return ['the witness printed nothing'];
  if (most.growthBytes > LEAK_BYTES !== truth.leak)
    return [`live memory grew by ${most.growthBytes} bytes late in the run`];
  const marked = leakingLinesOf(readFileSync(program, 'utf8')).map((line) => `${basename(program)}:${line}`);
  return !truth.leak || marked.includes(most.line ?? '')
    ? []
    : [`${most.line} grew most, and is not marked LEAK`];
}

async function fits(job: Job, batchSize: number): Promise<boolean> {
  if (batchSize === 0) return true;
  const ending = await runAlone({ ...job, batchSize });
  if (ending.exitCode === 0 || ranOutOfMemory(ending)) return ending.exitCode === 0;
  throw new Error(`${job.name} failed at batch ${batchSize}, and not for want of memory:\n${ending.output}`);
}

/** Runs the stated size and the next. If the statement is false, it goes on to find the true one. */
async function checkLargestBatch(job: Job): Promise<string[]> {
  const stated = job.truth.largestBatchSize;
  if (stated === undefined) return [];
  let [low, high] = (await fits(job, stated)) ? [stated, stated + 1] : [0, stated];
  for (let step = 2; low >= stated && (await fits(job, high)); step *= 2) [low, high] = [high, high + step];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (await fits(job, middle)) low = middle;
    else high = middle;
  }
  return low === stated ? [] : [`the largest batch is ${low}, not ${stated}`];
}

const filters = process.argv.slice(2);
const jobs = pytorchJobs.filter(
  ({ name }) => filters.length === 0 || filters.some((part) => name.includes(part)),
);
if (jobs.length === 0) throw new Error(`No job has ${filters.join(' or ')} in its name.`);
installPyTorch();
await forEachPaced(jobs, { parallel: availableParallelism(), staggerMs: 0 }, async (job) => {
  const problems = [...(await checkLeak(job)), ...(await checkLargestBatch(job))];
  console.log(problems.length > 0 ? `FALSE  ${job.name}: ${problems.join('; ')}` : `true   ${job.name}`);
  if (problems.length > 0) process.exitCode = 1;
});
