import { mean } from '../statistics.js';
import { show } from '../units.js';
import { LEAD_SECONDS, meanRate, slowdownOf, timeRounds } from './rounds.js';

/** At the published 4.5 ms a list, the slower rate is about the default budget. */
const INTERVALS_MS = { 'no lists': undefined, 'lists at 10 Hz': 100, 'lists at 50 Hz': 20 };
const NAMES = /** @type {const} */ (['no lists', 'lists at 10 Hz', 'lists at 50 Hz']);

/**
 * What holding the driver's lock costs a step. A steady loop changes no memory, so it would prompt hardly any list.
 * @type {import('../rig.js').Step}
 */
export const listCost = {
  name: 'list-cost',
  limitSeconds: 45,
  async run(rig, judge) {
    const [monitor, workload] = await Promise.all([rig.monitor(), rig.workload()]);
    await workload.call('load_model', { width: 1024, batch_size: 256 });
    await workload.call('train', { seconds: 1 });
    const rounds = await timeRounds(
      rig,
      judge,
      { names: NAMES, blocks: 2, runSeconds: 0.5 },
      async (name, seconds) => {
        const stop = new AbortController();
        const processIntervalMs = INTERVALS_MS[name];
        const metrics = /** @type {const} */ ([processIntervalMs ? 'processes' : 'memoryUsedBytes']);
        const beganMs = performance.now();
        const stream = monitor.batches({ metrics, processIntervalMs, signal: stop.signal });
        const timed = await workload
          .call('train', { seconds, lead_seconds: LEAD_SECONDS })
          .finally(() => stop.abort());
        const elapsedMs = performance.now() - beganMs;
        let lists = 0;
        for await (const { processes } of stream) lists += processes.length;
        return {
          .../** @type {{ stepsPerSecond: number }} */ (timed),
          listsPerSecond: (1000 * lists) / elapsedMs,
        };
      },
    );
    if (rounds.length === 0) return;
    judge.figure(
      'with no lists',
      `${show(meanRate(rounds, 'no lists'), 'steps/s')}, over ${rounds.length} rounds`,
    );
    for (const name of NAMES.slice(1)) {
      const { estimate, text } = slowdownOf(judge, rounds, 'no lists', name);
      const rate = mean(rounds.map((round) => round[name].listsPerSecond));
      const lostMs = (10 * estimate) / rate;
      judge.figure(
        `with ${name}`,
        `${text}, at ${show(rate, 'Hz')}: ${lostMs.toFixed(2)} ms of training a list`,
      );
    }
  },
};
