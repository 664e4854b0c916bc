import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { simulate } from 'gpuscope/testing';
import { GIB, MIB } from '../units.js';
import { findStandin } from './standin.js';

/** @import { CardScenario, Scenario } from 'gpuscope/testing' */

const HERE = fileURLToPath(new URL('.', import.meta.url));

/** @type {CardScenario} */
const LARGE = { architecture: 'hopper', memoryTotalBytes: 80 * GIB };
/** @type {CardScenario} */
const TAKEN = { ...LARGE, processes: [{ outside: true, memoryBytes: 70 * GIB, utilizationPercent: 90 }] };
/** @type {CardScenario} */
const DISPLAY = {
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
 * @type {Record<string, Scenario>}
 */
export const MACHINES = {
  server: { cards: [TAKEN, LARGE], container: 'own-pids' },
  'host-pids': { cards: [LARGE], container: 'host-pids', driver: { version: '535.104.05' } },
  'no-processes': { cards: [LARGE], container: 'no-processes', driver: { version: '550.54.15' } },
  desktop: { cards: [DISPLAY] },
  empty: { cards: [] },
};

/**
 * Builds a simulated machine, and gives the environment that leads gpuscope, PyTorch and the references to it.
 * @param {Scenario} scenario
 * @param {string} python
 * @param {boolean} isSmiWrong
 */
export function stageRehearsal(scenario, python, isSmiWrong) {
  const standin = findStandin();
  const machine = simulate(scenario);
  return {
    smi: [python, join(HERE, 'nvidia_smi.py')],
    env: {
      ...machine.env,
      CUDA_VISIBLE_DEVICES: undefined,
      // By name, since a path here may have no space in it.
      LD_PRELOAD: basename(standin),
      LD_LIBRARY_PATH: dirname(standin),
      REHEARSAL_CARD: String(machine.cards.at(-1)?.index),
      REHEARSAL_EXCESS_MIB: isSmiWrong ? '300' : '0',
    },
    close: () => machine.close(),
  };
}
