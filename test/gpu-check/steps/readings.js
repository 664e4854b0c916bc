import { setTimeout as sleep } from 'node:timers/promises';
import { listedPid, memoryOf } from '../references.js';
import { PIDS_HIDDEN, readCard } from '../rig.js';
import { median } from '../statistics.js';
import { MIB } from '../units.js';

/**
 * @import { Judge } from '../judge.js'
 * @import { Reader, Reading } from '../references.js'
 * @import { Unit } from '../units.js'
 * @typedef {{ name: string, unit: Unit, of: (reading: Reading) => number | null, tolerance: (truth: number) => number }} Quantity
 */

/** Utilisation and power average over up to a second, and clocks take a moment to follow the load. */
const SETTLE_MS = 2500;
const ROUNDS = 7;
const LEAST_ROUNDS = 3;
/** Without persistence mode, nvidia-smi can take seconds. */
const ROUNDS_WITHIN_MS = 6000;
const BETWEEN_ROUNDS_MS = 200;
/** nvidia-smi rounds to whole MiB, and the driver hands memory out in pages of two. */
const memoryTolerance = () => 2 * MIB;

/** @type {Quantity[]} */
const CARD_QUANTITIES = [
  { name: 'total memory', unit: 'bytes', of: (card) => card.memoryTotalBytes, tolerance: memoryTolerance },
  { name: 'used memory', unit: 'bytes', of: (card) => card.memoryUsedBytes, tolerance: memoryTolerance },
  // The readers catch different refreshes of these two. The power sensor is itself good to about 5%.
  { name: 'utilisation', unit: '%', of: (card) => card.utilizationPercent, tolerance: () => 5 },
  { name: 'power', unit: 'W', of: (card) => card.powerWatts, tolerance: (watts) => Math.max(2, watts / 20) },
];

/**
 * Every reader in turn, round after round, so that all of them span the same time.
 * @param {Reader[]} readers
 */
async function interleave(readers) {
  await sleep(SETTLE_MS);
  const series = readers.map(({ name }) => ({ name, readings: /** @type {Reading[]} */ ([]) }));
  const endMs = performance.now() + ROUNDS_WITHIN_MS;
  for (let round = 0; round < LEAST_ROUNDS || (round < ROUNDS && performance.now() < endMs); round++) {
    for (const [position, { read }] of readers.entries()) series[position]?.readings.push(await read());
    await sleep(BETWEEN_ROUNDS_MS);
  }
  return series;
}

/**
 * @param {Judge} judge
 * @param {string} state
 * @param {Awaited<ReturnType<typeof interleave>>} series gpuscope's, then the references'
 * @param {Quantity[]} quantities
 */
function compare(judge, state, series, quantities) {
  judge.keep({ [state]: series });
  const [ours, ...references] = series;
  for (const { name, unit, of, tolerance } of quantities) {
    const known = (/** @type {Reading[]} */ all = []) => all.flatMap((reading) => of(reading) ?? []);
    for (const reference of references) {
      const values = known(reference.readings);
      const truth = median(values);
      // In a rehearsal, a busy host leaves the card idle at random.
      (unit === '%' ? judge.timing : judge).near(
        `${name} ${state} agrees with ${reference.name}`,
        median(known(ours?.readings)),
        {
          truth,
          unit,
          tolerance: tolerance(truth),
          unsteadiness: Math.max(...values) - Math.min(...values),
        },
      );
    }
  }
}

/** @type {import('../rig.js').Step} */
export const readings = {
  name: 'readings',
  limitSeconds: 70,
  async run(rig, judge) {
    const monitor = await rig.monitor();
    const finish = await rig.record(monitor);
    const { readers, missing } = await rig.references();
    for (const { name, problem } of missing) judge.notShown(`readings agree with ${name}`, problem);
    const [reference] = readers;
    if (!reference) return;
    const all = [{ name: 'gpuscope', read: () => readCard(monitor) }, ...readers];
    compare(judge, 'at rest', await interleave(all), CARD_QUANTITIES);

    const before = await reference.read();
    const workload = await rig.workload();
    await workload.call('load_model');
    const after = await reference.read();
    const pid = listedPid(workload.pid, before, after);
    const loaded = await workload.during('train_until_asked', () => interleave(all));
    compare(judge, 'under load', loaded, CARD_QUANTITIES.slice(1));
    if (memoryOf(after, pid) === null) {
      judge.notShown('process memory agrees', PIDS_HIDDEN);
    } else {
      const of = (/** @type {Reading} */ reading) => memoryOf(reading, pid);
      compare(judge, 'under load', loaded, [
        { name: 'process memory', unit: 'bytes', of, tolerance: memoryTolerance },
      ]);
    }
    await finish();
  },
};
