import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { fit } from '../../lib/index.js';
import { installPyTorch, PYTHON } from '../frameworks/pytorch/install.js';
import { pytorchJobs } from '../frameworks/pytorch/jobs.js';
import { commandOf } from '../frameworks/run-job.js';
import { simulateMachine } from '../frameworks/simulated-machine.js';

beforeAll(installPyTorch, 1_800_000);

// `npm run test:frameworks:truths` finds each job's true size with no gpuscope.
const wanted = new RegExp(process.env.FIT_JOBS ?? 'room-to-spare$');
const jobs = pytorchJobs.filter(({ name, truth }) => truth.largestBatchSize && wanted.test(name));

test.each(jobs)(
  'fit finds the largest batch of $name in at most six trials',
  async (job) => {
    const machine = simulateMachine(job);
    onTestFinished(() => machine.close());
    const tools = { root: join(import.meta.dirname, '../frameworks'), python: PYTHON };
    const [command, ...args] = commandOf({ ...job, batchSize: undefined }, tools);
    const env = { ...process.env, ...machine.env, ...job.env };
    const { largestPassed, recommended, trials } = await fit(command, [...args, '--batch-size', '{}'], {
      env,
    });
    const searched = trials.filter(({ purpose }) => purpose === 'search').map(({ size }) => size);
    console.log(`${job.name}: tried ${searched.join(', ')}; recommended ${recommended}`);
    expect(largestPassed).toBe(job.truth.largestBatchSize);
    expect(searched.length).toBeLessThanOrEqual(6);
    expect(recommended).toBeLessThan(largestPassed);
  },
  900_000,
);
