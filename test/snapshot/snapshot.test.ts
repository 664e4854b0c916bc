import { readFileSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { analyze, checkGates, replay, toText } from '../../lib/index.js';
import { FINDING_CODES } from '../../lib/model/finding.js';
import { GIB, MIB } from '../../lib/model/units.js';
import { shellFolder } from '../cli/shell.js';
import {
  FakeAllocator,
  FORWARD,
  frame,
  inPieces,
  KEPT,
  linesOf,
  pickle,
  reportOn,
  START_US,
  training,
} from './pickles.js';

/** Written by PyTorch 2.10: `dump_snapshots.py`'s leak, which keeps 4 MiB a step, with its folders renamed. */
const FIXTURE = 'test/fixtures/pytorch-2.10.pickle.gz';

const codesOf = (report) => report.warnings.map(({ code }) => code);

test("a real snapshot gives PyTorch's own figures, and the line that grew", async () => {
  const { allocations, devices, job } = await analyze(FIXTURE);
  expect(allocations.allocators).toMatchObject([
    { name: 'pytorch', pid: null, device: 0, peakLiveBytes: 185_880_064, peakReservedBytes: 236_978_176 },
  ]);
  expect(allocations.ledgers).toMatchObject([
    {
      usedBytes: 236_978_176,
      capacityBytes: null,
      otherBytes: null,
      processes: [{ liveBytes: 152_317_952, outsideBytes: null }],
    },
  ]);
  expect(devices).toMatchObject([{ index: 0, memoryTotalBytes: null, peakMemoryBytes: null }]);
  expect(job.steps).toBe(30);
  expect(allocations.grown).toMatchObject([{ frame: { line: 23, name: 'train' }, bytesPerStep: 4 * MIB }]);
  expect(linesOf(allocations.peak)[0]).toEqual([23, 116]);
});

test('a leak is found in a snapshot, with its line, and fails its gate', async () => {
  const report = await analyze(FIXTURE);
  expect(report.findings).toMatchObject([
    {
      code: 'leak',
      evidence: { bytesPerStep: 4 * MIB, secondsToOom: null, sites: [{ frame: { line: 23 } }] },
    },
  ]);
  expect(checkGates(report, { failOn: ['leak'] })).toMatchObject([{ reason: 'found' }]);
});

test('the command knows a snapshot by its content: under any name, compressed or not, and on standard input', async () => {
  const { path, sh } = shellFolder();
  writeFileSync(path('a.txt'), pickle(training(8, MIB).snapshot()));
  writeFileSync(path('b.csv'), gzipSync(readFileSync(path('a.txt'))));
  const { stdout } = await sh('gpuscope analyze a.txt --json; cat b.csv | gpuscope analyze - --json');
  const [plain, piped] = stdout.trim().split('\n');
  expect(JSON.parse(plain).allocations.allocators[0].peakLiveBytes).toBe(148 * MIB);
  expect(piped).toBe(plain);
});

test('the peak and the end add up, and what grew leaves out the weights', async () => {
  const report = await reportOn(training(10, 2 * MIB).snapshot());
  const { peak, end, grown, ledgers } = report.allocations;
  expect(linesOf(peak)).toEqual([
    [10, 100],
    [20, 30],
    [41, 20],
    [null, 10],
  ]);
  expect(linesOf(end)).toEqual([
    [10, 100],
    [41, 20],
  ]);
  expect(grown).toMatchObject([{ frame: { line: 41 }, bytesPerStep: 2 * MIB }]);
  expect(ledgers[0].processes).toMatchObject([{ liveBytes: 120 * MIB, cachedBytes: 100 * MIB }]);
  expect(report.startMs).toBe(START_US / 1000 + 1);
});

test.each([2, 5] as const)('protocol %i, cut into single bytes, gives the same report', async (protocol) => {
  const snapshot = { ...training(4, MIB).snapshot(), note: 'x'.repeat(3000) };
  expect(await reportOn(pickle(snapshot, protocol), 1)).toEqual(await reportOn(snapshot));
});

test('no gate passes on a healthy snapshot, and a limit that its pool passes is exceeded', async () => {
  const report = await reportOn(training(200, 0).snapshot());
  expect([report.findings, report.allocations.grown]).toEqual([[], []]);
  const failures = checkGates(report, { failOn: [...FINDING_CODES], maxMemoryBytes: GIB });
  expect(failures.map(({ reason }) => reason)).toEqual(Array(FINDING_CODES.length + 1).fill('undecided'));
  expect(checkGates(report, { maxMemoryBytes: 150 * MIB })).toMatchObject([{ reason: 'exceeded' }]);
  expect(toText(report)).toMatch(/^A snapshot in which PyTorch holds 200 MiB, of which 100 MiB is live\./);
});

test('a ring that has wrapped, at any event, loses no bytes and blames no other line', async () => {
  const snapshot = training(12, 2 * MIB).snapshot();
  for (let lost = 20; lost < 28; lost++) {
    const report = await reportOn({ ...snapshot, device_traces: [snapshot.device_traces[0].slice(lost)] });
    expect(linesOf(report.allocations.peak)).toEqual([
      [10, 100],
      [20, 30],
      [41, 24],
      [null, 10],
    ]);
    expect(report.allocations.grown).toMatchObject([{ frame: { line: 41 }, bytesPerStep: 2 * MIB }]);
    expect(codesOf(report)).toEqual(['snapshot']);
  }
});

test('with no optimiser, growth is taken between rounds of the loop, and has no rate a step', async () => {
  const allocator = training(10, 2 * MIB);
  allocator.alloc(30 * MIB, FORWARD);
  const { allocations } = await reportOn({ ...allocator.snapshot(), external_annotations: [] });
  expect(allocations.grown).toMatchObject([{ frame: { line: 41 }, bytesPerStep: null }]);
});

test("a forward pass's layers did not grow, once the backward pass has freed them", async () => {
  const allocator = new FakeAllocator().reserve(GIB);
  const activations = Array.from({ length: 12 }, () => allocator.alloc(30 * MIB, FORWARD));
  for (const address of activations.toReversed()) allocator.free(address);
  expect((await reportOn(allocator.snapshot())).allocations.grown).toEqual([]);
});

test('each card has its own ledger, and addresses beyond 2 ** 53 stay apart', async () => {
  const high = new FakeAllocator(0xff00_0000_0000_0000n).reserve(2 * MIB);
  const [first] = [1, 2, 3].map((line) => high.alloc(512, [frame('a.py', line)]));
  high.free(first);
  const low = training(5, 0);
  const report = await reportOn({
    segments: [high.segment(3), low.segment(1)],
    device_traces: [[], low.events, [], high.events],
  });
  const { ledgers, end } = report.allocations;
  expect(ledgers.map(({ device, processes }) => [device, processes[0].liveBytes])).toEqual([
    [1, 100 * MIB],
    [3, 1024],
  ]);
  expect(end.filter(({ device }) => device === 3).map((site) => site.frame.line)).toEqual([2, 3]);
  expect(codesOf(report)).toEqual(['snapshot']);
});

test('the layout before 2.1 is read, and gets no clock', async () => {
  const history = (frames) => [{ addr: 0, real_size: 1, frames }];
  const blocks = [
    { size: 4 * MIB, state: 'inactive', history: history(FORWARD) },
    { size: 2 * MIB, state: 'active_allocated', history: history(KEPT) },
    { size: MIB, state: 'active_pending_free', history: history(FORWARD) },
  ];
  const segments = [{ device: 0, address: GIB, total_size: 7 * MIB, blocks }];
  const trace = [
    { action: 'alloc', addr: GIB, size: 4 * MIB, frames: FORWARD },
    { action: 'alloc', addr: GIB + 4 * MIB, size: 2 * MIB - 100, frames: KEPT },
    { action: 'free_requested', addr: GIB, size: 4 * MIB },
    { action: 'an_action_of_a_later_release', addr: GIB, size: 9 * MIB },
  ];
  const report = await reportOn({ segments, device_traces: [trace] });
  expect(linesOf(report.allocations.peak)).toEqual([
    [20, 4],
    [41, 2],
  ]);
  expect(report.allocations.grown).toMatchObject([{ frame: { line: 41 }, bytesPerSecond: null }]);
  expect(report).toMatchObject({ startMs: 0, durationMs: 0 });
  expect(codesOf(report)).toEqual(['snapshot', 'snapshot-no-clock']);

  const bare = await reportOn(segments);
  expect([linesOf(bare.allocations.end), bare.allocations.grown]).toEqual([[[41, 2]], []]);
  expect(codesOf(bare)).toEqual(['snapshot', 'snapshot-no-history']);
});

test("C++ frames give way to Python's, or to the step of the backward pass, and a deep stack keeps the user's frames", async () => {
  const native = [
    frame('??', 0, 'torch::unwind::unwind()'),
    frame('/src/Objects/call.c', 242, '_PyObject_Call'),
  ];
  const allocator = new FakeAllocator().reserve(GIB);
  allocator.alloc(3 * MIB, [...native, ...Array(100).fill(FORWARD[0]), native[1], ...KEPT]);
  allocator.alloc(2 * MIB, [
    native[0],
    frame('??', 0, 'torch::autograd::generated::MmBackward0::apply(list&&)'),
  ]);
  allocator.alloc(MIB, native);
  const { end } = (await reportOn(allocator.snapshot())).allocations;
  expect(end.map(({ frame, stack }) => [frame?.name, stack.length])).toEqual([
    ['evaluate', 32],
    ['MmBackward0', 1],
    [undefined, 0],
  ]);
});

test('an out-of-memory error heads the report, and lists what was live then', async () => {
  const allocator = training(4, MIB);
  const held = allocator.alloc(20 * MIB, FORWARD);
  allocator.event('oom', { size: 2 * GIB, device_free: 300 * MIB });
  allocator.free(held);
  const bytes = pickle(allocator.snapshot());
  const text = toText(await reportOn(bytes), { width: 300 });
  expect(text).toMatch(/^PyTorch ran out of memory on GPU 0\./);
  expect(text).toContain('on a request for 2 GiB, with 300 MiB free on the card');
  const { value: batch } = await replay(inPieces(bytes)).next();
  expect(batch.allocations.find(({ moment }) => moment === 'failure').liveBytes).toBe(124 * MIB);
});

test('a history that does not lead to the blocks is warned of, and the blocks decide the ledger', async () => {
  const allocator = training(4, MIB);
  allocator.event('alloc', { addr: 1, size: 8 * MIB });
  const report = await reportOn(allocator.snapshot());
  expect(codesOf(report)).toContain('snapshot-inconsistent');
  expect(report.allocations.ledgers[0].processes[0].liveBytes).toBe(104 * MIB);
});

test('a small leak shows among more sites than a list holds, and long traces give few records', async () => {
  const allocator = new FakeAllocator().reserve(GIB);
  for (let line = 100; line < 300; line++) allocator.alloc(3 * MIB, [frame('/work/layers.py', line)]);
  const bytes = pickle(training(3000, 512, allocator).snapshot());
  const { value: batch } = await replay(inPieces(bytes)).next();
  expect(batch.allocations.length).toBeLessThan(5100);
  const { grown, end } = (await analyze([batch])).allocations;
  expect(grown).toMatchObject([{ frame: { line: 41 }, bytesPerStep: 512 }]);
  expect(end.reduce((sum, { liveBytes }) => sum + liveBytes, 0)).toBe(700 * MIB + 3000 * 512);
});

test('a snapshot taken before CUDA started is empty, and one that another follows says so', async () => {
  const empty = pickle({ segments: [], device_traces: [] });
  const report = await reportOn(Buffer.concat([empty, empty]));
  expect(toText(report)).toMatch(/^A snapshot in which PyTorch holds no GPU memory/);
  expect(codesOf(report)).toEqual(['snapshot', 'snapshot-followed']);
});
