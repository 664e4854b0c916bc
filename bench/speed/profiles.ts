import { setTimeout as sleep } from 'node:timers/promises';
import type { CardScenario } from 'gpuscope/testing';
import { formatBytes, GIB } from '../../lib/model/units.js';
import { busyCards, digits, measureNode, onMachine, percent, type Section, times } from './harness.js';

const REQUEST_SECONDS = 4;
const PROFILES = 1000;
const PROFILE_SECONDS = 2;

/** The job has the first card to itself, and strangers keep changing the memory of the others. */
const MACHINE = { cards: [{}, ...busyCards(7, 4)], callCostsUs: 'published' } as const;

function serve(kind: string, budgetPercent: number) {
  return onMachine(MACHINE, async (machine) => {
    const read = await measureNode('requests.js', [kind, REQUEST_SECONDS, budgetPercent], machine);
    const lockShare = machine.activity().lockHeldMs / read('elapsedMs');
    const [medianMs, p99Ms] = [read('addedP50Ms'), read('addedP99Ms')];
    const result = `lock held ${percent(lockShare)}; adds ${digits(medianMs)} ms at the median, ${digits(p99Ms)} ms at the 99th percentile`;
    return { lockShare, medianMs, result };
  });
}

export const requests: Section = async function* () {
  for (const kind of ['profile', 'phase']) {
    const { lockShare, medianMs, result } = await serve(kind, 5);
    yield {
      work: `\`${kind}\` on each request, 8 at once, published call costs`,
      result,
      target: 'under 10% and 10 ms',
      met: lockShare < 0.1 && medianMs < 10,
    };
    yield { work: '… with `processBudgetPercent: 100`', result: (await serve(kind, 100)).result };
  }
};

export const profiles: Section = async function* () {
  const cost = (spreadMs: number, sharing: string) =>
    onMachine({ cards: 8, callCostsUs: 'published' }, async (machine) => {
      const read = await measureNode('profiles.js', [PROFILES, PROFILE_SECONDS, spreadMs, sharing], machine);
      return { cpuMs: read('cpuMs'), bytes: read('addedBytes') };
    });
  const [together, staggered, apart] = [
    await cost(0, 'shared'),
    await cost(1000, 'shared'),
    await cost(0, 'apart'),
  ];
  const spent = ({ cpuMs, bytes }: typeof apart) =>
    `${digits(cpuMs / 1000)} s of CPU and ${digits(bytes / 1e6)} MB`;
  const [cpuRatio, memoryRatio] = [apart.cpuMs / together.cpuMs, apart.bytes / together.bytes];
  yield { work: '1,000 profiles at once, published call costs', result: spent(together) };
  yield { work: '… begun one by one over a second', result: spent(staggered) };
  yield {
    work: '… each with an analysis of its own',
    result: `${spent(apart)}: ${times(cpuRatio)} and ${times(memoryRatio)}`,
    target: '10×',
    met: cpuRatio >= 10 && memoryRatio >= 10,
  };
};

/** This process holds 2 GiB, and 8 GiB for 10 ms, once its lists have no budget left. */
function spikeOn(card: CardScenario) {
  return onMachine({ cards: [card], callCostsUs: 'published' }, async (machine) => {
    const monitor = await machine.open();
    machine.card(0).allocate(2 * GIB);
    const scope = await monitor.start({ intervalMs: 1, processBudgetPercent: 0.01 });
    machine.resetActivity();
    const spike = machine.card(0).allocate(6 * GIB);
    await sleep(10);
    spike.free();
    const { devices } = await scope.stop();
    return {
      peakBytes: devices[0]?.subject?.peakMemoryBytes ?? NaN,
      lists: machine.callCount({ calls: 'processes' }),
    };
  });
}

export const jobSpike: Section = async function* () {
  const [alone, shared] = [await spikeOn({}), await spikeOn({ processes: [{ memoryBytes: GIB }] })];
  yield {
    work: "The job's peak after a 10 ms spike from 2 to 8 GiB, published call costs",
    result: `${formatBytes(alone.peakBytes)}, from ${alone.lists} lists; ${formatBytes(shared.peakBytes)} beside a stranger`,
    target: '8 GiB, with no list',
    met: alone.peakBytes === 8 * GIB && alone.lists === 0,
  };
};
