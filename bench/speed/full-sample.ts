import { spawn } from 'node:child_process';
import { join } from 'node:path';
import type { CardScenario } from 'gpuscope/testing';
import { MIB } from '../../lib/model/units.js';
import {
  clientPath,
  COSTS,
  digits,
  interleave,
  measure,
  measureNode,
  micros,
  onMachine,
  type Section,
  times,
} from './harness.js';

const SECONDS = 1.5;
const PYTHON = join(process.env.GPUSCOPE_NVIDIA_PREFIX ?? '.cache/nvidia', 'bin/python');

const SNAPSHOTS = 30;

/** The first snapshot, which reads every kind of list, is among them. */
function listsPerCard(cards: CardScenario[]): Promise<number> {
  return onMachine({ cards, callCostsUs: 'published' }, async (machine) => {
    const monitor = await machine.open();
    for (let taken = 0; taken < SNAPSHOTS; taken++) await monitor.snapshot();
    return machine.callCount({ calls: 'processes' }) / SNAPSHOTS / cards.length;
  });
}

export const fullSample: Section = async function* () {
  // Real processes, so that looking up their names and CPU use costs what it really does.
  const sleepers = Array.from({ length: 32 }, () => spawn('sleep', ['600'], { stdio: 'ignore' }));
  const cards = Array.from({ length: 8 }, (_, card) => ({
    processes: sleepers
      .slice(4 * card, 4 * card + 4)
      .map(({ pid }) => ({ pid, real: true, memoryBytes: 500 * MIB, utilizationPercent: 20 })),
  }));
  try {
    for (const costs of COSTS) {
      const cpu = await onMachine({ cards, callCostsUs: costs.callCostsUs }, (machine) =>
        interleave(costs.callCostsUs ? 1 : 3, {
          gpuscope: () => measureNode('sample-gpuscope.js', [SECONDS], machine),
          pynvml: () => measure(PYTHON, [clientPath('sample.py'), 'pynvml', SECONDS], machine),
          spawn: () => measureNode('sample-spawn.js', [SECONDS]),
          gpustat: () => measure(PYTHON, [clientPath('sample.py'), 'gpustat', SECONDS], machine),
          koffi: () => measureNode('sample-koffi.js', [SECONDS / 2], machine),
        }),
      );
      const ratio = (peer: keyof typeof cpu) => cpu[peer]('cpuUs') / cpu.gpuscope('cpuUs');
      const versus = (peer: keyof typeof cpu) => `${micros(cpu[peer]('cpuUs'))}, ${times(ratio(peer))} ours`;
      const cheaperThan = (peer: keyof typeof cpu) => ({ target: '1.5×', met: ratio(peer) >= 1.5 });
      yield {
        work: `A full fresh sample, 32 processes: CPU${costs.label}`,
        result: micros(cpu.gpuscope('cpuUs')),
      };
      yield {
        work: '… with pynvml',
        result: versus('pynvml'),
        ...(costs.callCostsUs ? cheaperThan('pynvml') : { target: '10×', met: ratio('pynvml') >= 10 }),
      };
      if (!costs.callCostsUs) {
        const floor = await onMachine({ cards: 1 }, (machine) =>
          measureNode('sample-gpuscope.js', [SECONDS], machine),
        );
        yield {
          work: '… with gpuscope on one empty card, which is mostly the trip to its thread and back',
          result: micros(floor('cpuUs')),
        };
        yield {
          work: '… spawning a program that does nothing',
          result: versus('spawn'),
          target: '50×',
          met: ratio('spawn') >= 50,
        };
      }
      yield { work: '… with gpustat', result: versus('gpustat') };
      yield {
        work: '… with a hand-tuned koffi loop on the JavaScript thread (no names)',
        result: versus('koffi'),
        ...(costs.callCostsUs && cheaperThan('koffi')),
      };
    }
    const lists = await listsPerCard(cards);
    yield {
      work: 'Process lists a card in a fresh sample, published call costs',
      result: `${digits(lists)}, where pynvml and the koffi loop read 3`,
      target: 'about 1',
      met: lists <= 1.1,
    };
  } finally {
    for (const sleeper of sleepers) sleeper.kill();
  }
};
