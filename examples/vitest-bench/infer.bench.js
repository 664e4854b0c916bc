// A vitest benchmark that also writes a memory report, to be held against a stored baseline:
//
//   npx vitest bench --run --root examples/vitest-bench
//   npx gpuscope compare examples/vitest-bench/baseline.json report.json --max-increase peak=5%
//
// baseline.json is from the simulator. Replace it with a report.json of your own model.
import { writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { bench } from 'vitest';
import { openGpu } from '../support/gpu.js';

const MiB = 2 ** 20;
const { BATCH_SIZE = '32', REPORT = 'report.json' } = process.env;

const { monitor, allocate, close } = await openGpu({});

/** Your model goes here. */
async function infer() {
  const activations = allocate(Number(BATCH_SIZE) * 64 * MiB);
  await sleep(40);
  activations.free();
}

/** @type {import('gpuscope').RunningScope | undefined} */
let scope;

// vitest calls `setup` and `teardown` around the warm-up and around the run. It never calls `beforeAll` or `afterAll`.
bench('infer', infer, {
  async setup(_task, mode) {
    if (mode === 'run') scope = await monitor.start({ intervalMs: 2 });
  },
  async teardown() {
    if (!scope) return;
    await writeFile(REPORT, JSON.stringify(await scope.stop()));
    await close();
  },
});
