import { parseJson } from '../programs.js';
import { median, quantile } from '../statistics.js';
import { show } from '../units.js';

/**
 * @import { Metric, Monitor } from 'gpuscope'
 * @import { Judge } from '../judge.js'
 * @import { PythonServer } from '../programs.js'
 * @import { Rig } from '../rig.js'
 * @typedef {{ call: string, problem: string | null, costMs: number | null }} CallCheck
 */

/**
 * The sensors that move with load, by the name of their call, with the metric that each one feeds.
 * @type {Record<string, Metric>}
 */
const SENSORS = {
  utilization: 'utilizationPercent',
  power: 'powerWatts',
  'instant power': 'powerWatts',
  energy: 'energyJoules',
  'SM clock': 'smClockMhz',
  temperature: 'temperatureCelsius',
};
const LEAST_GAPS = 5;

/**
 * @param {Rig} rig
 * @param {Judge} judge
 * @param {PythonServer | undefined} witness
 */
async function timeCalls(rig, judge, witness) {
  const doctor = await rig.gpuscope('doctor', '--json');
  if (doctor.exitCode !== 0) throw new Error(`gpuscope doctor failed: ${doctor.stderr}`);
  const calls =
    /** @type {{ devices: { calls: CallCheck[] }[] }} */ (parseJson(doctor.stdout)).devices[0]?.calls ?? [];
  const costsMs = /** @type {Record<string, number[] | undefined>} */ (
    (await witness?.call('time_calls', { most_calls: 200, most_seconds: 0.25 })) ?? {}
  );
  const latencies = calls.map(({ call, problem, costMs }) => {
    const instant = call === 'power' && rig.machine.card.powerSource === 'instant';
    const costs = costsMs[instant ? 'instant power' : call] ?? [];
    const pynvml = { calls: costs.length, medianMs: median(costs), p99Ms: quantile(costs, 0.99) };
    const ours = problem ?? show(costMs ?? NaN, 'ms');
    const theirs = `; through pynvml ${show(pynvml.medianMs, 'ms')}, 99th percentile ${show(pynvml.p99Ms, 'ms')}`;
    judge.figure(`latency of ${call}`, ours + (costs.length > 0 ? theirs : ''));
    return { call, problem, costMs, pynvml };
  });
  judge.keep({ latencies });
  if (!witness) return;
  const answered = latencies.filter(({ pynvml }) => pynvml.calls > 0);
  const broken = answered.filter(({ problem }) => problem !== null).map(({ call }) => call);
  judge.expect(
    'gpuscope can make every call that pynvml can',
    answered.length > 0 && broken.length === 0,
    broken.length > 0 ? `not ${broken.join(', ')}` : `${answered.length} calls`,
  );
}

/**
 * How often gpuscope reads each sensor when it is asked for all that it can give.
 * @param {Monitor} monitor
 */
async function readingPeriods(monitor) {
  let ticks = 0;
  for await (const { timeMs, devices } of monitor.batches({ intervalMs: 1 })) {
    if ((ticks += timeMs.length) > 200) return devices[0]?.readEveryMs ?? {};
  }
  return {};
}

/**
 * gpuscope carries a reading forward between its own reads, so only pynvml can see the sensor's period.
 * @param {Monitor} monitor
 * @param {Judge} judge
 * @param {PythonServer} witness
 * @param {number} seconds
 */
async function timeRefreshes(monitor, judge, witness, seconds) {
  const { changesMs, pollMs } = /** @type {{ changesMs: Record<string, number[]>, pollMs: number }} */ (
    await witness.call('watch_changes', { names: Object.keys(SENSORS), seconds })
  );
  const readEveryMs = await readingPeriods(monitor);
  const refreshes = Object.entries(SENSORS).map(([sensor, metric]) => {
    const times = changesMs[sensor] ?? [];
    const gapsMs = times.slice(1).map((timeMs, before) => timeMs - (times[before] ?? NaN));
    // A refresh that repeats the value is not seen, so long gaps are multiples of the period.
    const periodMs = gapsMs.length >= LEAST_GAPS ? quantile(gapsMs, 0.25) : null;
    const found =
      periodMs === null
        ? `not shown, as it ${sensor in changesMs ? `changed only ${times.length} times` : 'cannot be read'}`
        : `${show(periodMs, 'ms')} ± ${show(pollMs, 'ms')}, or a fraction of that, from ${times.length} changes`;
    const ours = readEveryMs[metric];
    judge.figure(
      `refresh of ${sensor}`,
      found + (ours ? `; gpuscope reads it every ${show(ours, 'ms')}` : ''),
    );
    return { sensor, periodMs, readEveryMs: ours, gapsMs: gapsMs.slice(0, 200).map(Math.round) };
  });
  judge.keep({ pollMs, refreshes });
}

/** @type {import('../rig.js').Step} */
export const sensors = {
  name: 'sensors',
  limitSeconds: 55,
  async run(rig, judge) {
    const monitor = await rig.monitor();
    const finish = await rig.record(monitor);
    const [pynvml, workload] = await Promise.all([rig.pynvml(), rig.workload()]);
    await workload.call('load_model');
    const witness = 'server' in pynvml ? pynvml.server : undefined;
    if ('problem' in pynvml) judge.notShown("the sensors' refresh periods", pynvml.problem);
    await workload.during('flicker_until_asked', async () => {
      await timeCalls(rig, judge, witness);
      if (witness) await timeRefreshes(monitor, judge, witness, rig.order.quick ? 3 : 10);
    });
    await finish();
  },
};
