import { describe, expect, test } from 'vitest';
import { verdictOf } from '../../lib/output/text/verdict.js';
import { analyze, replay } from '../../lib/profiler/read.js';
import { chunked, failure, figures, read } from './read.js';
import { makeRun, queryLines, tableLines, usedMiB } from './tools.js';

const lines = (count, line) => Array.from({ length: count }, (_, at) => line(at)).flat();
const report = (text) => analyze(replay(chunked(`${text.join('\n')}\n`)));

test.each([
  ['loss 0.5 allocated: 12.5 MB, reserved: 20 MB', { live: 12.5, reserved: 20, used: 20 }],
  ['After load: 1 GB (allocated), 2 GB (reserved)', { live: 1024, reserved: 2048, used: 2048 }],
  ['CUDA memory: 1 GB allocated, max allocated 3 GB', { live: 1024 }],
  ['Memory Usage:\nAllocated: 1 GB\nCached:  2 GB', { live: 1024, reserved: 2048, used: 2048 }],
  [
    'GPU Memory: 90MB / 600MB (15.0%)\nAllocated: 5MB, Reserved: 8MB',
    { used: 90, total: 600, live: 5, reserved: 8 },
  ],
  ['GPU RAM Free: 700MB | Used: 300MB | Util 30% | Total 1000MB', { used: 300, free: 700, total: 1000 }],
  ['RAM used: 9000 MB, GPU used: 100 MB, CPU: 50%, GPU: 70%', { used: 100, util: 70 }],
  ['GPU Util: 80% | Memory: 9000 MB | GPU Memory: 100 MB', { used: 100, util: 80 }],
  ['On GPU 0. Process memory: 9000 MB, allocated: 100 MB', { live: 100 }],
  [
    'GPU 0:\n  Memory Used: 1,200 MB\n  Memory Utilization: 44%\nSystem:\n  Memory Used: 9000 MB',
    { used: 1200 },
  ],
  ['45%|##| 45/100 [00:12<00:15, 3.5it/s, gpu_mem=3.5G]', { used: 3584 }],
  ['{"step": 1, "cpu_mem_mb": 9000, "gpu_mem_mb": 12.5}', { used: 12.5 }],
  ['step 1 GPU 0: 300MiB/800MiB', { used: 300, total: 800 }],
  ['GPU memory used: 3,000 MiB', { used: 3000 }],
  ['GPU memory: 5 GB free / 8 GB total', { used: 3072, free: 5120, total: 8192 }],
  ['GPU total: 8 GB, allocated: 1 GB, free: 1 GB', { total: 8192, free: 1024, live: 1024 }],
  ['GPU memory current/peak: 2GB / 7GB', { used: 2048 }],
  ['GPU: 2GB allocated 3GB reserved', { live: 2048, reserved: 3072, used: 3072 }],
  ['GPU allocated 2GB reserved 3GB', { live: 2048, reserved: 3072, used: 3072 }],
  ['RAM/VRAM: 15GB/3GB', { used: 3072 }],
  ['GPU (alloc/reserved/total): 1/2/8 GB', { live: 1024, reserved: 2048, used: 2048, total: 8192 }],
  [
    'memory (MB) | allocated: 20.0 | max allocated: 70.0 | reserved: 30.0',
    { live: 20, reserved: 30, used: 30 },
  ],
  ['CPU: 20% | GPU: 90% | Memory: 15 GB', { util: 90 }],
  ['CPU memory: 15 GB | GPU: 90% | Memory: 3 GB', { used: 3072, util: 90 }],
  ['GPU memory used: 3 GB\nGPU memory: 24 GB', { used: 3072 }],
  ['GPU reserved: 3 GB, allocated: 2 GB, free: 1 GB', { live: 2048, reserved: 3072, used: 3072 }],
  [
    '[INFO] MA 1.5 GB     Max_MA 7 GB     CA 2 GB     Max_CA 8 GB\nCPU Virtual Memory:  used = 20 GB',
    { live: 1536, reserved: 2048, used: 2048 },
  ],
  [
    'memory allocated (GB): 1, device memory used/total (GB): 5/80',
    { live: 1024, used: 5120, total: 81_920 },
  ],
  ['GPU 0:  45%|###   | 45/100 [00:12<00:15, alloc=1G, res=2G]', { live: 1024, reserved: 2048, used: 2048 }],
  [
    [
      '   Epoch   GPU_mem   box_loss   cls_loss   dfl_loss  Instances   Size',
      '    1/50      2.5G       1.31       1.36       1.56         35    640: 100%|#####| 9/9 [00:29<00:00]',
      '     all       128        929       0.64      0.537      0.605  0.446',
    ].join('\n'),
    { reserved: 2560, used: 2560 },
  ],
  ['After: 290 MB VRAM (delta: 90 MB from baseline)', { used: 290 }],
  ['{\n  unreliable: false,\n  numTensors: 5,\n  numBytes: 2097152\n}', { live: 2 }],
])('%j', async (text, expected) => {
  const log = await read(lines(3, () => text));
  expect(log.timeMs).toHaveLength(3);
  expect(figures(log)).toEqual(expected);
});

test.each([
  'Memory used: 500 MB',
  'Allocated 512 MB for shard 1',
  'cached: 12 MB',
  'GPU memory: 45%',
  'this instance can use total_gpu_memory (79GiB) x gpu_memory_utilization (0.90) = 71GiB',
  'Running: 2 reqs, GPU KV cache usage: 4.2%',
  '        Used GPU Memory               : 50 MiB',
  'GPU memory: [3 GB, 5 GB]',
  'cuda available: True, memory usage: 3 GB',
])('%j is no reading of a card', async (text) => {
  expect(await failure(lines(3, () => text))).toMatchObject({ code: 'BAD_INPUT' });
});

test("the card's size and the table that a script prints at its start are no readings", async () => {
  const start = [...tableLines(makeRun({ samples: 1 })), 'GPU Memory: 24.0 GB'];
  const log = await read([...start, ...lines(4, (at) => `allocated: 1 MB, reserved: ${at + 2} MB`)]);
  expect(log.usedMiB).toEqual([[2, 3, 4, 5]]);
});

describe('a plain "GPU memory"', () => {
  const steps = lines(500, () => 'step');

  test("is the card's size where it comes first, far above the rest", async () => {
    const log = await read(
      [24, 2, 3].map((size) => `GPU memory: ${size} MB`),
      { intervalMs: 1000 },
    );
    expect([log.usedMiB, log.codes]).toEqual([[[2, 3]], ['value-ignored', 'values-printed']]);
  });

  test("is the card's size where it comes late, among the allocator's figures", async () => {
    const counters = 'allocated: 1 MB, reserved: 2 MB';
    expect((await read([counters, ...steps, 'GPU memory: 24 GB', counters])).usedMiB).toEqual([[2, 2]]);
  });

  test('is a reading where it comes again, however seldom', async () => {
    const log = await read([3, 3, 3, 9].flatMap((size) => [`GPU memory: ${size} MB`, ...steps]));
    expect(log.usedMiB).toEqual([[3, 3, 9]]);
  });
});

test("a script's lines among nvidia-smi's rows or tables do not displace them", async () => {
  const run = makeRun();
  for (const write of [queryLines, tableLines])
    expect((await read(write(run).flatMap((line) => [line, 'GPU memory used: 1 MB']))).usedMiB).toEqual(
      usedMiB(run),
    );
});

test("a size in a long preamble does not hide nvidia-smi's rows after it", async () => {
  const run = makeRun();
  const log = await read(['GPU memory: 24 GB', ...lines(500, () => 'loading'), ...queryLines(run)]);
  expect([log.usedMiB, log.codes]).toEqual([usedMiB(run), []]);
});

test('ranks are kept apart, and an estimate is not taken for the time', async () => {
  const log = await read(
    lines(3, (at) => [
      `[10:00:${at}0] step`,
      ...[0, 1].map((rank) => `[rank${rank}] eta: 0:12:3${9 - at} VRAM used: ${rank + 1} MB`),
    ]),
  );
  expect(log.usedMiB).toEqual([
    [1, 1, 1],
    [2, 2, 2],
  ]);
  expect(log.offsetsMs).toEqual([0, 10_000, 20_000]);
});

test.each([
  (card) => `reserved: ${card + 1} MB on cuda:${card}`,
  (card) => `local_rank=${card} VRAM used: ${card + 1} MB`,
])('a card may be named anywhere on its line (%#)', async (line) => {
  expect((await read(lines(2, () => [0, 1].map(line)))).usedMiB).toEqual([
    [1, 1],
    [2, 2],
  ]);
});

test.each([
  [90, ['leak']],
  [0, []],
])('a floor that gains %d MB in each of five cycles gives %j', async (stepMiB, codes) => {
  const cycles = lines(5, (at) => [
    `Peak: ${3000 + at * stepMiB} MB VRAM`,
    `Closed: ${300 + (at + 1) * stepMiB} MB VRAM`,
  ]);
  const { findings } = await report(['Start: 300 MB VRAM', ...cycles]);
  expect(findings.map(({ code }) => code)).toEqual(codes);
});

test('an out-of-memory error is no reading, and no all-clear', async () => {
  const error =
    'CUDA out of memory. Tried to allocate 2 GiB (GPU 0; 8 GiB total capacity; 7 GiB already allocated)';
  const result = await report([...lines(30, () => 'allocated: 1 GB, reserved: 2 GB'), error]);
  expect(result.devices[0].samples).toBe(30);
  expect(verdictOf(result).headline).toContain('out-of-memory');
});

test('an out-of-memory error counts in any kind of log, and advice on avoiding one does not', async () => {
  const ranOut = async (text, options) => (await read(text, options)).codes.includes('log-out-of-memory');
  expect(await ranOut(['holds 5 MB', 'CUDA_ERROR_OUT_OF_MEMORY'], { pattern: '(?<used>\\d MB)' })).toBe(true);
  expect(await ranOut([...queryLines(makeRun()), 'RuntimeError: CUDA out of memory.'])).toBe(true);
  expect(await ranOut(['VRAM used: 5 MB', 'skip_out_of_memory_batches=False'])).toBe(false);
  expect(await ranOut(['VRAM used: 5 MB', '|  CUDA OOMs: 3  |'])).toBe(true);
  expect(await ranOut(['VRAM used: 5 MB', 'If you are running out of memory, lower the batch.'])).toBe(false);
});

test("torch.cuda.memory_summary() gives each card's current figures", async () => {
  const row = (name, mib) => `| ${name.padEnd(21)} | ${mib} MiB |   9000 MiB |  31002 GiB |  31001 GiB |`;
  const summary = (card) => [
    `|      PyTorch CUDA memory summary, device ID ${card}      |`,
    '|      CUDA OOMs: 0      |      cudaMalloc retries: 0      |',
    '|        Metric         | Cur Usage  | Peak Usage | Tot Alloc  | Tot Freed  |',
    ...[
      ['Allocated', 100],
      ['Active', 110],
      ['GPU reserved', 200 + card],
      ['Non-releasable', 40],
    ].flatMap(([name, mib]) => [
      row(`${name} memory`, mib),
      row('      from large pool', 7),
      '|------------|',
    ]),
  ];
  const log = await read(lines(2, () => [0, 1].flatMap(summary)));
  expect(log.usedMiB).toEqual([
    [200, 200],
    [201, 201],
  ]);
  expect(figures(log)).toEqual({ live: 100, reserved: 200, used: 200 });
});

test('ranks beyond the limit on cards are kept apart', async () => {
  const log = await read(
    [0, 256, 1024].map((rank) => `[Rank ${rank}] allocated: 1 MB, reserved: ${rank} MB`),
  );
  expect(log.usedMiB).toEqual([[0], [256], [1024]]);
});

test('a reading at the start does not hide that the figure of each step is unread', async () => {
  const text = ['CUDA memory usage: 3 GiB', ...lines(30, (at) => `step: ${at}  memory: 40GiB(42%)`)];
  const { message } = (await read(text)).warnings.find(({ code }) => code === 'value-ignored');
  const [, pattern] = /--pattern '(.*)'/.exec(message);
  expect((await read(text, { pattern })).usedMiB).toEqual([Array(30).fill(40_960)]);
});

describe('a pattern', () => {
  const text = lines(3, (at) => `t=${at * 5} dev 1 holds ${at + 1} GB at 40 pct`);

  test.each([
    't=(?<time_s>\\d+) dev (?<gpu>\\d) holds (?<used>\\d+ GB) at (?<util>\\d+)',
    't=(?P<time_s>\\d+) dev (?P<gpu>\\d) holds (?P<used>\\d+).* (?P<util>\\d+)',
    /T=(?<time_s>\d+) dev (?<index>\d) holds (?<memory>\d+) (?<unit>\w+) at (?<utilization>\d+)/i,
  ])('%s', async (pattern) => {
    const log = await read(text, { pattern });
    expect(log.usedMiB).toEqual([[1024, 2048, 3072]]);
    expect(log.cards[1].utilizationPercent).toEqual([40, 40, 40]);
    expect([log.offsetsMs, log.codes]).toEqual([[0, 5000, 10_000], ['values-printed']]);
  });

  test.each([
    [text, 1024],
    [lines(3, (at) => `2031-03-14 10:00:0${at} loss: 2.1 max mem: 53${at}`), 530],
    [lines(3, (at) => `Epoch ${at} | memory: 3,000 MiB | loss 0.3`), 3000],
    [lines(3, () => 'avail mem=60 GB, peak mem=7 GB, mem usage=2 GB'), 2048],
    [lines(3, () => 'loss=0.3, gpu_mem=2.5'), 2560],
    [lines(3, () => 'memory_reserved: 2147483648'), 2048],
    [lines(3, () => "{'loss': 1.2, 'memory/device_reserved (GiB)': 2}"), 2048],
    [lines(3, (at) => `${at}/100   3.5G   1.2   1.5   640`), 3584],
  ])('that a refusal shows reads the file (%#)', async (input, firstMiB) => {
    const [, pattern] = /--pattern '(.*)'/.exec((await failure(input)).message);
    const [used] = (await read(input, { pattern })).usedMiB;
    expect([used[0], used.length]).toEqual([firstMiB, 3]);
  });

  test.each([
    ['(', 'BAD_OPTION', 'JavaScript regular expression'],
    ['holds (\\d+)', 'BAD_OPTION', 'no named group'],
    ['(?<size>\\d+)', 'BAD_OPTION', '"size"'],
    ['absent (?<used>\\d+)', 'BAD_INPUT', 'no reading'],
    ['(?<used>(\\d+)+)x', 'BAD_OPTION', 'too long'],
  ])('%s is refused', async (pattern, code, words) => {
    const error = await failure([...text, '1'.repeat(60)], { pattern });
    expect(error).toMatchObject({ code, message: expect.stringContaining(words) });
  });
});
