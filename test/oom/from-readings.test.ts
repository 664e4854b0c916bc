import { describe, expect, test } from 'vitest';
import { withFit } from '../../lib/analysis/detectors/out-of-memory/conclude.js';
import { explainOom } from '../../lib/analysis/detectors/out-of-memory/explain.js';
import { CardHistory } from '../../lib/analysis/detectors/out-of-memory/history.js';
import { explainWithReadings } from '../../lib/analysis/detectors/out-of-memory/from-readings.js';
import { RunState } from '../../lib/analysis/state/run-state.js';
import { unknownDevice } from '../../lib/model/device.js';
import { note, PIDS_FOREIGN, PIDS_HIDDEN } from '../../lib/model/note.js';
import { GIB } from '../../lib/model/units.js';
import { BARE_ERROR, FRAMES, torchError, traceback } from './samples.js';

const JOB = 100;
const STRANGER = 900;

/** A card, in GiB by PID. */
const card = (held = {}, more = {}) => ({ held, ...more });

function batchAt(second, cards, { windows = false, warning = null, parents = {}, names = {} }) {
  const timeMs = second * 1000;
  return {
    timeMs: Float64Array.of(timeMs),
    devices: cards.map(({ held, unlisted = 0, busy, ...info }, index) => ({
      ...unknownDevice(index),
      uuid: `GPU-${index}`,
      cudaIndex: index,
      memoryTotalBytes: 24 * GIB,
      status: 'ok',
      unavailable: {},
      readEveryMs: {},
      memoryUsedBytes: Float64Array.of(Object.values(held).reduce((sum, size) => sum + size, unlisted) * GIB),
      ...(busy !== undefined && { utilizationPercent: Float64Array.of(busy) }),
      ...info,
    })),
    processes: cards.map(({ held }, device) => ({
      timeMs,
      device,
      list: Object.entries(held).map(([pid, size]) => ({
        pid: Number(pid),
        name: names[pid] ?? 'python',
        parentPid: parents[pid] ?? 1,
        startMs: 0,
        memoryBytes: windows ? null : size * GIB,
        utilizationPercent: null,
        cpuPercent: null,
      })),
    })),
    events: [],
    marks: [],
    subjectPids: [],
    dropped: 0,
    warnings: warning ? [note(warning, '')] : [],
    simulated: true,
  };
}

/** Settles an error against one reading of the cards a second. */
function settle(text, readings, { jobPids = [JOB], findings = [], ...machine } = {}) {
  const run = new RunState();
  const history = new CardHistory(run);
  readings.forEach((cards, second) => run.push(batchAt(second, cards, machine)));
  return explainWithReadings(explainOom(text, { batchSize: 12 }), { history, leaks: findings, jobPids });
}

const leak = (pids, more = {}) => ({
  code: 'leak',
  confidence: 'confirmed',
  devices: [0],
  pids,
  startMs: 0,
  evidence: { bytesPerSecond: GIB / 10, latestMs: 100_000, basis: 'process', sites: [] },
  ...more,
});

describe('a stranger', () => {
  test('is named from one fresh reading, with a card that has room', () => {
    const oom = settle(BARE_ERROR, [[card({ [STRANGER]: 23, 7: 0.1 }), card()]]);
    expect(oom).toMatchObject({
      cause: 'other-process',
      pids: [STRANGER],
      device: 0,
      nextBatchSize: null,
      likelyCauses: [],
    });
    expect(oom.summary).toContain('PID 900 (python, 23 GiB)');
    expect(oom.advice[0]).toBe('GPU 1 has 24 GiB free: run there with CUDA_VISIBLE_DEVICES=GPU-1.');
  });

  test("is looked for on the card that has the printed CUDA ordinal, not NVML's index", () => {
    const cards = [card({ 800: 23 }, { cudaIndex: 1 }), card({ [STRANGER]: 20, [JOB]: 3 }, { cudaIndex: 0 })];
    expect(settle(torchError({ live: 2 }), [cards])).toMatchObject({ gpu: 0, device: 1, pids: [STRANGER] });
  });

  test('is found where the job is, when the job renumbered the cards itself', () => {
    const oom = settle(torchError({ live: 2 }), [[card(), card({ [STRANGER]: 20, [JOB]: 3 })]]);
    expect(oom).toMatchObject({ device: 1, pids: [STRANGER] });
  });

  test("is not taken for the job's own, on a full card that only shares the printed ordinal", () => {
    const oom = settle(torchError(), [[card({ [STRANGER]: 23.2 }), card({ [JOB]: 23 })]]);
    expect(oom).toMatchObject({ device: 1, pids: [] });
  });

  test('is not guessed when the ordinal could be either card', () => {
    const cards = [card({ 800: 23 }, { cudaIndex: null }), card({ [STRANGER]: 23 }, { cudaIndex: null })];
    expect(settle(torchError({ live: 2 }), [cards])).toMatchObject({ device: null, pids: [] });
  });

  test('is not blamed for an error from a card of another size', () => {
    expect(settle(torchError({ capacity: 8, live: 1 }), [[card({ [STRANGER]: 23 })]])).toMatchObject({
      device: null,
      pids: [],
    });
  });

  test('with a third of the card is the cause when the request would fit without it', () => {
    const oom = settle(torchError({ live: 14.5 }), [[card({ [STRANGER]: 8, [JOB]: 15.5 })]]);
    expect(oom).toMatchObject({ cause: 'other-process', pids: [STRANGER] });
  });

  test('is remembered after it and the job have gone', () => {
    const oom = settle(BARE_ERROR, [
      [card({ [STRANGER]: 20 })],
      [card({ [STRANGER]: 20, [JOB]: 3.5 })],
      [card()],
    ]);
    expect(oom).toMatchObject({ cause: 'other-process', pids: [STRANGER] });
  });

  test('is not blamed for having been there before or after the job', () => {
    const oom = settle(BARE_ERROR, [
      [card({ [STRANGER]: 23.9 })],
      [card({ [JOB]: 23 })],
      [card({ [STRANGER]: 23.9 })],
    ]);
    expect(oom).toMatchObject({ cause: 'workload-too-large', pids: [], nextBatchSize: 6 });
  });

  test('is not blamed when the message shows room', () => {
    expect(settle(torchError({ live: 2, free: 7 }), [[card({ [STRANGER]: 14, [JOB]: 3 })]]).cause).toBe(
      'unknown',
    );
  });

  test('outside the container is the cause, without a name', () => {
    const oom = settle(BARE_ERROR, [[card({ [JOB]: 2 }, { unlisted: 21 })]], { warning: PIDS_HIDDEN });
    expect(oom).toMatchObject({ cause: 'other-process', pids: [] });
  });

  test("takes vLLM's share with a small part of the card", () => {
    const text =
      'Free memory on device (20/24 GiB) on startup is less than desired GPU memory utilization (0.9, 21.6 GiB).';
    expect(settle(text, [[card({ [STRANGER]: 4 })]])).toMatchObject({
      cause: 'other-process',
      pids: [STRANGER],
    });
  });
});

describe('the job', () => {
  test.each([
    ['children', { parents: { 101: JOB, 102: 101 } }],
    ['named ranks', { jobPids: [JOB, 101, 102] }],
    ['sibling ranks', { parents: { [JOB]: 50, 101: 50, 102: 50 } }],
  ])('is not a stranger to its %s', (_name, machine) => {
    const text = torchError({
      live: 7,
      processes: 'Process 101 has 8.00 GiB memory in use. Process 102 has 8.00 GiB memory in use. ',
    });
    const oom = settle(text, [[card({ [JOB]: 7.5, 101: 8, 102: 8 }), card({ 101: 1, 102: 1 })]], machine);
    expect(oom).toMatchObject({ cause: 'workload-too-large', pids: [] });
    expect(oom.advice.join(' ')).toContain('set_device');
  });

  test('is recognised by its size when nobody named it', () => {
    const oom = settle(torchError({ live: 19, idle: 3.5 }), [[card({ 555: 23.4 })]]);
    expect(oom).toMatchObject({ cause: 'workload-too-large', pids: [] });
  });

  test('may be the only process, when nobody named it and the message has no sizes', () => {
    expect(settle(BARE_ERROR, [[card({ 555: 23.4 })]], { jobPids: [] })).toMatchObject({
      cause: 'unknown',
      pids: [],
    });
  });

  test('that has already died, unwatched, leaves the cause open', () => {
    const oom = settle(BARE_ERROR, [[card()]]);
    expect(oom).toMatchObject({
      cause: 'unknown',
      likelyCauses: ['workload-too-large', 'leak', 'fragmentation'],
    });
    expect(oom.advice.join(' ')).not.toContain('another process');
  });

  test('is not its own neighbour, when it holds what the message found outside its pool', () => {
    const oom = settle(torchError({ live: 2 }), [[card({ [JOB]: 23.5 })]]);
    expect(oom).toMatchObject({ cause: 'unknown', likelyCauses: ['workload-too-large', 'leak'] });
  });

  test('keeps what is particular to its message', () => {
    const capped = torchError({ live: 5.5, idle: 0, free: 4, processes: '6.00 GiB allowed; ' });
    expect(settle(capped, [[card({ [JOB]: 6, [STRANGER]: 14 })]])).toMatchObject({ limit: 'pool', pids: [] });
    const layout = settle('memory layout cannot be allocated with num_gpu = 9', [[card({ [JOB]: 23 })]]);
    expect(layout.cause).toBe('workload-too-large');
    expect(layout.advice[0]).toContain('num_gpu');
  });

  test('that used another back end is matched to a card only by being on it', () => {
    const text = 'vk::Device::allocateMemory: ErrorOutOfDeviceMemory';
    expect(settle(text, [[card({ [STRANGER]: 23 })]])).toMatchObject({ device: null, pids: [] });
    expect(settle(text, [[card({ [STRANGER]: 20, [JOB]: 3.5 })]])).toMatchObject({
      device: 0,
      pids: [STRANGER],
    });
  });

  test("cannot be told from strangers under the host's PIDs, so nobody is blamed", () => {
    const machine = { warning: PIDS_FOREIGN };
    expect(settle(BARE_ERROR, [[card({ 4321: 23.5 })]], machine)).toMatchObject({
      cause: 'unknown',
      pids: [],
    });
    const text = torchError({
      live: 2,
      processes: 'Process 8 has 3.00 GiB memory in use. Process 9 has 20.00 GiB memory in use. ',
    });
    const oom = settle(text, [[card({ 8: 3, 9: 20 })]], machine);
    expect(oom.pids).toEqual([]);
    expect([oom.summary, ...oom.advice].join(' ')).not.toMatch(/PIDs? \d/);
  });

  test('asked for more than the card, which only the monitor knew', () => {
    const oom = settle('Out of memory while trying to allocate 30GiB.', [[card({ [STRANGER]: 20 })]]);
    expect(oom).toMatchObject({ cause: 'single-allocation-too-large', capacityBytes: 24 * GIB });
  });
});

describe('a leak', () => {
  const full = [[card({ [JOB]: 23.5 })], [card()]];

  test('of the job is the cause, and gets no smaller batch', () => {
    const oom = settle(torchError(), full, { findings: [leak([JOB])] });
    expect(oom).toMatchObject({ cause: 'leak', pids: [JOB], nextBatchSize: null });
    expect(oom.summary).toContain('10 GiB in 1 min 40 s');
  });

  test.each([
    ['of a stranger', leak([STRANGER])],
    ['on another card', leak([JOB], { devices: [1] })],
    ['that took little', leak([JOB], { startMs: 99_000 })],
  ])('%s is not', (_name, finding) => {
    expect(settle(torchError(), full, { findings: [finding] }).cause).toBe('workload-too-large');
  });
});

test('nobody is told to wait for a neighbour that leaks, or to fit beside it', () => {
  const beside = (findings) => settle(BARE_ERROR, [[card({ [STRANGER]: 20, [JOB]: 3.5 })]], { findings });
  const advice = (oom) => withFit(oom, { largest: 4, firstShare: null }).advice.join('\n');
  expect(beside([])).not.toHaveProperty('leakingPids');
  expect(advice(beside([]))).toMatch(/^Wait for PID 900[^]*\b4\b/);
  const oom = beside([leak([STRANGER])]);
  expect(oom).toMatchObject({ cause: 'other-process', leakingPids: [STRANGER] });
  expect(advice(oom)).toMatch(/^The leak in PID 900/);
  expect(advice(oom)).not.toMatch(/Wait|\b4\b/);
});

test.each([
  ['a card that was not full', [[card({ [JOB]: 3 })]], {}],
  ["the host's PIDs", [[card({ [JOB]: 22 })]], { warning: PIDS_FOREIGN }],
  ['no card that it could be', [[card({ [JOB]: 3 }, { memoryTotalBytes: null })]], {}],
])('with %s, a job that was measured is not told to be', (_name, readings, machine) => {
  expect(explainOom(BARE_ERROR).advice.at(-1)).toContain('gpuscope run');
  const { cause, advice } = settle(BARE_ERROR, readings, machine);
  expect(cause).toBe('unknown');
  expect(advice.join()).not.toContain('gpuscope run');
});

describe('without per-process memory', () => {
  const windows = { windows: true };

  test('a card that was full before the job blames what was there', () => {
    const readings = [
      [card({ [STRANGER]: 20 })],
      [card({ [STRANGER]: 20, [JOB]: 3.5 })],
      [card({ [STRANGER]: 20 })],
    ];
    const oom = settle(traceback(FRAMES.loading, BARE_ERROR), readings, windows);
    expect(oom).toMatchObject({ cause: 'other-process', pids: [STRANGER], nextBatchSize: null });
    expect(oom.summary).toContain('20 GiB of the 24 GiB card was in use before the job');
  });

  test('a card that was nearly empty before blames the work, not the desktop', () => {
    const oom = settle(
      BARE_ERROR,
      [[card({ [STRANGER]: 1 })], [card({ [STRANGER]: 1, [JOB]: 22.5 })]],
      windows,
    );
    expect(oom).toMatchObject({ cause: 'workload-too-large', pids: [], nextBatchSize: 6 });
  });

  test('one reading cannot tell, and says how to', () => {
    const oom = settle(BARE_ERROR, [[card({ [STRANGER]: 1, [JOB]: 22.5 })]], windows);
    expect(oom).toMatchObject({ cause: 'unknown', pids: [] });
    expect(oom.advice[1]).toContain('watch: true');
  });

  test('the baseline outlives the recent history', () => {
    const working = Array.from({ length: 2000 }, () => [card({ [STRANGER]: 20, [JOB]: 3.5 })]);
    expect(settle(BARE_ERROR, [[card({ [STRANGER]: 20 })], ...working], windows).cause).toBe('other-process');
  });
});

test('history stays bounded while processes come and go', () => {
  const run = new RunState();
  const history = new CardHistory(run);
  for (let second = 0; second < 20_000; second++) {
    run.push({ ...batchAt(second, [card({ [second + 1]: 1 })], {}), subjectPids: [second + 1] });
  }
  expect(history.cards[0].moments).toHaveLength(480);
  expect([run.job.has(20_000 - 16_384), run.job.has(20_001 - 16_384)]).toEqual([false, true]);
});

test.each([true, false])("the desktop's own processes are never to be stopped (Windows: %s)", (windows) => {
  const machine = { windows, names: { 2: 'C:\\Windows\\System32\\dwm.exe' } };
  const beside = (others) => settle(BARE_ERROR, [[card(others)], [card({ ...others, [JOB]: 4 })]], machine);
  expect(beside({ 2: 4, [STRANGER]: 16 })).toMatchObject({ cause: 'other-process', pids: [STRANGER] });
  const alone = beside({ 2: 20 });
  expect(alone.pids).toEqual([]);
  expect(alone.advice[0]).toContain('desktop');
});

describe('a leak with too little to show for a finding', () => {
  const after = (text, gibs, busy = 90) =>
    settle(text, [[card({}, { busy: 0 })], ...gibs.map((gib) => [card({ [JOB]: gib }, { busy })])]);
  const held = (seconds, ...gibs) => gibs.flatMap((gib) => Array(seconds).fill(gib));
  const steady = [2, 5, 8, 11, 14, 17, 20, 23];
  const TENSORFLOW = 'OOM when allocating tensor with shape[4,4] and type float';

  test.each([
    ['a steady climb', steady],
    ['three equal steps', held(3, 11, 15, 19, 23).slice(0, -2)],
    ['a card filled in seconds', [6, 14, 23]],
    ['a climb under heavy swings', steady.flatMap((gib) => [gib / 4, gib])],
    ['many seconds of work in a level pool', held(12, 23)],
  ])('%s makes it the likeliest cause, and gets no smaller batch', (_name, gibs) => {
    for (const text of [BARE_ERROR, torchError({ live: 22 }), TENSORFLOW]) {
      const oom = after(text, gibs);
      expect(oom).toMatchObject({
        cause: 'unknown',
        likelyCauses: ['leak', 'workload-too-large'],
        nextBatchSize: null,
      });
      expect(oom.summary).toMatch(/a leak .*is likely/);
      expect(oom.advice.join(' ')).not.toMatch(/(use a smaller|try) batch/i);
    }
  });

  test("JAX's pool hides one though the card is not full", () => {
    const text = 'JaxRuntimeError: Out of memory while trying to allocate 900 bytes.';
    expect(after(text, held(12, 18)).likelyCauses[0]).toBe('leak');
  });

  test('a pool that was held with no work seen proves nothing', () => {
    const oom = after(TENSORFLOW, held(20, 23), 0);
    expect(oom).toMatchObject({ cause: 'unknown', likelyCauses: ['workload-too-large', 'leak'] });
  });

  test.each([
    ['an uneven climb', BARE_ERROR, [2, 3, 3, 3, 3, 3, 12, 13, 13, 23]],
    ['weights, and then a pass', BARE_ERROR, [1, 2, 3, 4, 5, 6, 7, 8, 23]],
    ['a jump after steady work', BARE_ERROR, [...held(20, 10), 23]],
    ['a pool that fails at once', TENSORFLOW, [23, 23]],
    ['the loading of the model', traceback(FRAMES.loading, BARE_ERROR), steady],
  ])('%s is none', (_name, text, gibs) => {
    expect(after(text, gibs).cause).toBe('workload-too-large');
  });
});
