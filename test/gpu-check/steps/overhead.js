import { analyze } from 'gpuscope';
import { mean } from '../statistics.js';
import { show } from '../units.js';
import { LEAD_SECONDS, meanRate, slowdownOf, timeRounds } from './rounds.js';

/**
 * @import { Judge } from '../judge.js'
 * @import { PythonServer } from '../programs.js'
 * @import { Rig, Step } from '../rig.js'
 * @typedef {'none' | 'defaults' | '1 kHz'} Profiler
 * @typedef {{ stepsPerSecond: number, ticksPerSecond: number }} Run
 * @typedef {Record<Profiler, Run>} Round
 * @typedef {{ model: object, blocks: number, runSeconds: number, targetPercent?: number }} Plan
 */

const PROFILERS = /** @type {const} */ (['none', 'defaults', '1 kHz']);
const WARM_UP_SECONDS = 4;

/**
 * One timed run. A profiler reads every metric and runs every detector; with none, nothing calls the driver.
 * @param {import('gpuscope').Monitor} monitor
 * @param {PythonServer} workload
 * @param {Profiler} profiler
 * @param {number} seconds
 * @returns {Promise<Run>}
 */
async function timeRun(monitor, workload, profiler, seconds) {
  const stop = new AbortController();
  const sampling = { signal: stop.signal, ...(profiler === '1 kHz' && { intervalMs: 1 }) };
  const [timed, report] = await Promise.all([
    workload.call('train', { seconds, lead_seconds: LEAD_SECONDS }).finally(() => stop.abort()),
    profiler === 'none' ? null : analyze(monitor.batches(sampling)),
  ]);
  return {
    .../** @type {{ stepsPerSecond: number }} */ (timed),
    ticksPerSecond: report ? (1000 * (report.devices[0]?.samples ?? 0)) / report.durationMs : 0,
  };
}

/**
 * @param {Judge} judge
 * @param {Round[]} rounds
 * @param {number} [targetPercent]
 */
export function judgeSlowdown(judge, rounds, targetPercent) {
  const bare = meanRate(rounds, 'none');
  judge.figure('with no profiler', `${show(bare, 'steps/s')}, over ${rounds.length} rounds`);
  for (const profiler of /** @type {const} */ (['defaults', '1 kHz'])) {
    const { low, high, text } = slowdownOf(judge, rounds, 'none', profiler);
    const rate = show(mean(rounds.map((round) => round[profiler].ticksPerSecond)), 'Hz');
    const detail = `${text}, sampling at ${rate}`;
    if (profiler !== 'defaults' || targetPercent === undefined) {
      judge.figure(`with ${profiler}`, detail);
      continue;
    }
    const name = `the defaults cost under ${targetPercent}%`;
    if (low < targetPercent && high >= targetPercent)
      judge.timing.notShown(name, `${detail}: too noisy to tell`);
    else judge.timing.expect(name, high < targetPercent, detail);
  }
}

/**
 * @param {Plan} plan
 * @returns {Step['run']}
 */
function measure({ model, targetPercent, ...plan }) {
  return async (rig, judge) => {
    const [monitor, workload] = await Promise.all([rig.monitor(), rig.workload()]);
    await workload.call('load_model', { ...model });
    // Only the warm-up is recorded: a recorder is a profiler.
    const finish = await rig.record(monitor, { intervalMs: 1 });
    await workload.call('train', { seconds: rig.order.quick ? 0.5 : WARM_UP_SECONDS });
    await finish();

    const rounds = await timeRounds(rig, judge, { names: PROFILERS, ...plan }, (profiler, seconds) =>
      timeRun(monitor, workload, profiler, seconds),
    );
    if (rounds.length > 0) judgeSlowdown(judge, rounds, targetPercent);
  };
}

/**
 * An ordinary training loop, which keeps the card busy. Each run spans a heartbeat of the process list.
 * @type {Step}
 */
export const overhead = {
  name: 'overhead',
  limitSeconds: 130,
  run: measure({ model: {}, blocks: 4, runSeconds: 1, targetPercent: 0.5 }),
};

/**
 * The worst case: a model so small that its time goes on calls to the driver. It is too noisy for a target.
 * @type {Step}
 */
export const overheadSmallKernels = {
  name: 'overhead-small-kernels',
  limitSeconds: 50,
  run: measure({ model: { width: 64, batch_size: 16 }, blocks: 1, runSeconds: 1 }),
};
