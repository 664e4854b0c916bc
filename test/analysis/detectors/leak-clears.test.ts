// Leaks that are small, late or half hidden, each beside the healthy job that looks most like it.
import { describe, expect, it } from 'vitest';
import { Random } from '../../../bench/accuracy/random.js';
import { Analysis } from '../../../lib/analysis/analysis.js';
import { leak } from '../../../lib/analysis/detectors/leak/leak.js';
import { GIB, KIB, MIB } from '../../../lib/model/units.js';
import { batchesOfRun, jobCard } from '../../verdicts/runs.js';
import { agentRun, siteAt, stepOf, verdictOn } from './agent-runs.js';

const BASE = 400 * MIB;
const SEEDS = [1, 2, 3];

function judge(batches, thresholds = {}) {
  const analysis = new Analysis({ detectors: [leak], thresholds });
  for (const batch of batches) analysis.push(batch);
  const { findings, undecided, coverage } = analysis.report();
  return {
    findings,
    verdict: coverage.detectors[0].verdict,
    said: undecided.map(({ message }) => message).join(),
  };
}
const leakIn = (run, thresholds) => judge([agentRun(run)], thresholds);

/** 150 steps, at which `kept(step)` gives the extra bytes and objects. With a seed, a batch's output of up to 200 MiB is live too. */
function training(kept, seed) {
  const random = new Random(seed ?? 0);
  const usage = (tick) => {
    const [bytes, count, more] = kept(tick + 1);
    const noiseBytes = seed === undefined ? 0 : Math.round(random.next() * 200 * MIB);
    return stepOf(tick + 1, BASE + bytes + noiseBytes, 100 + count, { reservedBytes: 8 * GIB, ...more });
  };
  return { seconds: 15, card: false, usage };
}
const objects = (bytes, countAt) => (step) => [countAt(step) * bytes, countAt(step)];
const eachStep = objects(2 * KIB, (step) => step);

describe('a small leak', () => {
  it.each([
    ['new tensors', eachStep],
    ['one tensor', (step) => [2 * KIB * step, 0]],
  ])('of %s at every step is found, and is no alarm', (_, kept) => {
    expect(leakIn(training(kept)).findings).toMatchObject([
      {
        severity: 'info',
        summary: expect.stringMatching(/^Small leak/),
        evidence: { bytesPerStep: 2 * KIB },
      },
    ]);
  });

  it.each(SEEDS)('is left open where only the number of objects shows it (seed %i)', (seed) => {
    expect(leakIn(training(eachStep, seed)).said).toMatch(/grew by 1\d\d objects/);
  });

  it('is let be once the least growth has been raised', () => {
    expect(leakIn(training(eachStep), { leakMinBytes: 64 * MIB }).verdict).toBe('clear');
  });

  it('is not why a card is full, and hides no larger leak', () => {
    const full = verdictOn('memory-pressure', { ...training(eachStep), card: { bytes: 8.4 * GIB } });
    expect(full.finding.evidence.cause).not.toBe('leak');
    const card = { view: 'windows', outside: (second) => 40 * second * MIB };
    const { findings } = leakIn({ ...training(eachStep), card });
    expect(findings.map(({ severity }) => severity)).toEqual(['warning', 'info']);
  });

  it.each([
    ['emptied each epoch', (step) => step % 80],
    ['of a limited length', (step) => Math.min(step, 100)],
    ['that gains one an epoch', (step) => Math.floor(step / 20)],
  ])('is not seen in a list of losses %s', (_, countAt) => {
    expect(leakIn(training(objects(512, countAt))).verdict).toBe('clear');
  });

  it('is not seen in what a last evaluation gathers', () => {
    const evaluates = (step) => [
      ...objects(2 * KIB, () => Math.max(0, step - 100))(step),
      { steps: Math.min(step, 100) },
    ];
    expect(leakIn(training(evaluates)).verdict).toBe('clear');
  });
});

it.each([undefined, ...SEEDS])(
  'leaves open a leak in the last three steps, but not one jump (seed %s)',
  (seed) => {
    const verdictOf = (countAt) => leakIn(training(objects(8 * MIB, countAt), seed)).verdict;
    expect(verdictOf((step) => Math.max(0, step - 147))).toBe('undecided');
    expect(verdictOf((step) => (step > 147 ? 3 : 0))).toBe('clear');
  },
);

it('tells two late rises in a scattering count from one jump', () => {
  const verdictOf = (last) =>
    leakIn(training(objects(8 * MIB, (step) => last[step - 148] ?? step % 4))).verdict;
  expect([verdictOf([2, 6, 8]), verdictOf([0, 30, 32])]).toEqual(['undecided', 'clear']);
});

it.each(SEEDS)('tells a noisy cycle that leaves objects behind from one that does not (seed %i)', (seed) => {
  const cycle = (left) => (step) => [
    4 * MIB * (step % 44) + left * step * 100 * KIB,
    (step % 44) + (left * step) / 4,
  ];
  expect(leakIn(training(cycle(1), seed)).verdict).not.toBe('clear');
  expect(leakIn(training(cycle(0), seed)).verdict).toBe('clear');
});

describe('a tensor that grows by copying', () => {
  /** It gains 1 MiB a step, and the peak `peakFactor` times that. */
  const grows = (peakFactor, more = () => ({})) =>
    training((step) => [step * MIB, 0, { peakLiveBytes: GIB + peakFactor * step * MIB, ...more(step) }]);
  const bank = (tick) => siteAt(14, (tick + 1) * MIB, 1, { heldBy: 'bank, a tensor' });

  it('is left open, with its line, however fast the peak rises', () => {
    expect(leakIn({ ...grows(20), sites: (tick) => [bank(tick)] }).said).toMatch(
      /concatenated .* train\.py:14, in evaluate; held by bank, a tensor\.$/,
    );
  });

  it('is left open below the height of an earlier stage', () => {
    const stage = (step) => (step < 60 ? { liveBytes: 2 * GIB } : {});
    expect(leakIn(grows(20, stage)).verdict).toBe('undecided');
  });

  it.each([
    ['keep their size', () => MIB, 149],
    ['vary, and are longest at step 30', (step) => (step < 30 ? MIB : 2 * MIB), 118],
  ])('is found where the inputs %s', (_, inputAt, steps) => {
    const { findings } = leakIn(grows(20, (step) => ({ peakInputBytes: inputAt(step) })));
    expect(findings).toMatchObject([{ evidence: { bytesPerStep: MIB, steps } }]);
  });

  it('is not called where the inputs are seen to grow, however slowly the peak rises', () => {
    const longer = (full) =>
      leakIn(
        grows(2, (step) => ({
          peakInputBytes: Math.min(step, full) * KIB,
          liveBytes: BASE + Math.min(step, full) * MIB,
        })),
      );
    expect([longer(Infinity).verdict, longer(110).verdict]).toEqual(['undecided', 'clear']);
  });

  it('is not called in the second epoch of inputs that are sorted by length, nor cleared beneath them', () => {
    const verdictOf = (seconds, keptBytes) => {
      const sorted = (step) => [
        (step % 100) * MIB + step * keptBytes,
        0,
        { peakInputBytes: Math.min(step, 99) },
      ];
      return leakIn({ ...training(sorted), seconds }).verdict;
    };
    expect([verdictOf(19, 0), verdictOf(35, 0)]).toEqual(['undecided', 'clear']);
    expect(verdictOf(35, 100 * KIB)).not.toBe('clear');
  });

  it('comes before a list of losses, and a line that only varies is left out', () => {
    const sites = (tick) => [
      bank(tick),
      siteAt(20, tick * KIB, tick),
      siteAt(9, (tick + (tick % 20) * 3) * MIB, 1),
    ];
    const [{ evidence }] = leakIn({ ...grows(2), sites }).findings;
    expect(evidence.sites.map(({ frame }) => frame.line)).toEqual([14, 20]);
  });

  it('is found in TensorFlow.js while that works out gradients, and gets advice of its own', () => {
    const run = (stepsAt) => ({
      ...{ seconds: 15, card: false, allocator: 'tfjs' },
      usage: (tick) => ({ liveBytes: BASE + tick * MIB, liveCount: 9, steps: stepsAt(tick) }),
      sites: (tick) => [{ ...bank(tick), heldBy: null }],
    });
    expect(leakIn(run((tick) => tick + 1)).findings[0].advice[0]).toMatch(/keeps making one tensor larger/);
    expect(leakIn(run(() => 5)).verdict).toBe('undecided');
  });
});

describe('an agent that falls silent', () => {
  const silentFrom = (second) => (tick) => (tick < 10 * second ? stepOf(tick, BASE, 100) : null);

  it.each([
    ['a card', {}],
    ['a card with no list', { view: 'card' }],
    ['a card that its process then leaves', { view: 'windows', until: 7 }],
    ['no card', false],
  ])('clears nothing on %s, unless the job is only exiting', (_, card) => {
    expect(leakIn({ seconds: 8, card, usage: silentFrom(2) }).said).toMatch(/missing for the last/);
    expect(leakIn({ seconds: 8, card, usage: silentFrom(6) }).verdict).toBe('clear');
  });

  it('may have ended with its thread', () => {
    expect(leakIn({ seconds: 8, card: false, allocator: 'tfjs#2', usage: silentFrom(2) }).verdict).toBe(
      'clear',
    );
  });

  it('leaves a large cache unseen, if it fails before its first reading', () => {
    const card = { process: () => ({ memoryBytes: 10 * GIB }) };
    const run = { seconds: 8, card, usage: () => null };
    expect(leakIn({ ...run, problem: { tick: 1, text: 'it broke' } }).said).toMatch(
      /filling its framework's cache/,
    );
    expect(leakIn(run).verdict).toBe('clear');
  });
});

it('clears no run of one reading, or of two that rose', () => {
  const verdictOf = (...mibs) =>
    leakIn({
      seconds: 1,
      usage: (tick) => (tick < mibs.length ? stepOf(tick + 1, mibs[tick] * MIB, 9) : null),
    }).verdict;
  expect([verdictOf(400), verdictOf(400, 450), verdictOf(400, 400)]).toEqual([
    'undecided',
    'undecided',
    'clear',
  ]);
  const seenFor = (rows) =>
    judge(
      batchesOfRun({
        seconds: 60,
        intervalMs: 10_000,
        cards: [jobCard((t) => (t <= 10 * rows ? GIB : null))],
      }),
    ).verdict;
  expect([seenFor(2), seenFor(3)]).toEqual(['undecided', 'clear']);
});

it.each(['windows', 'card'])('does not put slow growth of the card down to the pool (view: %s)', (view) => {
  const verdictOf = (stepBytes, poolStepBytes) => {
    const pool = (step) => ({ reservedBytes: GIB + Math.floor(step / 17) * poolStepBytes });
    const card = { view, outside: (second) => Math.floor(second / 3.2) * stepBytes };
    return leakIn({ ...training((step) => [step < 3 ? -BASE / 2 : 0, 0, pool(step)]), card }).verdict;
  };
  expect(verdictOf(150 * MIB, 0)).toBe('undecided');
  expect(verdictOf(150 * MIB, 400 * MIB)).toBe('undecided');
  expect(verdictOf(0, 400 * MIB)).toBe('clear');
});

it('sees growth outside a pool that takes a large step just as the later half begins', () => {
  const verdictOf = (bytesPerSecond) => {
    const pool = (step) => ({ reservedBytes: GIB + Math.floor(Math.min(step, 100) / 5) * 200 * MIB });
    const card = { view: 'windows', outside: (second) => second * bytesPerSecond };
    return leakIn({ ...training((step) => [step < 3 ? -BASE / 2 : 0, 0, pool(step)]), card }).verdict;
  };
  expect([verdictOf(20 * MIB), verdictOf(0)]).toEqual(['undecided', 'clear']);
});

it.each([10, 19])(
  'sees what a cycle leaves behind, where its last turn looks like the one before (seed %i)',
  (seed) => {
    const cycle = (step) => [8 * MIB * (step % 44) + (step * MIB) / 2, (step % 44) + step];
    expect(leakIn(training(cycle, seed)).verdict).toBe('undecided');
  },
);
