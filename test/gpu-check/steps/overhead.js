import { analyze } from 'gpuscope';
import { mean, slowdownPercent } from '../statistics.js';
import { show } from '../units.js';

/**
 * @import { Judge } from '../judge.js'
 * @import { PythonServer } from '../programs.js'
 * @import { Rig, Step } from '../rig.js'
 * @typedef {'none' | 'defaults' | '1 kHz'} Profiler
 * @typedef {{ stepsPerSecond: number, ticksPerSecond: number }} Run
 * @typedef {Record<Profiler, Run>} Round
 * @typedef {{ model: object, blocks: number, runSeconds: number, targetPercent?: number }} Plan
 */

/**
 * A block has every order once, so that neither a drift nor the run before favours any profiler.
 * @type {Profiler[][]}
 */
const BLOCK = [
  ['none', 'defaults', '1 kHz'],
  ['defaults', '1 kHz', 'none'],
  ['1 kHz', 'none', 'defaults'],
  ['none', '1 kHz', 'defaults'],
  ['1 kHz', 'defaults', 'none'],
  ['defaults', 'none', '1 kHz'],
];
/** Not timed: the card comes back up to speed after the pause between two runs. */
const LEAD_SECONDS = 0.15;
const WARM_UP_SECONDS = 4;
const WIND_UP_MS = 3000;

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
  const bare = mean(rounds.map(({ none }) => none.stepsPerSecond));
  judge.figure('with no profiler', `${show(bare, 'steps/s')}, over ${rounds.length} rounds`);
  for (const profiler of /** @type {const} */ (['defaults', '1 kHz'])) {
    const slowdown = slowdownPercent(
      rounds.map((round) => [round.none.stepsPerSecond, round[profiler].stepsPerSecond]),
    );
    const { estimate, low, high } = slowdown;
    const rate = show(mean(rounds.map((round) => round[profiler].ticksPerSecond)), 'Hz');
    const detail = `${estimate.toFixed(2)}% slower (95% interval ${low.toFixed(2)} to ${high.toFixed(2)}), sampling at ${rate}`;
    judge.keep({ [`slowdownPercent, ${profiler}`]: slowdown });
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
    const { quick, deadlineMs } = rig.order;
    const { blocks, runSeconds } = quick ? { blocks: 1, runSeconds: 0.2 } : plan;
    const [monitor, workload] = await Promise.all([rig.monitor(), rig.workload()]);
    await workload.call('load_model', { ...model });
    // Only the warm-up is recorded: a recorder is a profiler.
    const finish = await rig.record(monitor, { intervalMs: 1 });
    await workload.call('train', { seconds: quick ? 0.5 : WARM_UP_SECONDS });
    await finish();

    /** @type {Round[]} */
    const rounds = [];
    let blockMs = 1000 * BLOCK.flat().length * (LEAD_SECONDS + runSeconds);
    for (let block = 0; block < blocks && Date.now() + blockMs + WIND_UP_MS < deadlineMs; block++) {
      const beganMs = Date.now();
      for (const order of BLOCK) {
        /** @type {Partial<Round>} */
        const round = {};
        for (const profiler of order)
          round[profiler] = await timeRun(monitor, workload, profiler, runSeconds);
        rounds.push(/** @type {Round} */ (round));
        judge.keep({ rounds });
      }
      blockMs = Date.now() - beganMs;
    }
    if (rounds.length === 0) judge.notShown('throughput', 'no time was left for it');
    else judgeSlowdown(judge, rounds, targetPercent);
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
