import { availableParallelism, release } from 'node:os';
import { messageOf, parseJson, runProgram } from '../programs.js';
import { memoryOf } from '../references.js';
import { GIB, show } from '../units.js';

/** @import { Rig, Step } from '../rig.js' */

/** The workloads take less, and so do most of the suite's jobs. */
const NEEDED_BYTES = 3.5 * GIB;

/** @param {Rig} rig */
async function chooseCard(rig) {
  const { device, simulated } = rig.order;
  const named = device === undefined ? undefined : [/^\d+$/.test(device) ? Number(device) : device];
  const monitor = await rig.monitor({ devices: named ?? 'visible' });
  if (monitor.simulated && !simulated) {
    throw new Error('GPUSCOPE_NVML names the simulator. Unset it, or use --rehearse.');
  }
  const { devices } = await monitor.snapshot();
  const [card] = devices
    .filter(({ status, uuid }) => status === 'ok' && uuid !== null)
    .sort((a, b) => (b.memoryFreeBytes ?? 0) - (a.memoryFreeBytes ?? 0));
  if (card) return card;
  const states = devices.map(({ index, status }) => `GPU ${index} is ${status}`);
  throw new Error(states.join(', ') || 'The driver lists none that CUDA_VISIBLE_DEVICES allows.');
}

/**
 * Chooses the card, tries PyTorch on it, and learns what the driver hides here.
 * @type {Step}
 */
export const machine = {
  name: 'machine',
  // The first import of PyTorch from a cold disk can take a minute.
  limitSeconds: 150,
  async run(rig, judge) {
    const { order } = rig;
    judge.keep({ host: { node: process.version, kernel: release(), cores: availableParallelism() } });
    let card;
    try {
      card = await chooseCard(rig);
    } catch (error) {
      judge.keep({ noCard: true });
      judge.expect('there is a card', false, `No usable NVIDIA card was found. ${messageOf(error)}`);
      const listed = await runProgram([...order.smi, '-L'], 15_000);
      if (listed.exitCode === 0) judge.figure('nvidia-smi lists', listed.stdout);
      return;
    }
    judge.expect(
      'there is a card',
      true,
      `GPU ${card.index}, ${card.name ?? '?'}, driver ${card.driverVersion ?? '?'}`,
    );
    order.machine = { card, listsOurPids: false, exclusive: false };
    process.env.CUDA_VISIBLE_DEVICES = card.uuid ?? '';

    const doctor = await rig.gpuscope('doctor', '--json');
    judge.expect(
      'gpuscope doctor runs',
      doctor.exitCode === 0,
      doctor.stderr || 'its answer is in results.json',
    );
    if (doctor.exitCode === 0) judge.keep({ doctor: parseJson(doctor.stdout) });

    if (card.memoryFreeBytes !== null && card.memoryFreeBytes < NEEDED_BYTES) {
      const [free, needed] = [show(card.memoryFreeBytes, 'bytes'), show(NEEDED_BYTES, 'bytes')];
      judge.expect('the card has room', false, `${free} is free, and the workloads need ${needed}`);
      return;
    }

    const workload = await rig.workload();
    await workload.call('load_model');
    judge.expect('PyTorch trains on it', true, `PyTorch ${workload.torch}, Python ${workload.python}`);

    const { readers } = await rig.references();
    const seen = await Promise.all(readers.map((reader) => reader.read().catch(() => ({ processes: null }))));
    const listsOurPids = seen.some((reading) => memoryOf(reading, workload.pid) !== null);
    const exclusive = readers.some((reader) => 'exclusive' in reader && reader.exclusive);
    judge.figure(
      'process lists',
      listsOurPids ? 'show our PIDs and their memory' : 'hide our PIDs or their memory',
    );
    judge.keep({ machine: { card, listsOurPids, exclusive }, workloadPid: workload.pid, seen });
  },
};
