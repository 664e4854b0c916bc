import { describe, expect, it } from 'vitest';
import { note } from '../../lib/model/note.js';
import { formatDuration, GIB } from '../../lib/model/units.js';
import { toText } from '../../lib/output/text/report.js';
import { findingsOf, troublesOf } from '../../lib/output/troubles.js';
import { formatForecast } from '../../lib/wording/phrasing.js';
import { deviceReport, leakFinding, report, START_MS } from './fixtures.js';

let made = 0;
function finding(code, evidence = {}, fields = {}) {
  const words = { summary: `Summary of ${code}.`, advice: [`Cure for ${code}.`] };
  return leakFinding({ id: `${code}-${made++}`, code, severity: 'warning', evidence, ...words, ...fields });
}

const pressure = (cause, fields) => finding('memory-pressure', { cause, capacityBytes: 24 * GIB }, fields);
const neighbour = (pid, fields) =>
  finding('other-process', { processes: [{ pid }], heldBytes: 12 * GIB }, { pids: [pid], ...fields });
const oom = (cause) => ({
  cause,
  device: 0,
  pids: [],
  summary: 'It ran out.',
  advice: ['Cure for the error.'],
});
const grouped = (fields) =>
  troublesOf(report(fields)).map((trouble) => findingsOf(trouble).map(({ code }) => code));

function withStranger(stranger, findings) {
  const detectors = [{ code: 'leak', devices: [0], undecided: [], strangerFindingIds: [stranger.id] }];
  return report({ findings: [stranger, ...findings], coverage: { gaps: [], memory: [], detectors } });
}

describe('one trouble is told once', () => {
  it.each([
    ['a leak that fills its card', [pressure('leak'), finding('leak')], ['leak', 'memory-pressure']],
    [
      'a rank whose leak unbalances the job',
      [finding('leak'), finding('memory-imbalance', { fromLeak: true, heaviestDevice: 0 }), pressure('grew')],
      ['leak', 'memory-imbalance', 'memory-pressure'],
    ],
    ['a neighbour', [pressure('shared'), neighbour(7)], ['other-process', 'memory-pressure']],
    [
      'an orphan in the way',
      [neighbour(7), finding('not-released', {}, { pids: [7] })],
      ['not-released', 'other-process'],
    ],
    [
      'a hot card that holds up the rest',
      [finding('compute-imbalance', { pattern: 'slowed', straggler: 0 }), finding('thermal-limit')],
      ['thermal-limit', 'compute-imbalance'],
    ],
  ])('%s', (_, findings, codes) => {
    expect(grouped({ findings })).toEqual([codes]);
    const text = toText(report({ findings }));
    expect(text.match(/(Summary of|Cure for) [\w-]+/g)).toEqual([
      `Summary of ${codes[0]}`,
      `Cure for ${codes[0]}`,
    ]);
    for (const code of codes) expect(text).toContain(code);
    expect(text).not.toContain('other alarm');
  });

  it.each([
    ['on another card', [finding('leak'), pressure('grew', { devices: [1] })]],
    [
      'hours apart',
      [finding('leak', {}, { endMs: START_MS + 90_000 }), pressure('grew', { startMs: START_MS + 7.2e6 })],
    ],
    ['an alarm and a remark', [pressure('grew'), finding('leak', {}, { severity: 'info' })]],
    ['a small neighbour', [pressure('shared'), finding('other-process', { processes: [], heldBytes: GIB })]],
    ['a spill', [finding('leak'), pressure('spill')]],
    [
      'an imbalance that no leak explains',
      [finding('leak'), finding('memory-imbalance', { heaviestDevice: 0 })],
    ],
    [
      'two faults',
      [
        finding('device-fault', { fault: 'xid', xid: 48 }),
        finding('device-fault', { fault: 'xid', xid: 74 }),
      ],
    ],
    [
      'leaks at two lines',
      [1, 2].map((line) => finding('leak', { sites: [{ frame: { file: 'a.py', line } }] })),
    ],
  ])('but not what is %s', (_, findings) => {
    expect(grouped({ findings })).toHaveLength(2);
  });

  it('takes the worst severity of its findings', () => {
    const findings = [pressure('leak', { severity: 'critical' }), finding('leak')];
    expect(toText(report({ findings }))).toContain('CRITICAL leak');
  });

  it.each([false, true])('under an out-of-memory error, with verbose %s', (verbose) => {
    const advice = ['Nothing needs fixing. Run gpuscope explain.'];
    const findings = [neighbour(7), pressure('pool', { severity: 'info', advice }), finding('starvation')];
    const disturbances = [note('other-process', 'GPU 0 was shared with PID 7.', [0], [7])];
    const text = toText(report({ findings, disturbances, oom: oom('other-process') }), { verbose });
    expect(text.match(/Cure for [\w -]+/g)).toEqual(['Cure for the error', 'Cure for starvation']);
    expect(text).not.toMatch(/Nothing needs|gpuscope explain/);
    expect(text.includes('shared with')).toBe(verbose);
  });

  it('keeps a leak that did not cause the error', () => {
    const findings = [finding('leak')];
    expect(grouped({ findings, oom: oom('leak') })).toEqual([['leak']]);
    expect(grouped({ findings, oom: oom('fragmentation') })).toEqual([[], ['leak']]);
  });
});

it("calls a stranger's leak a stranger's, and puts the job's own alarm first", () => {
  const leak = finding('leak', {}, { pids: [7], severity: 'critical' });
  const text = toText(withStranger(leak, [neighbour(7)]));
  expect(text).toMatch(/^Memory leak in another process on GPU 0\.\n[^]*not the job's/);
  expect(toText(withStranger(leak, [finding('leak')]))).toMatch(/^Memory leak on GPU 0, and 1 other alarm/);
});

describe("a stranger's leak", () => {
  const leak = (grownBytes) => finding('leak', { grownBytes }, { pids: [7] });
  const full = finding('memory-pressure', { cause: 'shared', capacityBytes: 24 * GIB });

  it('stands for a full card only if it took much of it', () => {
    expect(troublesOf(withStranger(leak(12 * GIB), [full]))).toHaveLength(1);
    expect(toText(withStranger(leak(GIB), [full]))).toMatch(/^Memory pressure on GPU 0, and 1 other alarm/);
  });

  it('hides no second neighbour', () => {
    const processes = [7, 8].map((pid) => ({ pid, memoryBytes: 6 * GIB }));
    const others = finding('other-process', { processes, heldBytes: 12 * GIB });
    expect(troublesOf(withStranger(leak(GIB), [others]))).toHaveLength(2);
  });

  it("is not the headline of a job that failed, and is part of the job's error if that blames it", () => {
    const beside = withStranger(leak(GIB), []);
    expect(toText({ ...beside, job: { exitCode: 3 } })).toMatch(
      /^The job failed with exit code 3[^]*not the job's/,
    );
    const died = { ...beside, oom: { ...oom('other-process'), pids: [7] } };
    expect(toText(died).match(/CRITICAL|WARNING|Also: Summary of leak/g)).toEqual([
      'CRITICAL',
      'Also: Summary of leak',
    ]);
  });
});

it('tells one fault on eight cards, or one leak in eight ranks that died of it, once', () => {
  const onEach = (code, evidence) =>
    Array.from({ length: 8 }, (_, card) => finding(code, evidence, { devices: [card] }));
  const lost = finding('device-fault', { fault: 'lost' }, { summary: 'It was lost.' });
  const faults = report({ findings: [...onEach('device-fault', { fault: 'xid', xid: 79 }), lost] });
  expect(troublesOf(faults)).toHaveLength(1);
  expect(toText(faults)).toMatch(/7 more like this, on GPUs 1-7[^]*It was lost/);
  const died = report({ findings: onEach('leak', {}), oom: oom('leak') });
  expect(troublesOf(died)).toHaveLength(1);
  expect(toText(died)).toContain('Also seen as leak on GPUs 1-7.');
});

it('says beside an alarm that part of the run was not measured', () => {
  const coverage = {
    gaps: [note('card-unanswered', 'GPU 7 stopped answering.', [7])],
    memory: [],
    detectors: [],
  };
  expect(toText(report({ findings: [finding('leak')], coverage }))).toContain('GPU 7 stopped answering.');
});

describe('advice', () => {
  const advice = ['Keep less.', 'PyTorch: detach.', 'JAX: drop.', 'ONNX Runtime: release.', 'Measure again.'];
  const stepsOf = (fields, steps = advice, options = {}) =>
    toText(report({ findings: [leakFinding({ advice: steps })], ...fields }), options).match(
      /(?<=(Next:| {8}-) (- )?)\w.*|docs\/\S+/g,
    );
  const seenIn = (pid) => ({
    allocations: { allocators: [{ pid, device: 0, name: 'jax' }], peak: [], grown: [], phases: [], tags: [] },
  });

  it('is for the framework that was seen in that process', () => {
    expect(stepsOf(seenIn(41))).toEqual(['Keep less.', 'JAX: drop.']);
    expect(stepsOf(seenIn(41), advice, { verbose: true })).toEqual([
      'Keep less.',
      'JAX: drop.',
      'Measure again.',
    ]);
  });

  it('is otherwise neutral, and points to the manual', () => {
    const neutral = ['Keep less.', 'Measure again.', 'docs/findings/leak.md'];
    expect(stepsOf({})).toEqual(neutral);
    expect(stepsOf(seenIn(99))).toEqual(neutral);
    expect(stepsOf({}, advice, { verbose: true })).toEqual(neutral);
  });

  it("is left as it is for a user's own detector", () => {
    expect(toText(report({ findings: [leakFinding({ code: 'mine', advice })] }), { verbose: true })).toMatch(
      /PyTorch[^]*JAX/,
    );
  });

  it('is chosen in the same way for an open question', () => {
    const open = (steps) => toText(report({ undecided: [{ ...note('leak', 'A pool.'), advice: steps }] }));
    expect(open(['vLLM: lower it.'])).toContain('A pool. vLLM: lower it.');
    expect(open(['vLLM: lower it.', 'JAX: drop.'])).toContain('A pool.\n');
  });

  it('keeps the one framework that a name or a pattern told', () => {
    expect(stepsOf({}, ['Keep less.', 'vLLM: lower it.'])).toEqual(['Keep less.', 'vLLM: lower it.']);
  });
});

describe('one screen', () => {
  const cards = (count, fieldsOf) =>
    Array.from({ length: count }, (_, index) => deviceReport(index, fieldsOf(index)));
  const wordy = (code) =>
    note(code, `${'It goes on and on '.repeat(7)}for ${code}. ${'And on. '.repeat(20)}`);

  it('holds a leak on 64 unlike cards, with a line for each open question and warning', () => {
    const devices = cards(64, (index) => ({
      peakMemoryBytes: (index / 3) * GIB,
      meanUtilizationPercent: index,
    }));
    const findings = devices.map(({ index }) =>
      finding('leak', {}, { devices: [index], pids: [100 + index] }),
    );
    const codes = ['starvation', 'power-limit', 'thermal-limit', 'compute-imbalance', 'not-released'];
    const warnings = ['lines-skipped', 'interval-assumed'];
    const text = toText(
      report({ devices, findings, undecided: codes.map(wordy), warnings: warnings.map(wordy) }),
    );
    expect(text.split('\n').length).toBeLessThanOrEqual(28);
    expect(text).toContain('63 more like this, on GPUs 1-63');
    for (const code of [...codes, ...warnings]) expect(text).toContain(`  - ${code}: `);
  });

  it('gives each further alarm its summary, however many there are', () => {
    const findings = Array.from({ length: 20 }, (_, at) => finding(`own-${at}`));
    expect(toText(report({ findings })).match(/Summary of/g)).toHaveLength(20);
  });

  it('gives like cards one line, with ranges, and leaves the tables to verbose', () => {
    const devices = cards(4, (index) => ({ peakMemoryBytes: (index === 0 ? 22 : 11 + index / 4) * GIB }));
    const text = toText(report({ devices }));
    expect(text).toContain('GPU 0     peak 22 GiB of 24 GiB, 87% busy, 251 W\n');
    expect(text).toContain('GPUs 1-3  peak 11.3 to 11.8 GiB of 24 GiB, 87% busy, 251 W\n');
    expect(text).not.toMatch(/Memory by card|Peaks are sampled/);
  });
});

it('writes times in one style', () => {
  const times = [0, 0.25, 216, 999.7, 2345, 12_540, 59_990, 65_000, 172_800, 9e6, 2.7e8, -65_000];
  expect(times.map(formatDuration).join(', ')).toBe(
    '0 s, 0.25 ms, 216 ms, 1 s, 2.35 s, 12.5 s, 1 min, 1 min 5 s, 2 min 53 s, 2 h 30 min, 3 d 3 h, -1 min 5 s',
  );
  expect([0.2, 48.6, 94, 412, 9000].map(formatForecast)).toEqual([
    '1 s',
    '49 s',
    '1 min 30 s',
    '7 min',
    '3 h',
  ]);
});
