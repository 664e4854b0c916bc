import { describe, expect, it } from 'vitest';
import { Random } from '../../../bench/accuracy/random.js';
import { History } from '../../../lib/analysis/series/history.js';
import { GIB, KIB, MIB } from '../../../lib/model/units.js';
import { findingText } from '../../../lib/output/text/finding.js';
import { siteAt, stepOf, verdictOn } from './agent-runs.js';

const BASE = 400 * MIB;
const leakIn = (run, cuts) => verdictOn('leak', run, cuts);
/** Two steps a reading, of which `kept(step)` objects of one size are still live. */
const keeping =
  (kept, bytes, more = () => ({})) =>
  (tick) =>
    stepOf(2 * tick, BASE + kept(2 * tick) * bytes, 100 + kept(2 * tick), more(tick));

function expectCleared({ findings, undecided, verdict, passes }) {
  expect({ findings, undecided, verdict, passes }).toEqual({
    findings: [],
    undecided: '',
    verdict: 'clear',
    passes: true,
  });
}

/** The last step's output, of a random size, is live at each boundary. */
function noisyRun(seed, bytesPerStep) {
  const random = new Random(seed);
  const outputs = Array.from({ length: 300 }, () => random.between(16, 256) * MIB);
  const count = (tick) => (bytesPerStep > 0 ? 2 * tick : 0);
  return {
    seconds: 30,
    usage: (tick) =>
      stepOf(2 * tick, BASE + outputs[tick] + 2 * tick * bytesPerStep, 100 + count(tick), {
        reservedBytes: 6 * GIB,
      }),
    sites: (tick) =>
      tick >= 200 && [
        siteAt(12, outputs[tick], 1),
        siteAt(41, (count(tick) - 399) * bytesPerStep, count(tick) - 399, {
          heldBy: 'kept, a list of 212 tensors',
        }),
      ],
  };
}

describe('a leak by step', () => {
  it.each([1, 2, 3])(
    'shows at 1 MiB a step under a noisy pool, with its line and holder (seed %i)',
    (seed) => {
      const { finding, life } = leakIn(noisyRun(seed, MIB));
      expect(life).toEqual(['opened']);
      expect(finding.evidence.bytesPerStep / MIB).toBeCloseTo(1, 0);
      expect(finding.evidence.sites).toMatchObject([{ frame: { line: 41 }, bytesPerStep: MIB, pid: 7 }]);
    },
  );

  it.each([1, 2, 3, 4])('is not seen in the noise alone (seed %i)', (seed) => {
    expectCleared(leakIn({ ...noisyRun(seed, 0), sites: undefined }));
  });

  it('reads as a rate, a time to full, a line, a holder and a next step', () => {
    const { finding, findings } = leakIn({
      seconds: 100,
      usage: keeping((step) => step, 8 * MIB),
      sites: (tick) => [
        siteAt(41, 16 * tick * MIB, 2 * tick, { heldBy: 'meter.outputs, a list of 212 tensors' }),
      ],
    });
    expect(findings).toHaveLength(1);
    expect(finding).toMatchObject({ severity: 'critical', confidence: 'confirmed', devices: [0], pids: [7] });
    expect(finding.summary).toMatch(
      /^Leak on GPU 0: 8 MiB a step, for 1998 steps\. The card fills in about 50 s\.$/,
    );
    expect(findingText(finding, { width: 120 })).toContain(
      '  allocated at  /work/train.py:41, in evaluate\n  held by       meter.outputs, a list of 212 tensors\n',
    );
    expect(finding.advice[0]).toMatch(/copy on the CPU .* in meter\.outputs, or clear it/);
  });

  it('gives the most that its holder was seen to hold, long after the last list', () => {
    const kept = (count) => `kept, a list of ${count} tensors`;
    const holders = (tick) => ({
      holders: [kept(tick < 145 ? 2 * tick : 0), 'other, a list of 999 tensors'],
    });
    const sites = (tick) => tick < 100 && [siteAt(41, 16 * tick * MIB, 2 * tick, { heldBy: kept(20) })];
    const { finding } = leakIn({ seconds: 15, usage: keeping((step) => step, 8 * MIB, holders), sites });
    expect(finding.evidence.sites[0].heldBy).toBe(kept(288));
  });

  it('is the same however the data is batched', () => {
    const whole = leakIn(noisyRun(1, MIB));
    expect(leakIn(noisyRun(1, MIB), [0.01, 3, 3.1, 17.77, 29]).report.findings).toEqual(
      whole.report.findings,
    );
  });

  it('is caught while it fills a card in seconds', () => {
    const { liveLife, finding } = leakIn({
      seconds: 2,
      card: { bytes: 8 * GIB },
      usage: keeping(
        (step) => step,
        170 * MIB,
        (tick) => ({ failures: tick === 19 ? 1 : 0 }),
      ),
    });
    expect(liveLife).toEqual(['opened']);
    expect(finding).toMatchObject({ severity: 'critical', confidence: 'confirmed' });
    expect(finding.summary).toContain('170 MiB a step');
  });

  it('counts when it comes once an epoch, and is left open after three', () => {
    const { finding } = leakIn({ seconds: 30, usage: keeping((step) => Math.floor(step / 50), 150 * MIB) });
    expect(finding.evidence.bytesPerStep / MIB).toBeCloseTo(3, 0);
    const few = leakIn({ seconds: 30, usage: keeping((step) => 30 * Math.floor(step / 180), 5 * MIB) });
    expect([few.verdict, few.passes]).toEqual(['undecided', false]);
  });

  it('is found when it starts late, and rated from there', () => {
    const { finding } = leakIn({ seconds: 300, usage: keeping((step) => Math.max(0, step - 5600), 2 * MIB) });
    expect(finding.evidence.bytesPerStep / MIB).toBeCloseTo(2, 0);
    expect(finding.evidence.steps).toBeLessThan(450);
  });

  it('is not acquitted by a clean-up at the end, or by a wait after it', () => {
    const leaking = keeping((step) => (step < 380 ? step : 0), 4 * MIB);
    const usage = (tick) => (tick < 200 ? leaking(tick) : { ...leaking(199), atBoundary: false });
    expect(leakIn({ seconds: 120, usage }).life).toEqual(['opened']);
  });

  it('is found when it goes on after an earlier stage has freed more than it has taken', () => {
    const usage = (tick) => stepOf(tick, BASE + 2 * tick * MIB + (tick < 60 ? 2 * GIB : 0), 100 + tick);
    expect(leakIn({ seconds: 10, usage }).finding.evidence.bytesPerStep).toBe(2 * MIB);
  });

  it('is found beneath a list that is cleared each epoch', () => {
    const { finding } = leakIn({ seconds: 60, usage: keeping((step) => 4 * (step % 100) + step, MIB) });
    expect(finding.evidence.bytesPerStep / MIB).toBeCloseTo(1, 0);
  });

  it.each([0.45, 0.6, 0.75])('is not cleared by one release, at %d of the run', (share) => {
    const once = keeping((step) => (step < 200 * share ? step : step - 200 * share), 4 * MIB);
    expect(leakIn({ seconds: 10, usage: once }).passes).toBe(false);
  });

  it('is found below the height of earlier stages that were freed', () => {
    const usage = keeping((step) => (step < 120 ? 30 * (step % 40) : step - 120), MIB);
    expect(leakIn({ seconds: 20, usage }).finding.evidence.bytesPerStep).toBe(MIB);
  });

  it('is not cleared while each of a few releases leaves more behind', () => {
    const usage = keeping((step) => 16 * (step % 56) + step, MIB);
    expect(leakIn({ seconds: 10, usage }).passes).toBe(false);
  });

  it.each([3, 4])('is not cleared by a run of %i steps that rose at each', (steps) => {
    const run = (bytes) => ({
      seconds: 1,
      usage: (tick) => (tick < steps ? stepOf(tick + 1, BASE + tick * bytes, 100 + tick) : null),
    });
    expect(leakIn(run(20 * MIB)).verdict).toBe('undecided');
    expectCleared(leakIn(run(0)));
  });

  it('adds up the stacks of one line, and leaves out a buffer that has filled', () => {
    const sites = (tick) => [
      siteAt(10, 3 * Math.min(tick, 60) * MIB, Math.min(tick, 60)),
      siteAt(20, 3 * tick * MIB, tick),
      ...[1, 2].map((via) => siteAt(30, 2 * tick * MIB, tick, { via })),
    ];
    const { finding } = leakIn({ seconds: 30, usage: keeping((step) => step, 3.5 * MIB), sites });
    expect(finding.evidence.sites.map(({ frame, bytesPerStep }) => [frame.line, bytesPerStep / MIB])).toEqual(
      [
        [30, 2],
        [20, 1.5],
      ],
    );
  });

  it('is one finding beside a counter that the job sends by hand', () => {
    const usage = keeping((step) => step, 8 * MIB);
    const marks = Array.from({ length: 300 }, (_, tick) => ({
      seconds: tick / 10,
      value: usage(tick).liveBytes,
    }));
    expect(leakIn({ seconds: 30, usage, marks }).findings).toMatchObject([
      { evidence: { allocator: 'pytorch' } },
    ]);
  });
});

describe('what is no leak', () => {
  it('clears a level job, also under a pool that takes most of the card', () => {
    expectCleared(
      leakIn({
        seconds: 5,
        usage: keeping(
          () => 0,
          0,
          () => ({ reservedBytes: 22 * GIB }),
        ),
      }),
    );
  });

  it('withdraws a buffer that stopped growing while the steps went on', () => {
    const judged = leakIn({ seconds: 40, usage: keeping((step) => Math.min(step, 500), 8 * MIB) });
    expect(judged.life).toEqual(['opened', 'withdrawn']);
    expectCleared(judged);
  });

  it.each([1, 2, 3])('clears a small buffer, and a lone jump, under larger noise (seed %i)', (seed) => {
    const random = new Random(seed);
    const noisy = (usage) => (tick) => ({
      ...usage(tick),
      liveBytes: usage(tick).liveBytes + random.next() * 100 * MIB,
    });
    expectCleared(leakIn({ seconds: 6, usage: noisy(keeping((step) => Math.min(step, 70), 3 * MIB)) }));
    expectCleared(leakIn({ seconds: 6, usage: noisy(keeping((step) => (step > 70 ? 30 : 0), 10 * MIB)) }));
  });

  it.each([7, 9.5, 11])('clears a list that is emptied each epoch, after %d s', (seconds) => {
    expectCleared(leakIn({ seconds: 2 * seconds, usage: keeping((step) => step % 100, 8 * MIB) }));
  });

  it('clears optimiser state that comes with each layer that is unfrozen', () => {
    const usage = (tick) => {
      const stateBytes = Math.floor(tick / 20) * 24 * MIB;
      return stepOf(tick, BASE + stateBytes, 100 + stateBytes / MIB, { optimizerBytes: stateBytes });
    };
    expectCleared(leakIn({ seconds: 20, usage }));
  });

  it.each([1, 2, 3])('raises no alarm for that state under noise (seed %i)', (seed) => {
    const random = new Random(seed);
    const usage = (tick) => {
      const layers = Math.floor(tick / 10);
      const liveBytes = BASE + (8 * layers + 20 * random.next()) * MIB;
      return stepOf(tick, liveBytes, 100 + 6 * layers, { optimizerBytes: 8 * layers * MIB });
    };
    expect(leakIn({ seconds: 15, card: false, usage }).life).toEqual([]);
  });

  it('clears inputs that grow, with the pool, once they have their full size', () => {
    const usage = (tick) => {
      const length = Math.min(tick, 220);
      return stepOf(tick, BASE + length * MIB, 100, {
        peakLiveBytes: GIB + 9 * length * MIB,
        reservedBytes: GIB + 50 * length * MIB,
      });
    };
    const judged = leakIn({ seconds: 30, usage });
    expect(judged.life).toEqual([]);
    expectCleared(judged);
  });

  it('leaves open a few tensors that grow outside training, and finds them within it', () => {
    const grows = (tick) => ({
      liveBytes: BASE + 5 * tick * MIB,
      liveCount: 80,
      peakLiveBytes: BASE + 6 * tick * MIB,
    });
    const { findings, undecided } = leakIn({ seconds: 20, usage: (tick) => ({ ...grows(tick), steps: 0 }) });
    expect(findings).toEqual([]);
    expect(undecided).toMatch(/the number of its tensors did not/);
    expect(
      leakIn({ seconds: 20, usage: (tick) => stepOf(tick, 0, 0, { ...grows(tick), reservedBytes: 2 * GIB }) })
        .verdict,
    ).toBe('found');
  });

  it('leaves open the gathered results of a few batches', () => {
    const usage = (tick) => stepOf(tick + 1, BASE + 4 * tick * MIB, 30 + tick);
    expect(leakIn({ seconds: 1, usage }).verdict).toBe('undecided');
  });

  it('does not forecast from a few fast batches far beyond their own length', () => {
    const usage = (tick) => stepOf(tick + 1, BASE + 200 * tick * MIB, 30 + tick);
    expect(leakIn({ seconds: 0.8, usage }).verdict).toBe('undecided');
    expect(leakIn({ seconds: 0.8, usage, card: { bytes: 6 * GIB } }).verdict).toBe('found');
  });

  it('raises no alarm while a model loads, and clears it once it works', () => {
    const loading = (tick) => ({
      liveBytes: tick * 40 * MIB,
      liveCount: tick,
      reservedBytes: tick * 40 * MIB,
    });
    const judged = leakIn({
      seconds: 32,
      usage: (tick) => (tick < 300 ? loading(tick) : stepOf(tick - 299, 12 * GIB, 300)),
    });
    expect(judged.life).toEqual([]);
    expectCleared(judged);
  });
});

describe('a leak with no steps', () => {
  const onCpu = { card: false, allocator: 'tfjs' };

  it('is judged by time, with no card at all', () => {
    const { finding } = leakIn({
      ...onCpu,
      seconds: 20,
      usage: (tick) => ({ liveBytes: tick * MIB, liveCount: tick }),
    });
    expect(finding).toMatchObject({ devices: [], evidence: { bytesPerStep: null, secondsToOom: null } });
    expect(finding.summary).toBe('Likely leak in TensorFlow.js: 10 MiB/s, for 19.9 s.');
    expectCleared(
      leakIn({ ...onCpu, seconds: 20, usage: (tick) => ({ liveBytes: (1 + (tick % 3)) * MIB }) }),
    );
  });

  it('is judged by count where objects have no size', () => {
    const run = { card: false, allocator: 'onnxruntime', seconds: 20 };
    const sites = (tick) => [
      siteAt(12, 0, Math.floor(tick / 3), { heldBy: 'sessions, a Map of 60 entries' }),
    ];
    const { finding } = leakIn({ ...run, usage: (tick) => ({ liveCount: Math.floor(tick / 3) }), sites });
    expect(finding.summary).toMatch(/6\d more objects left live/);
    expect(finding.evidence.sites).toMatchObject([{ frame: { line: 12 } }]);
    expect(finding.advice[0]).toMatch(/sessions .* release\(\)/);
    expectCleared(leakIn({ ...run, usage: (tick) => ({ liveCount: tick % 2 }) }));
  });

  it('is not cleared by a job that falls idle', () => {
    const usage = (tick) => ({ liveBytes: Math.min(tick, 200) * MIB, liveCount: Math.min(tick, 200) });
    expect(leakIn({ ...onCpu, seconds: 60, usage }).verdict).toBe('found');
    expect(leakIn({ ...onCpu, seconds: 200, usage }).undecided).toMatch(
      /stopped only when the job fell idle/,
    );
  });

  it('names the route that leaks, once, and keeps it while that route is quiet', () => {
    const usage = (tick) => {
      const calls = Math.min(tick, 150);
      const tags = [
        { tag: '/embed', calls, liveBytes: calls * 3 * KIB, peakLiveBytes: null },
        { tag: '/classify', calls: tick, liveBytes: 0, peakLiveBytes: null },
      ];
      return { liveBytes: MIB + calls * 3 * KIB, liveCount: calls, steps: calls + tick, tags };
    };
    const { finding, life } = leakIn({ ...onCpu, seconds: 200, usage });
    expect(life).toEqual(['opened']);
    expect(finding.evidence).toMatchObject({ tag: '/embed', bytesPerStep: 3 * KIB });
    expect(finding.summary).toBe('Likely leak under /embed in TensorFlow.js: 3 KiB a call, for 149 calls.');
  });
});

describe('growth outside the allocator', () => {
  const outside = (second) => 20 * second * MIB;

  it('is told from growth inside, though the pool grows faster', () => {
    const usage = keeping(
      () => 0,
      0,
      (tick) => ({ reservedBytes: GIB + Math.floor(tick / 10) * 100 * MIB }),
    );
    const { findings } = leakIn({ seconds: 30, card: { outside }, usage });
    expect(findings).toMatchObject([{ evidence: { inLiveBytes: false, sites: [] } }]);
    expect(findings[0].summary).toMatch(/outside PyTorch's allocator: (1|1\.0\d|10\d\d) [KM]iB a step/);
  });

  it('is found where the driver gives only the card’s total, and a growing pool is not', () => {
    const view = 'windows';
    expect(
      leakIn({ seconds: 30, card: { outside, view }, usage: keeping(() => 0, 0) }).findings,
    ).toMatchObject([{ evidence: { inLiveBytes: false } }]);
    const usage = keeping((step) => Math.min(step, 400), 8 * MIB);
    expectCleared(leakIn({ seconds: 40, card: { view }, usage }));
  });
});

it('takes a slow exit for no silence', () => {
  const level = keeping(() => 0, 0);
  const card = { process: (second) => ({ utilizationPercent: second < 5 ? 90 : 0 }) };
  expectCleared(leakIn({ seconds: 20, card, usage: (tick) => (tick < 50 ? level(tick) : null) }));
});

it('clears nothing once the agent has failed, with no card to show that the job went on', () => {
  const run = { seconds: 5, card: false, problem: { tick: 20, text: 'it broke' } };
  expect(leakIn({ ...run, usage: (tick) => (tick < 20 ? { liveBytes: MIB } : null) }).verdict).toBe(
    'undecided',
  );
  expectCleared(leakIn({ ...run, usage: () => ({ liveBytes: MIB }) }));
});

it.each([undefined, 'windows'])('clears nothing once the agent has fallen silent (view: %s)', (view) => {
  const level = keeping(() => 0, 0);
  const usage = (tick) => (tick < 50 ? level(tick) : null);
  const { verdict, undecided } = leakIn({ seconds: 40, card: { view }, usage });
  expect(verdict).toBe('undecided');
  expect(undecided).toMatch(/missing for the last 35/);
});

it('keeps a day of readings in under a thousand stretches', () => {
  const history = new History();
  for (let tick = 0; tick < 864_000; tick++)
    history.add({ position: tick * 100, size: tick % 7, count: NaN });
  expect(history.stretches.length).toBeLessThan(1000);
  expect(history.parts(0, 5).map(({ high }) => high)).toEqual([6, 6, 6, 6, 6]);
});
