import { execFileSync } from 'node:child_process';
import {
  busyCards,
  clientPath,
  COSTS,
  digits,
  interleave,
  measureNode,
  median,
  onMachine,
  percent,
  type Section,
  targetFor,
  times,
} from './harness.js';

const SECONDS = 15;

function startUpMs(client: string): number {
  const startMs = performance.now();
  execFileSync(process.execPath, [clientPath(client)]);
  return performance.now() - startMs;
}

export const footprint: Section = async function* () {
  const idle = await measureNode('guest.js', ['idle', 1]);
  for (const costs of COSTS) {
    const scenario = { cards: busyCards(8, 4), callCostsUs: costs.callCostsUs };
    for (const [jobs, cards] of [
      ['steady jobs', busyCards(8, 4, 0)],
      ['every card changing size on every tick', scenario.cards],
    ] as const) {
      const ours = await onMachine({ ...scenario, cards }, (machine) =>
        measureNode('guest.js', ['findings', SECONDS], machine),
      );
      const extraMb = (ours('residentBytes') - idle('residentBytes')) / 1e6;
      yield {
        work: `Default monitor with all detectors, ${jobs}${costs.label}`,
        result: `${percent(ours('cpuShare'))} of a core; ${digits(extraMb)} MB above bare Node`,
        target: 'under 1% and 20 MB',
        met: ours('cpuShare') < 0.01 && extraMb < 20,
      };
    }

    const delay = await onMachine(scenario, (machine) =>
      interleave(1, {
        idle: () => measureNode('guest.js', ['idle', 5, 'watch-loop']),
        ours: () => measureNode('guest.js', ['stream', 5, 'watch-loop'], machine),
      }),
    );
    const extraMs = delay.ours('delayP99Ms') - delay.idle('delayP99Ms');
    yield {
      work: `Event-loop delay while streaming everything at 1 kHz${costs.label}`,
      result: `${extraMs.toFixed(2)} ms above an idle process, at the 99th percentile`,
      ...targetFor(costs, '1 ms', extraMs <= 1),
    };
  }

  const runs = Array.from({ length: 31 }, () => ({
    bare: startUpMs('import-nothing.js'),
    ours: startUpMs('import-gpuscope.js'),
  }));
  const bareMs = median(runs.map(({ bare }) => bare));
  const addedMs = median(runs.map(({ ours }) => ours)) - bareMs;
  yield {
    work: "`import 'gpuscope'`",
    result: `adds ${digits(addedMs)} ms, ${times(addedMs / bareMs)} bare Node's start-up (${digits(bareMs)} ms)`,
    target: 'under 0.5×',
    met: addedMs < bareMs / 2,
  };
};

export const scaling: Section = async function* () {
  const cpuShare = (cards: number) =>
    onMachine({ cards: busyCards(cards, 16) }, async (machine) =>
      (await measureNode('guest.js', ['findings', SECONDS], machine))('cpuShare'),
    );
  const [small, large] = [await cpuShare(8), await cpuShare(64)];
  yield {
    work: 'Default monitor on 64 cards and 1,024 processes',
    result: `${percent(large)} of a core, ${times(large / small)} that of 8 cards and 128 processes`,
    target: 'at most 8×',
    met: large / small <= 8,
  };
};
