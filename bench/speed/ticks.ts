import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import {
  clientPath,
  COSTS,
  digits,
  interleave,
  measure,
  measureNode,
  micros,
  onMachine,
  percent,
  type Section,
  targetFor,
  times,
} from './harness.js';

const SECONDS = 3;

export const ticks: Section = async function* (scratchFolder) {
  const bareLoop = join(scratchFolder, 'bare-loop');
  execFileSync('cc', ['-O2', '-o', bareLoop, clientPath('bare-loop.c'), '-ldl']);

  for (const costs of COSTS) {
    const race = (intervalMs: number) =>
      onMachine({ cards: 8, callCostsUs: costs.callCostsUs }, (machine) =>
        interleave(costs.callCostsUs ? 1 : 3, {
          ours: () =>
            measureNode(
              'ticks.js',
              [SECONDS, JSON.stringify({ intervalMs, metrics: ['memoryUsedBytes'] })],
              machine,
            ),
          bare: () => measure(bareLoop, [SECONDS, intervalMs * 1000], machine),
        }),
      );

    const slow = await race(1);
    const ratio = slow.ours('cpuUsPerTick') / slow.bare('cpuUsPerTick');
    yield {
      work: `Memory at 1 kHz: CPU a tick${costs.label}`,
      result: `${micros(slow.ours('cpuUsPerTick'))}, ${times(ratio)} a bare C loop (${micros(slow.bare('cpuUsPerTick'))})`,
      ...targetFor(costs, 'at most 1.25×', ratio <= 1.25),
    };
    yield {
      work: `Memory at 1 kHz: ticks taken${costs.label}`,
      result: `${percent(slow.ours('tickShare'))} (C loop: ${percent(slow.bare('tickShare'))})`,
      ...targetFor(costs, '97%', slow.ours('tickShare') >= 0.97),
    };

    const { ours, bare } = await race(0.1);
    const spread = ['gapP1Us', 'gapP50Us', 'gapP99Us'].map((name) => digits(ours(name))).join(' / ');
    yield {
      work: `Memory at 10 kHz: ticks taken${costs.label}`,
      result: `${percent(ours('tickShare'))} (C loop: ${percent(bare('tickShare'))}); ${spread} µs apart at the 1st / 50th / 99th percentile`,
      ...targetFor(costs, '95%', ours('tickShare') >= 0.95),
    };
  }
};
