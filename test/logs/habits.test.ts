// How people's scripts, schedulers and hardware monitors bend the usual formats.
import { describe, expect, test } from 'vitest';
import { failure, read } from './read.js';
import { dateLine, dmonLines, makeRun, smiStamp, START_MS, tableLines } from './tools.js';

const each = (count, line) => Array.from({ length: count }, (_, at) => line(at)).flat();
const stamp = (seconds) => smiStamp(START_MS + seconds * 1000);
const date = (seconds) => dateLine(START_MS + seconds * 1000);
const uuid = (card) => `GPU-0000000${card}-aaaa-bbbb-cccc-000000000000`;
const run = makeRun({ samples: 6 });
const usedOf = (samples) => [0, 1].map((index) => samples.map(({ cards }) => cards[index].usedMiB));

describe('which card', () => {
  const unnamed = (count, secondsOf) => [
    'timestamp, memory.used [MiB]',
    ...each(count, (row) => `${stamp(secondsOf(row))}, ${row % 2 ? 9000 : 100} MiB`),
  ];

  test('a driver that takes long over each card does not merge them', async () => {
    const log = await read(unnamed(40, (row) => row - (row % 2) * 0.3));
    expect(log.usedMiB).toEqual([Array(20).fill(100), Array(20).fill(9000)]);
    expect(log.codes).toEqual(['cards-assumed']);
  });

  test('alternating values at even times are one card, with a warning', async () => {
    const log = await read(unnamed(40, (row) => row));
    expect([log.usedMiB.length, log.codes]).toEqual([1, ['cards-assumed']]);
  });

  test('a run on two cards after a long run on one is refused', async () => {
    const first = each(500, (row) => `${stamp(row - 500)}, 100 MiB`);
    const [header, ...second] = unnamed(200, (row) => (row >> 1) + (row % 2) / 1000);
    expect((await failure([header, ...first, header, ...second])).message).toContain('--cards');
  });

  test.each([
    ['time,rank,gpu_mem_mb', (card) => card],
    ['time,gpu_minor,gpu_mem_mb', (card) => card],
    ['time,id,gpu,util,gpu_mem_mb', (card, row) => `${row},${card},50`],
  ])('%s', async (header, cells) => {
    const log = await read([header, ...each(8, (row) => `${stamp(row)},${cells(row % 2, row)},${row}`)]);
    expect(log.usedMiB).toEqual([
      [0, 2, 4, 6],
      [1, 3, 5, 7],
    ]);
    expect(log.codes).toEqual([]);
  });

  test.each([
    ['take turns', (row) => row % 2],
    ['follow each other', (row) => row >> 2],
  ])('UUIDs that %s under one index are cards of their own', async (_, cardOf) => {
    const log = await read([
      'time,index,uuid,gpu_mem_mb',
      ...each(8, (row) => `${stamp(row)},0,${uuid(cardOf(row))},${cardOf(row)}`),
    ]);
    expect(log.usedMiB.map((used) => used.filter(Number.isFinite))).toEqual([
      [0, 0, 0, 0],
      [1, 1, 1, 1],
    ]);
    expect(log.codes).toEqual(['hosts-merged']);
  });

  test('a number in a name is a card only where it can be', async () => {
    const host = await read(['time,gpu_mem_mb,load_1,load_5,temp_1', `${stamp(0)},700,3,2,40`]);
    expect(host.usedMiB).toEqual([[700]]);
    const wide = await read(['time,util0,mem0,util1,mem1', `${stamp(0)},5,700,6,800`]);
    expect(wide.usedMiB).toEqual([[700], [800]]);
  });
});

describe('the table', () => {
  const lines = tableLines(run);

  test.each(['2031-03-14T23:59:40.123456789Z ', '[Mar 14 23:59:40] ', '0: '])(
    'may have %s before each line',
    async (margin) => {
      expect((await read(lines.map((line) => margin + line))).usedMiB).toEqual(usedOf(run));
    },
  );

  test('with another margin is refused, not read as columns', async () => {
    expect(await failure(lines.map((line) => `node7: ${line}`))).toMatchObject({ code: 'BAD_INPUT' });
  });

  test('may start at any line, and keeps its cards and its times', async () => {
    for (let from = 1; from < lines.length / run.length; from++) {
      const log = await read(lines.slice(from));
      for (const [index, used] of usedOf(run).entries()) {
        expect(used).toEqual(expect.arrayContaining(log.usedMiB[index].filter(Number.isFinite)));
      }
      expect(log.timeMs).toEqual(run.slice(-log.timeMs.length).map(({ timeMs }) => timeMs));
    }
  });

  test('may be followed by rows without a header', async () => {
    const rows = each(6, (row) => `${stamp(1 + (row >> 1))}, ${row % 2}, ${row} MiB, 9 %`);
    const log = await read([...tableLines(run.slice(0, 1)), ...rows]);
    expect(log.usedMiB.map((used) => used.slice(1))).toEqual([
      [0, 2, 4],
      [1, 3, 5],
    ]);
  });

  test("names a newer driver's version", async () => {
    const renamed = lines.map((line) => line.replace(/Driver Version: [\d.]+/, 'KMD Version: 612.3'));
    expect((await read(renamed)).cards[0].driverVersion).toBe('612.3');
  });
});

describe('dmon', () => {
  const header = ['# gpu  pwr  sm  mem  fb', '# Idx  W  %  %  MB'];

  test.each([
    ['ISO', (seconds) => stamp(seconds).slice(0, 19).replaceAll('/', '-')],
    ['syslog', (seconds) => date(seconds).slice(4, -5)],
    ['Unix', (seconds) => START_MS / 1000 + seconds],
  ])('takes its times from a margin in %s style', async (_, margin) => {
    const rows = each(3, (row) => `${margin(row * 5)}  0  60  9  1  ${row}`);
    const log = await read([...header.map((line) => `${margin(0)} ${line}`), ...rows]);
    expect(log).toMatchObject({ usedMiB: [[0, 1, 2]], offsetsMs: [0, 5000, 10_000], codes: [] });
  });

  test('keeps its card column when a date has as many words', async () => {
    const log = await read(each(3, (row) => [date(row), ...header, '0  60  9  1  10', '3  60  9  1  20']));
    expect([Object.keys(log.cards), log.codes]).toEqual([['0', '3'], []]);
  });

  test('is studied in full when a long banner comes first', async () => {
    const log = await read([...Array(399).fill('loading a shard'), ...dmonLines(run)]);
    expect(log.usedMiB).toEqual(usedOf(run));
  });
});

describe('processes', () => {
  const header = 'pid, used_gpu_memory [MiB]';

  test('an empty answer is a sample in which none ran', async () => {
    const log = await read(each(5, (row) => [date(row), header, ...(row % 2 ? ['77, 500 MiB'] : [])]));
    expect(log).toMatchObject({ usedMiB: [[0, 500, 0, 500, 0]], offsetsMs: [0, 1000, 2000, 3000, 4000] });
    expect(log.processes.map(({ list }) => list.length)).toEqual([0, 1, 0, 1, 0]);
  });

  test('a card that they have left holds nothing', async () => {
    const row = (seconds, card) => `${stamp(seconds)}, ${uuid(card)}, ${70 + card}, 500 MiB`;
    const log = await read([`timestamp, gpu_uuid, ${header}`, row(0, 0), row(0, 1), row(1, 0)]);
    expect(log.usedMiB[1]).toEqual([500, 0]);
  });

  test("their sum does not stand in for the card's own figure", async () => {
    const card = (row) => [date(row * 2), 'index, memory.used [MiB]', '0, 900 MiB'];
    const log = await read(each(3, (row) => [...card(row), date(row * 2 + 1), header, '77, 500 MiB']));
    expect(log.usedMiB[0].filter(Number.isFinite)).toEqual([900, 900, 900]);
  });
});

describe('time', () => {
  test.each([
    ['monotonic_s', ['51.5', '53.5']],
    ['sampled_at', ['1931000000', '1931000002']],
    ['time', ['9:4:59.25', '9:5:1.25']],
    ['time', ['9:15:7', '9:15:9']],
  ])('%s may say %s', async (name, times) => {
    const log = await read([`${name},gpu_mem_mb`, ...times.map((time) => `${time},5`)]);
    expect(log).toMatchObject({ offsetsMs: [0, 2000], codes: [] });
  });

  test('00:02 could be minutes or seconds', async () => {
    const lines = ['time,index,gpu_mem_mb', '00:00,0,5', '00:02,0,5'];
    expect(await read(lines)).toMatchObject({ offsetsMs: [0, 120_000], codes: ['unit-assumed'] });
    const settled = await read(lines, { columns: ['time=-'], intervalMs: 2000 });
    expect(settled).toMatchObject({ offsetsMs: [0, 2000], codes: [] });
  });

  test('a sample without a date lies between its neighbours', async () => {
    const log = await read(['index,gpu_mem_mb', date(0), '0,1', '0,2', date(60), '0,3']);
    expect(log).toMatchObject({ offsetsMs: [0, 30_000, 60_000], codes: ['times-assumed'] });
  });

  test('a clock that starts late leaves no gap of decades', async () => {
    const log = await read(['index,gpu_mem_mb', ...Array(20).fill('0,1'), date(0), '0,2', date(5), '0,3']);
    expect(log.offsetsMs.slice(-3)).toEqual([19_000, 20_000, 25_000]);
    expect(log.codes).toContain('clock-started-late');
  });
});

describe('values', () => {
  const energy = (joulesOf) =>
    read([
      'time,index,gpu_power_w,gpu_energy_j',
      ...each(20, (row) => `${stamp(row >> 1)},${row % 2},60,${joulesOf(row)}`),
    ]);

  test("each interval's energy is not taken for a running total", async () => {
    const log = await energy((row) => 60 + (row % 3));
    expect([log.cards[0].energyJoules, log.codes]).toEqual([undefined, ['column-ignored']]);
    expect((await energy((row) => (row % 2) * 9000 + row)).cards[1].energyJoules[0]).toBe(9001);
  });

  test('a size may have the total after it', async () => {
    expect((await read(['time,gpu_mem', `${stamp(0)},700/8192 MiB`])).usedMiB).toEqual([[700]]);
  });

  test("a size among words is not passed over for a process's", async () => {
    const lines = each(5, (row) => `10:00:0${row}  900 MiB | apps: 77, 500 MiB`);
    expect(await failure(lines)).toMatchObject({ code: 'BAD_INPUT' });
  });

  test.each([...'=+-@＝＋－＠'])(
    "the guard that gpuscope's CSV puts before %s is taken off",
    async (sign) => {
      const log = await read(['index,name,phase,gpu_mem_mb', `0,'${sign}a,'${sign}b,5`]);
      expect([log.cards[0].name, log.marks[0].name]).toEqual([`${sign}a`, `${sign}b`]);
    },
  );
});
