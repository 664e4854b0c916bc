import { setTimeout as sleep } from 'node:timers/promises';
import { memoryOf } from '../references.js';
import { PIDS_HIDDEN, readCard } from '../rig.js';
import { median } from '../statistics.js';
import { GIB, MIB, show } from '../units.js';

/**
 * @import { Monitor } from 'gpuscope'
 * @import { Judge } from '../judge.js'
 * @import { PythonServer } from '../programs.js'
 * @import { Reading } from '../references.js'
 */

const BLOCK_BYTES = GIB;
/** The driver adds page tables, in pages of 2 MiB. */
const BLOCK_TOLERANCE_BYTES = 8 * MIB;
const SPIKE_BYTES = GIB;
/** A missed spike is wrong by its whole height; this much is a desktop's drift. */
const SPIKE_TOLERANCE_BYTES = SPIKE_BYTES / 10;
const SPIKE_SECONDS = 0.02;
const SPIKES = 10;
/** The driver may give memory back a moment after it is freed, which would raise the next baseline. */
const BETWEEN_SPIKES_MS = 200;

/**
 * @param {(number | null)[]} values before and after
 */
function growth([before = null, after = null]) {
  return before === null || after === null ? null : after - before;
}

/**
 * How much of the card's growth between two readings, by the reference, was not the block.
 * @param {Reading[]} readings
 * @param {number} pid
 */
function othersGrowth(readings, pid) {
  const card = growth(readings.map((reading) => reading.memoryUsedBytes)) ?? BLOCK_BYTES;
  return Math.abs(card - (growth(readings.map((reading) => memoryOf(reading, pid))) ?? BLOCK_BYTES));
}

/**
 * @param {Monitor} monitor
 * @param {PythonServer} workload
 * @param {Judge} judge
 */
async function catchSpikes(monitor, workload, judge) {
  const spikes = [];
  while (spikes.length < SPIKES) {
    await sleep(BETWEEN_SPIKES_MS);
    const spike = () => workload.call('spike', { size_bytes: SPIKE_BYTES, seconds: SPIKE_SECONDS });
    const { result, report } = await monitor.profile(spike, { intervalMs: 1 });
    const { longestMs } = /** @type {{ longestMs: number }} */ (result);
    spikes.push({ longestMs, heightBytes: report.devices[0]?.peakAboveBaselineBytes ?? NaN });
  }
  judge.keep({ spikes });
  const heights = spikes.map(({ heightBytes }) => heightBytes);
  judge.near("a 20 ms spike shows in the card's peak", Math.max(...heights), {
    truth: SPIKE_BYTES,
    tolerance: SPIKE_TOLERANCE_BYTES,
    unit: 'bytes',
  });
  const caught = heights.filter((bytes) => bytes >= SPIKE_BYTES - SPIKE_TOLERANCE_BYTES).length;
  const length = show(median(spikes.map(({ longestMs }) => longestMs)), 'ms');
  const detail = `${caught} of ${SPIKES} at 1 kHz; with allocating and freeing, each took about ${length}`;
  judge.timing.expect('every spike shows', caught === SPIKES, detail);
}

/** @type {import('../rig.js').Step} */
export const allocation = {
  name: 'allocation',
  limitSeconds: 45,
  async run(rig, judge) {
    const monitor = await rig.monitor();
    const finish = await rig.record(monitor);
    const [pynvml, workload] = await Promise.all([rig.pynvml(), rig.workload()]);
    const read = () => Promise.all([readCard(monitor), 'read' in pynvml ? pynvml.read() : []]);
    const [before, referenceBefore] = await read();
    await workload.call('hold', { size_bytes: BLOCK_BYTES });
    const [after, referenceAfter] = await read();
    await workload.call('release');
    const reference = [referenceBefore, referenceAfter].flat();
    judge.keep({ pid: workload.pid, before, after, reference });

    /** @type {Parameters<Judge['near']>[2]} */
    const block = { truth: BLOCK_BYTES, tolerance: BLOCK_TOLERANCE_BYTES, unit: 'bytes' };
    judge.near('an allocation shows on the card', growth([before.memoryUsedBytes, after.memoryUsedBytes]), {
      ...block,
      unsteadiness: othersGrowth(reference, workload.pid),
    });
    const name = 'it is attributed to its PID';
    if (!rig.machine.listsOurPids) judge.notShown(name, PIDS_HIDDEN);
    else judge.near(name, growth([before, after].map((card) => memoryOf(card, workload.pid))), block);

    await catchSpikes(monitor, workload, judge);
    await finish();
  },
};
