// A service that serves requests, 8 at once. Arguments: profile or phase; seconds; the budget for lists.
import { setTimeout as sleep } from 'node:timers/promises';
import { open } from 'gpuscope';
import { allocate } from 'gpuscope/testing';
import { answer, cpuUs } from './measure.js';

const AT_ONCE = 8;
const MIB = 2 ** 20;
const [, , kind, seconds, budgetPercent] = process.argv;
const options = { processBudgetPercent: Number(budgetPercent) };

const monitor = await open();
allocate(1024 * MIB);
const scope = kind === 'phase' ? await monitor.start(options) : undefined;
/** @type {number[]} */
const addedMs = [];

/** A request holds some memory for 20 to 32 ms. @param {number} number */
async function serve(number) {
  let workMs = 0;
  const work = async () => {
    const startMs = performance.now();
    const held = allocate((1 + (number % 31)) * 2 * MIB);
    await sleep(20 + (number % 13));
    held.free();
    workMs = performance.now() - startMs;
  };
  const startMs = performance.now();
  await (scope ? scope.phase('request', work) : monitor.profile(work, options));
  addedMs.push(performance.now() - startMs - workMs);
}

const startUs = cpuUs();
const startMs = performance.now();
let requests = 0;
await Promise.all(
  Array.from({ length: AT_ONCE }, async () => {
    while (performance.now() - startMs < Number(seconds) * 1000) await serve(requests++);
  }),
);
await scope?.stop();
addedMs.sort((a, b) => a - b);
answer({
  elapsedMs: performance.now() - startMs,
  cpuUsPerRequest: (cpuUs() - startUs) / requests,
  addedP50Ms: addedMs[addedMs.length >> 1],
  addedP99Ms: addedMs[Math.floor(0.99 * addedMs.length)],
});
await monitor.close();
