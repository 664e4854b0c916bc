import { describe, expect, test } from 'vitest';
import { replay } from '../../lib/files/replay.js';
import { GIB, MIB } from '../../lib/model/units.js';
import { CsvExporter } from '../../lib/output/csv.js';
import { chunked, read } from './read.js';
import { FORMATS, makeRun, pmonLines, queryLines, START_MS, tableLines, usedMiB } from './tools.js';

const run = makeRun({ cards: 3 });
const listed = ({ processes }) =>
  processes.map(({ device, list }) => [
    device,
    ...list.map((each) => `${each.pid} ${each.name} ${each.memoryBytes && each.memoryBytes / MIB}`),
  ]);

test.each(Object.entries(FORMATS))('%s gives every card its readings', async (name, write) => {
  const log = await read(write(run));
  expect(log.usedMiB).toEqual(usedMiB(run));
  expect(log.cards[2].utilizationPercent).toEqual(run.map(({ cards }) => cards[2].utilization));
  expect(log.offsetsMs).toEqual(run.map(({ timeMs }) => timeMs - START_MS));
  expect(log.timeMs[0]).toBe(name === 'dcgmiLines' ? 0 : START_MS);
  expect(log.codes).toEqual(
    { dcgmiLines: ['interval-assumed'], pmonLines: ['processes-summed'] }[name] ?? [],
  );
});

describe('--query-gpu', () => {
  test('keeps all that detectors can use', async () => {
    const { cards } = await read([
      'uuid, pci.bus_id, driver_version, memory.total [MiB], memory.reserved [MiB], memory.used [MiB], power.draw [W], power.draw.instant [W], power.max_limit [W], enforced.power.limit [W], clocks.current.graphics [MHz], clocks.current.sm [MHz], clocks.max.sm [MHz], clocks.current.memory [MHz], clocks_event_reasons.active, pcie.link.width.current, pcie.link.width.max, temperature.gpu, temperature.memory, utilization.memory [%]',
      'GPU-0a, 00000000:3B:00.0, 560.10, 8192 MiB, 192 MiB, 7000 MiB, 1 W, 2.5 W, 400 W, 300 W, 5 MHz, 6 MHz, 7 MHz, 8 MHz, 0x0000000000000024, 8, 16, 71, 90, 12 %',
    ]);
    expect(cards[0]).toMatchObject({
      uuid: 'GPU-0a',
      pciBusId: '00000000:3B:00.0',
      driverVersion: '560.10',
      memoryTotalBytes: 8 * GIB,
      memoryFreeBytes: [1000 * MIB],
      powerWatts: [2.5],
      powerSource: 'instant',
      powerLimitWatts: [300],
      smClockMhz: [6],
      maxSmClockMhz: 7,
      memoryClockMhz: [8],
      clockReasons: [0x24],
      linkWidth: [8],
      maxLinkWidth: 16,
      temperatureCelsius: [71],
      memoryBusyPercent: [12],
    });
  });

  test('builds the clock reasons from their old columns', async () => {
    const { cards } = await read([
      'index, clocks_throttle_reasons.sw_power_cap, clocks_throttle_reasons.hw_thermal_slowdown, clocks.sm [MHz]',
      '0, Active, Active, 900 MHz',
      '0, Not Active, Not Active, 900 MHz',
      '0, [N/A], [N/A], 900 MHz',
    ]);
    expect(cards[0].clockReasons).toEqual([0x44, 0, NaN]);
  });

  test('takes unknown as unknown, and falls back to a column that has values', async () => {
    const log = await read([
      'index, memory.used [MiB], utilization.gpu [%], power.draw.instant [W], power.draw [W]',
      '0, 5 MiB, [Not Supported], [N/A], 20 W',
      '0, [N/A], [Not Supported], [N/A], 30 W',
    ]);
    expect(log.usedMiB).toEqual([[5, NaN]]);
    expect(log.cards[0].powerWatts).toEqual([20, 30]);
    expect(log.cards[0]).not.toHaveProperty('utilizationPercent');
  });

  test('reports a lost card', async () => {
    const log = await read(['index, memory.used [MiB]', '0, 5 MiB', '0, [GPU is lost]'], { intervalMs: 10 });
    expect(log.events).toEqual([{ timeMs: 10, device: 0, kind: 'status', value: 'lost' }]);
    expect(log.cards[0].status).toBe('lost');
  });

  test('guesses the columns of a log without a header, and says so', async () => {
    const log = await read(queryLines(run).slice(1));
    expect(log.usedMiB).toEqual(usedMiB(run));
    expect(log.warnings).toHaveLength(1);
    expect(log.warnings[0].message).toContain(
      'timestamp,index,gpu_name,power.draw,utilization.gpu,memory.total,memory.used',
    );
  });

  test('follows a change of header', async () => {
    const log = await read(['index, memory.used [MiB]', '0, 5 MiB', 'memory.used [MiB], index', '6 MiB, 0']);
    expect(log.usedMiB).toEqual([[5, 6]]);
  });
});

describe('processes', () => {
  const apps = 'timestamp, gpu_uuid, pid, process_name, used_gpu_memory [MiB]';

  test('--query-compute-apps gives lists, and their sum', async () => {
    const log = await read([
      apps,
      '2031/03/14 10:00:00.000, GPU-aa, 7, /opt/env/bin/python3, 100 MiB',
      '2031/03/14 10:00:00.001, GPU-aa, 8, C:\\Program Files\\My App\\app.exe, 20 MiB',
      '2031/03/14 10:00:00.002, GPU-bb, 7, /opt/env/bin/python3, 300 MiB',
      '2031/03/14 10:00:01.000, GPU-aa, 7, /opt/env/bin/python3, 150 MiB',
    ]);
    expect(listed(log)).toEqual([
      [0, '7 python3 100', '8 app.exe 20'],
      [1, '7 python3 300'],
      [0, '7 python3 150'],
      [1],
    ]);
    expect(log.usedMiB[0]).toEqual([120, 150]);
  });

  test('a command may hold commas, but a torn row is not one', async () => {
    const log = await read([
      'pid, process_name, used_gpu_memory [MiB]',
      '7, node, 5 MiB',
      '8, /opt/viewer --features=a,b,c, 20 MiB',
      '9, no10, node, 30 MiB',
    ]);
    expect(listed(log)).toEqual([[0, '7 node 5', '8 viewer 20']]);
  });

  test('a PID and a size are recognised without a header', async () => {
    expect((await read(['4100, 5 MiB', '4200, 7 MiB', '4100, 6 MiB', '4200, 7 MiB'])).usedMiB).toEqual([
      [12, 13],
    ]);
  });

  test('a process on two unnamed cards is one sample', async () => {
    const rows = [0, 1, 2].flatMap((second) =>
      [0, 1].map((ms) => `2031/03/14 10:00:0${second}.00${ms}, 7, 10 MiB`),
    );
    const log = await read(['timestamp, pid, used_gpu_memory [MiB]', ...rows]);
    expect(log.usedMiB).toEqual([[20, 20, 20]]);
    expect(log.codes).toContain('cards-assumed');
  });

  test('two queries in one loop make one log', async () => {
    const round = (second, processes) => [
      'timestamp, index, uuid, memory.used [MiB]',
      `2031/03/14 10:00:0${second}.000, 0, GPU-aa, 500 MiB`,
      `2031/03/14 10:00:0${second}.001, 1, GPU-bb, 600 MiB`,
      apps,
      ...processes.map((rest) => `2031/03/14 10:00:0${second}.040, ${rest}`),
    ];
    const log = await read([...round(0, []), ...round(1, ['GPU-bb, 7, node, 90 MiB']), ...round(2, [])]);
    expect(log.usedMiB).toEqual([
      [500, 500, 500],
      [600, 600, 600],
    ]);
    expect(listed(log)).toEqual([[0], [1], [0], [1, '7 node 90'], [0], [1]]);
    expect(log.codes).toEqual([]);
  });

  test("pmon's header may come again in the middle of a sample", async () => {
    const header = ['# gpu pid type sm mem enc dec fb command', '# Idx # C/G % % % % MB name'];
    const sample = ['0 41 C 10 2 - - 250 node', '0 42 C 10 2 - - 50 node'];
    const log = await read([...header, ...sample, ...sample, sample[0], ...header, sample[1], ...sample]);
    expect(log.usedMiB).toEqual([[300, 300, 300, 300]]);
  });

  test('pmon shows an idle card, and a command with arguments', async () => {
    const log = await read([
      '# gpu   pid  type  sm  mem  enc  dec  jpg  ofa   fb  ccpm  command',
      '# Idx     #   C/G   %    %    %    %    %    %   MB    MB  name',
      '    0    41   C+G  10    2    -    -    -    -  250     0  viewer --token=1',
      '    0    42     C   -    -    -    -    -    -   50     0  node',
      '    1     -     -   -    -    -    -    -    -    -     -  -',
      '    0    41   C+G  20    2    -    -    -    -  260     0  viewer --token=1',
      '    1     -     -   -    -    -    -    -    -    -     -  -',
    ]);
    expect(listed(log)).toEqual([[0, '41 viewer 250', '42 node 50'], [1], [0, '41 viewer 260'], [1]]);
    expect(log.usedMiB).toEqual([
      [300, 260],
      [0, 0],
    ]);
    expect(log.cards[0].utilizationPercent).toEqual([10, 20]);
  });

  test('pmon is recognised without its header', async () => {
    expect((await read(pmonLines(run).slice(2))).usedMiB).toEqual(usedMiB(run));
  });

  test.each([
    ['python train.py --key=/secret/abc', 'python'],
    ['...nvs/work/bin/python', 'python'],
    ['...Files\\Some Tool\\Some Tool.exe', 'Some Tool.exe'],
    ['...seed-version --token=abc', null],
    ['...9f8e7d6c5b4a', null],
    ['...=https://me:word@example.org/x', null],
  ])('the command %s is kept as %s', async (command, name) => {
    const log = await read(tableLines(run.slice(0, 1)).map((line) => line.replace('/usr/bin/node', command)));
    expect(log.processes[0].list[0].name).toBe(name);
  });
});

describe('dmon', () => {
  test('violations become clock reasons', async () => {
    const { cards } = await read([
      '# gpu  pwr  temp  mclk  pclk  pviol  tviol',
      '# Idx    W     C   MHz   MHz      %   bool',
      '    0  250    80   877  1200     35      0',
      '    0  200    90   877   900      0      1',
    ]);
    expect(cards[0]).toMatchObject({
      clockReasons: [0x4, 0x20],
      smClockMhz: [1200, 900],
      powerWatts: [250, 200],
    });
  });

  test.each([
    ['as CSV', ['#gpu, sm, mem, fb', '#Idx, %, %, MB', '0, 9, 3, 40']],
    ['with memory alone', ['# gpu  fb  bar1  ccpm', '# Idx  MB  MB  MB', '  0  40  5  0']],
    ['with a dashed date', ['#Date Time gpu sm fb', '2031-03-14 10:00:00 0 9 40']],
    ['from its middle', ['  0  9  40', '# gpu  sm  fb', '# Idx  %  MB', '  0  9  40']],
  ])('is read %s', async (_, lines) => {
    const log = await read(lines, { intervalMs: 1000 });
    expect(new Set(log.usedMiB.flat())).toEqual(new Set([40]));
    expect(log.codes).toEqual([]);
  });
});

describe('the default table', () => {
  const banner = '| NVIDIA-SMI 4.304   Driver Version: 304.54 |';
  const rule = '+----------------------------------+';

  test('gives facts and process lists', async () => {
    const log = await read(tableLines(run.slice(0, 1)));
    expect(log.cards[1]).toMatchObject({
      name: 'NVIDIA L40S',
      driverVersion: '560.10',
      memoryTotalBytes: 46068 * MIB,
      powerLimitWatts: [350],
    });
    expect(listed(log)[1]).toEqual([1, `901 node ${run[0].cards[1].usedMiB - 9}`]);
  });

  test('is read as old drivers print it, with no list where there is no support', async () => {
    const log = await read([
      banner,
      '| 0.  Tesla M2090       | 0000:02:00.0  Off |   0   0 |',
      '|  30%   55 C  P0   80W / 225W |  10%  540MB / 5375MB |  45%  Default |',
      '| 1.  GeForce 310       | 0000:03:00.0  N/A |   N/A |',
      '|  N/A   40 C  N/A   N/A /  N/A |  1%  4MB / 511MB |  N/A  Default |',
      '| Compute processes:     GPU Memory |',
      '|  0.  77   ./solver    500MB |',
      '|  1.       ERROR: Not Supported |',
      rule,
    ]);
    expect(log.usedMiB).toEqual([[540], [4]]);
    expect(log.cards[1]).not.toHaveProperty('utilizationPercent');
    expect(listed(log)).toEqual([[0, '77 solver 500']]);
  });

  test('sums MIG instances where the card hides its memory', async () => {
    const log = await read([
      banner,
      '|  0  NVIDIA A30   On | 00000000:02:00.0 Off |  On |',
      '| N/A  30C  P0  N/A / 165W |  N/A |  N/A  Default |',
      '| MIG devices:   |',
      '|  0  1  0  0 |  100MiB / 6016MiB | 14  0 | 1 0 1 0 0 |',
      '|             |    2MiB / 8191MiB |       |           |',
      '|  0  1  1  1 |  100MiB / 6016MiB | 14  0 | 1 0 1 0 0 |',
      '|  0  2  0  2 |   30MiB / 6016MiB | 14  0 | 1 0 1 0 0 |',
      '| Processes: |',
      '|  0  1  0  55  C  node  90MiB |',
      '|  0  2  0  55  C  node  20MiB |',
      rule,
    ]);
    expect(log.usedMiB).toEqual([[130]]);
    expect(listed(log)).toEqual([[0, '55 node 110']]);
  });

  test('a torn list is no list', async () => {
    const log = await read(tableLines(run.slice(0, 2)).slice(0, -2));
    expect(log.timeMs).toHaveLength(2);
    expect(log.processes.map(({ timeMs }) => timeMs)).toEqual([START_MS, START_MS, START_MS]);
  });

  test('an empty list beside memory in use warns of hidden processes', async () => {
    const lines = tableLines(run.slice(0, 1)).map((line) =>
      line.includes('node') ? '| No running processes found |' : line,
    );
    expect((await read(lines)).codes).toEqual(['pids-hidden']);
  });

  test.each([/MiB \/|2031/, /MiB/])('is read after grep %s', async (kept) => {
    const log = await read(tableLines(run).filter((line) => kept.test(line)));
    expect(log.usedMiB).toEqual(usedMiB(run));
    expect(log.codes).toContain('cards-assumed');
  });

  test('keeps its cards after grep, around a torn line', async () => {
    const lines = tableLines(run).filter((line) => line.includes('MiB /'));
    const [first, ...others] = usedMiB(run);
    const at = 2 * run[0].cards.length;
    const log = await read(lines.with(at, lines[at].slice(0, 20)));
    expect(log.usedMiB).toEqual([first.with(2, NaN), ...others]);
  });

  test('keeps its times after grep, and follows --cards', async () => {
    const lines = tableLines(run).filter((line) => /MiB \/|2031/.test(line));
    const log = await read(lines, { cards: run[0].cards.length });
    expect([log.timeMs, log.codes]).toEqual([run.map(({ timeMs }) => timeMs), []]);
  });
});

test("gpuscope's own CSV reads back as it was", async () => {
  const name = '=odd, "name"';
  const exporter = new CsvExporter();
  const original = [];
  let csv = '';
  for await (const batch of replay(chunked(`${queryLines(run).join('\n')}\n`))) {
    original.push({ ...batch, simulated: true, devices: batch.devices.map((card) => ({ ...card, name })) });
    csv += exporter.push(original.at(-1));
  }
  const log = await read(csv);
  expect(log).toMatchObject({
    simulated: true,
    codes: [],
    timeMs: [...original[0].timeMs],
    usedMiB: usedMiB(run),
  });
  expect(log.cards[1]).toMatchObject({
    name,
    memoryTotalBytes: 46068 * MIB,
    powerWatts: [...original[0].devices[1].powerWatts],
  });
});
