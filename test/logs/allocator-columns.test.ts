import { describe, expect, test } from 'vitest';
import { MIB } from '../../lib/model/units.js';
import { analyze, replay } from '../../lib/profiler/read.js';
import { chunked, failure, figures, read } from './read.js';

const lines = (count, line) => Array.from({ length: count }, (_, at) => line(at)).flat();
const POOL = { live: 1024, reserved: 2048, used: 2048 };
const LIGHTNING = 'DeviceStatsMonitor.on_train_batch_end';

const WRITERS = {
  CSV: (records) => [Object.keys(records[0]), ...records.map(Object.values)].map((cells) => cells.join()),
  'JSON lines': (records) => records.map((record) => JSON.stringify(record)),
  'a JSON array': (records) => [JSON.stringify(records)],
  'an array under a key': (records) => JSON.stringify({ history: records, steps: 3 }, null, 2).split('\n'),
  'an exported panel': (records) =>
    WRITERS.CSV(records).map((line, at) => (at > 0 ? line : line.replaceAll(',', ',calm-river-7 - '))),
};

describe.each(Object.entries(WRITERS))('%s', (_, write) => {
  test.each([
    [{ allocated_mb: 1024, reserved_mb: 2048 }, POOL],
    [
      { gpu_mem_allocated: 1.5, gpu_mem_cached: 2 },
      { ...POOL, live: 1536 },
    ],
    [{ memory_allocated: 2 ** 30, memory_reserved: 2 ** 31, max_memory_allocated: 2 ** 33 }, POOL],
    [{ 'train/allocated_gb': 1, 'train/reserved_gb': 2, peak_memory_gb: 7, 'max/allocated_gb': 7 }, POOL],
    [{ cpu_percent: 5, memory_mb: 9000, allocated_gb: 1, reserved_gb: 2 }, POOL],
    [{ memory_used_mb: 9000, cuda_allocated_gb: 1, cuda_reserved_gb: 2 }, POOL],
    [
      { allocated_gb: 1, reserved_gb: 2, free_gb: 1, total_gb: 8 },
      { ...POOL, total: 8192 },
    ],
    [
      { gpu_used_mb: 3000, torch_allocated_gb: 1, torch_reserved_gb: 2 },
      { ...POOL, used: 3000 },
    ],
    [{ gpu_memory_allocated_gb: 1 }, { live: 1024 }],
    [{ gpu_used_mb: 3000, reserved_mb: 300 }, { used: 3000 }],
    [{ 'gpu.0.memoryAllocatedBytes': 2 ** 30 }, { used: 1024 }],
    [{ gpu_util: 50, cached: 8, cpu_allocated_mb: 9000 }, { util: 50 }],
    [
      {
        [`${LIGHTNING}/allocated_bytes.all.allocated`]: 2 ** 40,
        [`${LIGHTNING}/allocation.all.current`]: 300,
        [`${LIGHTNING}/allocated_bytes.all.current`]: 2 ** 30,
        [`${LIGHTNING}/reserved_bytes.all.peak`]: 2 ** 33,
        [`${LIGHTNING}/reserved_bytes.all.current`]: 2 ** 31,
      },
      POOL,
    ],
  ])('with %j', async (fields, expected) => {
    const log = await read(write(lines(3, (step) => ({ step, ...fields }))));
    expect([log.timeMs.length, figures(log)]).toEqual([3, expected]);
  });

  test('with only a peak is refused', async () => {
    const records = lines(3, (step) => ({ step, max_memory_allocated_mb: 5 }));
    expect((await failure(write(records))).code).toBe('BAD_INPUT');
  });

  test('shows a leak inside a steady pool, on the one card', async () => {
    const records = lines(60, (at) => ({
      step: at,
      allocated_mb: 900 + at * 9 + (at % 2) * 4000,
      reserved_mb: 8000,
    }));
    const { devices, findings } = await analyze(replay(chunked(`${write(records).join('\n')}\n`)));
    expect([devices.length, findings.map(({ code }) => code)]).toEqual([1, ['leak']]);
  });
});

test("each rank's counters are its card's, and the pools of a card's processes add up", async () => {
  const ranks = await read(['rank,allocated_mb,reserved_mb', '0,1,2', '1,3,4', '0,1,2', '1,3,4']);
  expect(ranks.marks[2]).toMatchObject({ name: 'liveBytes', device: 1, value: 3 * MIB });
  const processes = await read([
    'gpu,pid,allocated_mb,reserved_mb',
    ...lines(2, () => ['0,7,1,2', '0,8,3,4']),
  ]);
  expect([processes.usedMiB, processes.marks[2].pid]).toEqual([[[6, 6]], 8]);
});

test("what a host's runtime allocated is no GPU's", async () => {
  expect((await failure(['cpu_percent,heap_mb,allocated_mb', '5,7,9'])).code).toBe('BAD_INPUT');
});

test('the runs of a panel are kept apart', async () => {
  const log = await read(['Step,a-1 - gpu_mem_mb,a-1 - gpu_mem_mb__MAX,b-2 - gpu_mem_mb', '0,1,9,2']);
  expect([log.usedMiB, log.codes[0]]).toEqual([[[1], [2]], 'hosts-merged']);
});

test('a dash in a name need not follow a run', async () => {
  expect((await read(['step,CPU - memory_mb,GPU - memory_mb', '0,9000,2'])).usedMiB).toEqual([[2]]);
});

describe('JSON', () => {
  test('may nest its fields, hold braces in its strings, and gain a key late', async () => {
    const record = (at) => ({
      note: '} "{',
      cpu: { used_mb: 9000 },
      gpu: { allocated_mb: 1, ...(at >= 500 && { reserved_mb: 2 }) },
    });
    const log = await read(WRITERS['JSON lines'](lines(502, record)));
    expect(log.usedMiB[0].slice(499)).toEqual([NaN, 2, 2]);
  });

  test('that wraps messages is a training log', async () => {
    const records = [{ gpu_memory_gb: 80 }, ...lines(3, (at) => ({ message: `GPU memory used: ${at} MB` }))];
    expect((await read(WRITERS['JSON lines'](records))).usedMiB).toEqual([[0, 1, 2]]);
  });

  test.each([{ memory_mb: 800 }, { gpu: 0, temperature: 0.7 }])('with only %j is refused', async (record) => {
    expect((await failure(WRITERS['JSON lines']([record, record]))).message).toContain('JSON');
  });
});
