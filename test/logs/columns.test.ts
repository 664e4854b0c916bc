import { describe, expect, test } from 'vitest';
import { GIB, MIB } from '../../lib/model/units.js';
import { failure, read } from './read.js';
import { dateLine, makeRun, smiStamp, usedMiB } from './tools.js';

const timed = { intervalMs: 1000 };

describe("people's own columns", () => {
  test.each([
    ['Memory Used (GB)', '1.5', 'memoryUsedBytes', 1.5 * GIB],
    ['gpuMemUsedMiB', '12', 'memoryUsedBytes', 12 * MIB],
    ['VRAM_MB', '12', 'memoryUsedBytes', 12 * MIB],
    ['fb_used_bytes', '4096', 'memoryUsedBytes', 4096],
    ['memory.used_GB', '2', 'memoryUsedBytes', 2 * GIB],
    ['gpu_mem', '3 GiB', 'memoryUsedBytes', 3 * GIB],
    ['gpu_mem', '12MiB / 8192MiB', 'memoryUsedBytes', 12 * MIB],
    ['GPU Utilisation %', '40', 'utilizationPercent', 40],
    ['dcgm_gpu_utilization', '40', 'utilizationPercent', 40],
    ['gpu_power_mW', '61500', 'powerWatts', 61.5],
    ['sm_mhz', '1410', 'smClockMhz', 1410],
    ['gpu_energy_mj', '2000', 'energyJoules', 2],
  ])('%s is understood without a warning', async (name, cell, metric, value) => {
    const log = await read([`step,${name}`, `1,${cell}`], timed);
    expect(log.cards[0][metric]).toEqual([value]);
    expect(log.codes).toEqual([]);
  });

  test.each([
    ['gpu_memory_used', '2048', 'MiB'],
    ['gpu_memory_used', '2.0001', 'GiB'],
    ['gpu_memory_used', '2147483648', 'B'],
    ['memory.used', '2147483648', 'B'],
  ])('%s of %s is guessed to be in %s, with the flag that settles it', async (name, cell, unit) => {
    const log = await read([name, cell], timed);
    expect(log.usedMiB[0][0]).toBeCloseTo(2048, 0);
    const [, flag] = /--columns "(.*)"/.exec(log.warnings[0].message);
    expect(flag).toBe(`${name}=memoryUsedBytes [${unit}]`);
    expect(await read([name, cell], { ...timed, columns: [flag] })).toMatchObject({
      codes: [],
      usedMiB: log.usedMiB,
    });
  });

  test("the host's memory is not taken for the card's", async () => {
    const log = await read(['cpu_pct,mem_used_mb,mem_total_mb,gpu_mem_mb', '5,9000,64000,700'], timed);
    expect(log.usedMiB).toEqual([[700]]);
    expect(log.cards[0].memoryTotalBytes).toBeNull();
  });

  test('a share of memory is no size', async () => {
    const log = await read(['gpu_memory_usage,gpu_util', '50 %,7 %'], timed);
    expect(log.cards[0]).not.toHaveProperty('memoryUsedBytes');
  });

  test('a likely column that is left out is pointed to', async () => {
    const log = await read(['gpu_util,resident_vram_now', '5,700'], timed);
    expect(log.warnings[0].message).toContain('--columns "resident_vram_now=memory.used [MiB]"');
  });

  test.each([
    'gpu0_mem_mb,gpu0_util,gpu1_mem_mb,gpu1_util',
    'GPU 0 Memory (MiB),GPU 0 Load (%),GPU 1 Memory (MiB),GPU 1 Load (%)',
    'mem_mb_0,util_0,mem_mb_1,util_1',
    'memory.used,utilization.gpu,memory.used,utilization.gpu',
  ])('cards may stand side by side: %s', async (header) => {
    const log = await read([header, '10,1,20,2', '11,3,21,4'], timed);
    expect(log.usedMiB).toEqual([
      [10, 11],
      [20, 21],
    ]);
    expect(log.cards[1].utilizationPercent).toEqual([2, 4]);
  });

  test.each(['', 'Unnamed: 0', 'index'])('a data frame\'s row number under "%s" is no card', async (name) => {
    const rows = [0, 1, 2, 3, 4].map((row) => `${row},2031-03-14 10:00:0${row},${row + 5}`);
    expect((await read([`${name},timestamp,memory.used`, ...rows])).usedMiB).toEqual([[5, 6, 7, 8, 9]]);
  });

  test('cards of several hosts stay apart', async () => {
    const log = await read(['host,gpu,mem_used_mb', 'a,0,1', 'b,0,2', 'a,0,3', 'b,0,4'], timed);
    expect(log.usedMiB).toEqual([
      [1, 3],
      [2, 4],
    ]);
    expect(log.codes).toEqual(['hosts-merged']);
  });

  test('a phase column becomes marks', async () => {
    const { marks } = await read(['phase,gpu_util', 'load,1', 'load,2', 'train,3'], timed);
    expect(marks.map(({ timeMs, name }) => [timeMs, name])).toEqual([
      [0, 'load'],
      [2000, 'train'],
    ]);
  });

  test('a row of units is used', async () => {
    const log = await read(['time\tgpu memory', 's\tGB', '0\t2', '5\t3']);
    expect(log).toMatchObject({ usedMiB: [[2048, 3072]], timeMs: [0, 5000], codes: [] });
  });

  test('digit grouping is understood, and flagged where it could be a decimal mark', async () => {
    expect((await read(['gpu_mem_mb,gpu_power_w', '"12,345",60.5'], timed)).usedMiB).toEqual([[12345]]);
    expect((await read(['gpu_mem_mb;gpu_power_w', '12.345;60,5'], timed)).usedMiB).toEqual([[12345]]);
    expect((await read(['time_s;gpu_mem_mb;gpu_power_w', '0.5;12.345;60,5'])).usedMiB).toEqual([[12345]]);
    expect((await read(['gpu_mem_mb;gpu_util', '12.345;60'], timed)).codes).toEqual([
      'number-format-assumed',
    ]);
  });
});

describe('columns', () => {
  test.each([[[]], [['a b c']], [['memory.used x utilization.gpu']]])(
    'names bare numbers, or replaces the header %j',
    async (header) => {
      const log = await read([...header, '5 0 2', '6 0 3'], {
        ...timed,
        cards: 1,
        columns: ['utilizationPercent', '-', 'memory.used [GiB]'],
      });
      expect(log).toMatchObject({ usedMiB: [[2048, 3072]], codes: [] });
    },
  );

  test('is asked for when nothing says what the numbers are', async () => {
    expect(await failure(['15', '16'])).toMatchObject({
      code: 'BAD_INPUT',
      message: expect.stringContaining('--columns memory.used'),
    });
  });

  test('must fit the rows, and name a reading', async () => {
    expect((await failure(['1,2', '3,4'], { columns: ['index', 'memory.used', 'pid'] })).message).toContain(
      'names 3, but',
    );
    expect((await failure(['1,2', '3,4'], { columns: ['index', 'memroy'] })).code).toBe('BAD_OPTION');
  });
});

describe('rows that do not name their card', () => {
  const run = makeRun({ cards: 4, samples: 12 });
  const stamped = (samples) => [
    'timestamp, memory.used [MiB]',
    ...samples.flatMap(({ timeMs, cards }) =>
      cards.map((card) => `${smiStamp(timeMs + card.index + (card.lateMs ?? 0))}, ${card.usedMiB} MiB`),
    ),
  ];
  const bare = (sample) => sample.cards.map((card) => `${card.usedMiB} MiB`);

  test.each([
    ['their times', stamped(run)],
    ['repeated headers', run.flatMap((sample) => ['memory.used [MiB]', ...bare(sample)])],
    ['date lines', run.flatMap((sample) => [dateLine(sample.timeMs), ...bare(sample)])],
    [
      'a date before the first of them',
      run.map((sample) => `${dateLine(sample.timeMs)} ${bare(sample).join('\n')}`),
    ],
    [
      'a date before each header',
      run.map((sample) => `[${smiStamp(sample.timeMs)}] memory.used [MiB]\n${bare(sample).join('\n')}`),
    ],
    ['their levels', ['memory.used [MiB]', ...run.flatMap(bare)]],
    [
      'a stamp on the first of them',
      [
        'time, memory.used',
        ...run.flatMap((sample) => `${dateLine(sample.timeMs)}, ${bare(sample).join('\n')}`),
      ],
    ],
  ])('are told apart by %s', async (_, lines) => {
    const log = await read(lines);
    expect(log.usedMiB).toEqual(usedMiB(run));
    expect(log.warnings.find(({ code }) => code === 'cards-assumed').message).toContain('--cards');
  });

  test('are told apart by their models, even in one sample', async () => {
    expect((await read(['name, memory.used [MiB]', 'L4, 5 MiB', 'T4, 7 MiB'])).usedMiB).toEqual([[5], [7]]);
  });

  test('may be many', async () => {
    const many = makeRun({ cards: 40, samples: 12 });
    expect((await read(stamped(many))).usedMiB).toEqual(usedMiB(many));
  });

  test('follow the count that is given', async () => {
    const log = await read(['memory.used', '1', '1', '2', '2'], { ...timed, cards: 2 });
    expect(log).toMatchObject({
      usedMiB: [
        [1, 2],
        [1, 2],
      ],
      codes: [],
    });
  });

  test('stay together when the driver stalls inside a sample', async () => {
    const slow = structuredClone(run);
    for (const card of slow[5].cards.slice(1)) card.lateMs = 2500;
    for (const sample of slow.slice(6)) sample.timeMs += 2500;
    expect((await read(stamped(slow))).usedMiB).toEqual(usedMiB(run));
  });

  test.each([0, 1, 3])('keep their cards around a torn row of card %i', async (index) => {
    const expected = usedMiB(run);
    expected[index][5] = NaN;
    const tear = (lines, at, length) => lines.with(at, lines[at].slice(0, length));
    expect((await read(tear(stamped(run), 21 + index, 12))).usedMiB).toEqual(expected);
    expect((await read(tear(['memory.used [MiB]', ...run.flatMap(bare)], 21 + index, 2))).usedMiB).toEqual(
      expected,
    );
  });

  test('recover after a short sample, and warn of it', async () => {
    const log = await read(stamped(run).toSpliced(24, 1));
    expect(log.usedMiB).toEqual(usedMiB(run).with(3, usedMiB(run)[3].with(5, NaN)));
    expect(log.codes).toContain('cards-uncertain');
  });

  test('may begin in the middle of a sample', async () => {
    const log = await read(stamped(run).slice(3));
    expect(log.usedMiB).toEqual(usedMiB(run).map((card, index) => (index < 2 ? card.with(0, NaN) : card)));
  });

  test('are one card when it is sampled faster than the clock moves', async () => {
    const rows = Array.from({ length: 120 }, (_, row) => `3/14/2031 10:0${Math.floor(row / 12)},${row}`);
    const log = await read(['timestamp,memory.used', ...rows]);
    expect(log.offsetsMs).toEqual(rows.map((_, row) => row * 5000));
  });
});
