import { statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { simulate } from 'gpuscope/testing';
import { GIB, MIB } from '../units.js';

/** @import { CardScenario, Scenario } from 'gpuscope/testing' */

const HERE = fileURLToPath(new URL('.', import.meta.url));
const IDLE = { utilizationPercent: 0, powerWatts: 70 };
const BUSY = { utilizationPercent: 100, powerWatts: 250 };
const POLL_MS = 20;
/** A pause this short is a loaded host that was slow to wake the workload. */
const GRACE_MS = 100;

/**
 * A real process would read as idle on a simulated card, so these cards do not tell utilisation by process.
 * @type {CardScenario}
 */
const CARD = { ...IDLE, unsupported: ['nvmlDeviceGetProcessUtilization'] };
/** @type {CardScenario} */
const LARGE = { ...CARD, architecture: 'hopper', memoryTotalBytes: 80 * GIB };
/** @type {CardScenario} */
const TAKEN = { ...LARGE, processes: [{ outside: true, memoryBytes: 70 * GIB, utilizationPercent: 90 }] };
/** @type {CardScenario} */
const DISPLAY = {
  ...CARD,
  memoryTotalBytes: 8 * GIB,
  processes: [
    {
      name: 'Xorg',
      kind: 'graphics',
      memoryBytes: { shape: 'noise', from: 1.25 * GIB, amplitude: 20 * MIB, everyMs: 700 },
    },
  ],
};

/**
 * The machines to rehearse on. The last card of each has the most room, so the check chooses it.
 * @type {Record<string, Scenario & { cards: CardScenario[] }>}
 */
export const MACHINES = {
  server: { cards: [TAKEN, LARGE], container: 'own-pids' },
  'host-pids': { cards: [LARGE], container: 'host-pids', driver: { version: '535.104.05' } },
  'no-processes': { cards: [LARGE], container: 'no-processes', driver: { version: '550.54.15' } },
  desktop: { cards: [DISPLAY] },
  empty: { cards: [] },
};

/** The stand-ins that can be told to give a wrong value. */
export const STAND_INS = ['nvidia-smi', 'torch'];

/**
 * Builds a simulated machine, and gives the environment that leads gpuscope, pynvml and the stand-ins to it.
 * @param {Scenario & { cards: CardScenario[] }} scenario
 * @param {string} python
 * @param {string} [wrong]
 */
export function stageRehearsal(scenario, python, wrong = '') {
  const machine = simulate(scenario);
  const folder = dirname(machine.library);
  const card = machine.cards.at(-1);

  // A real process cannot load the simulated card, so the stand-in dates this file to when its kernels end.
  const busyFile = join(folder, 'busy-until');
  writeFileSync(busyFile, '');
  let load = IDLE;
  const timer = setInterval(() => {
    const next = Date.now() < statSync(busyFile).mtimeMs + GRACE_MS ? BUSY : IDLE;
    if (next !== load) card?.set((load = next));
  }, POLL_MS);

  return {
    smi: [python, join(HERE, 'nvidia_smi.py')],
    env: {
      ...machine.env,
      CUDA_VISIBLE_DEVICES: undefined,
      LD_LIBRARY_PATH: folder,
      PYTHONPATH: HERE,
      REHEARSAL_CARD: String(card?.index),
      REHEARSAL_BUSY_FILE: busyFile,
      REHEARSAL_WRONG: wrong,
    },
    close() {
      clearInterval(timer);
      return machine.close();
    },
  };
}
