import { once } from 'node:events';
import { expect, test } from 'vitest';
import { computeCases } from '../../bench/accuracy/compute/index.js';
import { memoryCases } from '../../bench/accuracy/memory/index.js';
import { Random } from '../../bench/accuracy/random.js';
import { cutAt, synthesize } from '../../bench/accuracy/synthetic.js';
import { analyze, checkGates, defaultDetectors, run } from '../../lib/index.js';
import { machineFor, monitored } from '../profiler/machines.js';
import { cardOf, GiB, JOB, jobCard, MiB, outcome, reportOfRun, stranger } from './runs.js';

const WRAPPERS = {
  alone: (detector) => detector,
  copied: (detector) => ({ ...detector }),
  'spread context': (detector) => ({ ...detector, start: (context) => detector.start({ ...context }) }),
  'spread run': (detector) => ({ ...detector, start: (context) => ({ ...detector.start(context) }) }),
  'hand-made context': (detector) => ({
    ...detector,
    start: ({ report, close, withdraw, isJob }) => detector.start({ report, close, withdraw, isJob }),
  }),
  'hand-made run': (detector) => ({
    ...detector,
    start(context) {
      const inner = detector.start(context);
      return {
        push: (batch) => inner.push(batch),
        finish: () => inner.finish?.(),
        undecided: () => inner.undecided?.() ?? [],
      };
    },
  }),
};

async function expectSameVerdicts(batches, options, codes) {
  const verdictOf = ({ findings, undecided }, code) =>
    [findings, undecided].map((items) => items.filter((item) => item.code === code));
  const together = await analyze(batches, options);
  for (const detector of defaultDetectors.filter(({ code }) => codes.includes(code))) {
    for (const [how, wrap] of Object.entries(WRAPPERS)) {
      const report = await analyze(batches, { ...options, detectors: [wrap(detector)] });
      expect(verdictOf(report, detector.code), how).toEqual(verdictOf(together, detector.code));
    }
  }
  return together;
}

const families = [...memoryCases, ...computeCases].filter(({ name }) => !/real/.test(name));

test.each(defaultDetectors.map(({ code }) => code))(
  '%s judges alike alone, wrapped and in company',
  async (code) => {
    const own = families.filter((family) => family.code === code);
    const chosen = ['fault', 'healthy'].flatMap((truth) =>
      own.filter((family) => family.truth === truth).slice(0, 2),
    );
    expect(chosen.length).toBeGreaterThan(1);
    for (const family of chosen) {
      await expectSameVerdicts(cutAt(family.build(new Random(1), new Map()).batch, [7, 30, 31]), {}, [code]);
    }
  },
);

test('a wrapped detector knows the job that `pids` names', async () => {
  const cards = [cardOf(() => [{ memoryBytes: GiB }, stranger(12 * GiB)])];
  const report = await expectSameVerdicts([synthesize({ seconds: 60, cards })], { pids: [JOB] }, [
    'other-process',
  ]);
  expect(report.findings).toMatchObject([{ code: 'other-process', pids: [900] }]);
});

test("a leak's staircase is no cache to memory-cached alone", async () => {
  const cards = [jobCard((t) => GiB + Math.floor(t / 15) * 600 * MiB)];
  const detectors = defaultDetectors.filter(({ code }) => code === 'memory-cached');
  expect((await reportOfRun({ seconds: 300, intervalMs: 1000, cards }, { detectors })).findings).toEqual([]);
});

const own = (code, push) => ({
  code,
  metrics: ['memoryUsedBytes'],
  start: (context) => ({ push: () => push(context) }),
});
const hot = own('too-hot', ({ report }) => report('a', { severity: 'warning', summary: 'It is hot.' }));
const quiet = own('quiet', () => {});
const broken = own('broken', () => {
  throw new Error('oops');
});

test("gates take a user's code, also from a stored report, and one that threw clears nothing", async () => {
  const level = { seconds: 5, cards: [jobCard(() => GiB)] };
  const report = JSON.parse(JSON.stringify(await reportOfRun(level, { detectors: [hot, quiet, broken] })));
  expect(['too-hot', 'quiet', 'broken'].map((code) => outcome(report, { failOn: [code] }))).toEqual([
    'found',
    'pass',
    'undecided',
  ]);
  expect(() => checkGates(report, { failOn: ['too-hott'] })).toThrow(/too-hot/);
});

test("run fails on a user's code", async () => {
  const { library } = machineFor();
  const result = await run('true', [], { library, detectors: [hot], gates: { failOn: ['too-hot'] } });
  expect(result).toMatchObject({ exitCode: 1, gateFailures: [{ reason: 'found', code: 'too-hot' }] });
});

test('in findings(), a detector that throws is reported and the others go on', async () => {
  const { monitor } = await monitored();
  const warned = once(process, 'warning');
  for await (const { finding } of monitor.findings({ detectors: [broken, hot] })) {
    expect(finding.code).toBe('too-hot');
    break;
  }
  expect((await warned)[0].message).toMatch(/broken.*oops/);
});
