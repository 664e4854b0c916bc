// The job's own memory where no process list gives it.
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { analyze, toText } from '../../lib/index.js';
import { blockForTicks } from '../live/support.js';
import { memoryGate } from '../verdicts/runs.js';
import { GiB, MiB, monitored, scratchFolder } from './machines.js';

const codes = (notes) => notes.map(({ code }) => code);
/** Too little for any list but a card's first. */
const NO_BUDGET = { processBudgetPercent: 0.01, intervalMs: 1 };
const DESKTOP = { name: 'Xorg', kind: 'graphics', memoryBytes: 4 * MiB };

async function jobHolding(bytes, processes = [], scenario = {}) {
  const cards = [{ baseMemoryBytes: 9 * MiB, processes }];
  const setup = await monitored({ cards, callCostsUs: { processes: 4500 }, ...scenario });
  setup.card.allocate(bytes);
  await setup.monitor.snapshot();
  setup.machine.resetActivity();
  const spike = (spikeBytes) => {
    const held = setup.card.allocate(spikeBytes);
    blockForTicks(setup.machine, 3);
    held.free();
    blockForTicks(setup.machine, 3);
  };
  return { ...setup, spike };
}

describe('a spike between two lists', () => {
  test.each([
    ['alone', [], {}],
    ['beside a desktop', [DESKTOP], {}],
    ['in a container', [], { container: 'own-pids' }],
  ])("is the job's peak when it is %s, with no list", async (_, processes, scenario) => {
    const { machine, monitor, spike } = await jobHolding(2 * GiB, processes, scenario);
    const recordTo = join(scratchFolder(), 'run.gpuscope');
    const { report } = await monitor.profile(
      async (scope) => {
        await scope.phase('spike', () => spike(6 * GiB));
        await scope.phase('rest');
      },
      { ...NO_BUDGET, recordTo },
    );
    const subject = { peakMemoryBytes: 8 * GiB, baselineMemoryBytes: 2 * GiB, retainedBytes: 0 };
    expect(machine.callCount({ calls: 'processes' })).toBe(0);
    expect(report.devices[0]).toMatchObject({ subject, subjectBasis: 'inferred' });
    expect(report.processes[0]).toMatchObject({ ...subject, basis: 'inferred' });
    expect(report.phases[0].devices[0]).toMatchObject({ subject, subjectBasis: 'inferred' });
    expect(report.phases[1].devices[0].subject.peakMemoryBytes).toBe(2 * GiB);
    expect(report.phases[1].devices[0]).not.toHaveProperty('subjectBasis');
    expect(toText(report, { verbose: true })).toContain('inferred');
    expect(await analyze(recordTo)).toEqual(report);
  });

  test.each([
    ['a stranger', [{ memoryBytes: GiB }], {}],
    ['another container', [{ memoryBytes: GiB, outside: true }], { container: 'own-pids' }],
  ])("is not taken for the job's beside %s, and passes no gate", async (_, processes, scenario) => {
    const { monitor, spike } = await jobHolding(2 * GiB, processes, scenario);
    const { report } = await monitor.profile(() => spike(6 * GiB), NO_BUDGET);
    expect(report.devices[0].subject.peakMemoryBytes).toBe(2 * GiB);
    expect(memoryGate(report, 4 * GiB)).toBe('undecided');
  });

  test("is not the job's once a list shows that a newcomer made it", async () => {
    const { monitor, card } = await jobHolding(2 * GiB);
    const { report } = await monitor.profile(async (scope) => {
      await scope.phase('work', () => card.startProcess({ memoryBytes: 6 * GiB }));
      await monitor.snapshot();
    }, NO_BUDGET);
    expect(report.devices[0].subject.peakMemoryBytes).toBe(2 * GiB);
    expect(report.phases[0].devices[0]).toMatchObject({ subject: null, subjectBasis: 'unknown' });
  });
});

describe('past the budget, an edge reads the card but no list', () => {
  const request = (card) => async (scope) => {
    await scope.phase('load', () => card.allocate(3 * GiB));
  };

  test("so the job's figures are inferred where it is alone", async () => {
    const { machine, monitor, card } = await jobHolding(GiB);
    card.allocate(GiB);
    const { report } = await monitor.profile(request(card), NO_BUDGET);
    const subject = { baselineMemoryBytes: 2 * GiB, peakMemoryBytes: 5 * GiB, retainedBytes: 3 * GiB };
    expect(machine.callCount({ calls: 'processes' })).toBe(0);
    expect(report.devices[0]).toMatchObject({ retainedBytes: 3 * GiB, subject, subjectBasis: 'inferred' });
    expect(report.phases[0].devices[0]).toMatchObject({ subject, subjectBasis: 'inferred' });
    expect(codes(report.warnings)).toContain('job-memory-inferred');
    expect([memoryGate(report, 4.5 * GiB), memoryGate(report, 5.5 * GiB)]).toEqual(['exceeded', 'pass']);
  });

  test('and unknown on a shared card, where the last list must not clear it', async () => {
    const { monitor, card } = await jobHolding(GiB, [{ memoryBytes: 6 * GiB }]);
    const { report } = await monitor.profile((scope) => {
      card.processes[0].set({ memoryBytes: 2 * GiB });
      return request(card)(scope);
    }, NO_BUDGET);
    const unknown = { subject: null, subjectBasis: 'unknown' };
    expect(report.devices[0]).toMatchObject({ retainedBytes: -GiB, ...unknown });
    expect(report.phases[0].devices[0]).toMatchObject(unknown);
    expect(report.processes).toMatchObject(Array(2).fill({ retainedBytes: null, basis: 'unknown' }));
    expect(codes(report.warnings)).toContain('job-memory-unknown');
    expect(memoryGate(report, 2 * GiB)).toBe('undecided');
  });

  test('and a list from before the start does not convict it', async () => {
    const { monitor, card } = await jobHolding(GiB, [{ memoryBytes: 6 * GiB }]);
    const earlier = card.allocate(8 * GiB);
    await monitor.snapshot();
    earlier.free();
    const { report } = await monitor.profile(() => undefined, NO_BUDGET);
    expect(report.devices[0].subject).toBeNull();
    expect(memoryGate(report, 2 * GiB)).not.toBe('exceeded');
  });
});

test.each(['profile', 'phase'])(
  'a %s on each request keeps within the budget, and is never wrong',
  async (kind) => {
    const { machine, monitor, card } = await jobHolding(GiB);
    const scope = await monitor.start();
    const usages = [];
    let requests = 0;
    const serve = async () => {
      for (let held; requests++ < 80; held.free()) {
        const work = () => (held = card.allocate((1 + (requests % 7)) * 2 * MiB));
        if (kind === 'phase') await scope.phase('request', work);
        else usages.push((await monitor.profile(work)).report.devices[0]);
      }
    };
    await Promise.all(Array.from({ length: 8 }, serve));
    usages.push(...(await scope.stop()).phases.map(({ devices }) => devices[0]));
    // A slower machine only has more time, so this cannot flake.
    expect(machine.activity().lockHeldMs).toBeLessThan(150 + 0.05 * machine.elapsedMs);
    expect(usages).toHaveLength(80);
    expect(usages.filter(({ subjectBasis }) => subjectBasis === 'inferred').length).toBeGreaterThan(0);
    for (const { subject, peakMemoryBytes } of usages) {
      expect(subject.peakMemoryBytes).toBeGreaterThan(GiB);
      expect(subject.peakMemoryBytes).toBeGreaterThanOrEqual(peakMemoryBytes - 9 * MiB);
    }
  },
);
