import { describe, expect, test } from 'vitest';
import { MIB } from '../../lib/model/units.js';
import { verdictOf } from '../../lib/output/text/verdict.js';
import { analyze, replay } from '../../lib/profiler/read.js';
import { gpustatLines, OTHER_FORMATS, queryXmlLines } from './other-tools.js';
import { chunked, failure, read } from './read.js';
import { makeRun, smiStamp, START_MS, tableLines, usedMiB } from './tools.js';

const run = makeRun({ cards: 3, samples: 12 });
const rows = (line, count = 20) => Array.from({ length: count }, (_, at) => line(at)).flat();
const stamp = (at, lateMs = 0) => smiStamp(START_MS + at * 1000 + lateMs);

const PORTUGUESE_HWINFO = [
  'Date,Time,"Memória física [MB]","Carga [%]","Memória GPU alocada [MB]","Ventoinha [RPM]",',
  ...rows((at) => `14.3.2031,10:00:0${at}.1,9000,5,700,0,`, 3),
];

test.each(Object.entries(OTHER_FORMATS))('%s gives every card its readings', async (name, write) => {
  const log = await read(write(run));
  expect(log.usedMiB).toEqual(usedMiB(run));
  expect(log.cards[2].utilizationPercent).toEqual(run.map(({ cards }) => cards[2].utilization));
  expect(log.offsetsMs).toEqual(run.map(({ timeMs }) => timeMs - START_MS));
  expect(log.codes).toEqual(name === 'trainingLines' ? ['values-printed'] : []);
});

test.each(['gpustatLines', 'queryTextLines', 'queryXmlLines'])('%s gives processes', async (name) => {
  const { processes, cards } = await read(OTHER_FORMATS[name](run));
  expect(processes).toHaveLength(36);
  expect(processes[1].list).toMatchObject([
    { pid: 901, name: 'node', memoryBytes: (run[0].cards[1].usedMiB - 9) * MIB },
  ]);
  expect(cards[1]).toMatchObject({ name: 'NVIDIA L40S', memoryTotalBytes: 46_068 * MIB });
  if (name !== 'gpustatLines') expect(cards[1].clockReasons[0]).toBe(4);
});

test('XML on one line is read, and damage or endless nesting costs only its own document', async () => {
  const [first, second, third] = run.map((sample) => queryXmlLines([sample]).join(''));
  for (const damage of ['<a>'.repeat(100_000), '</b>&&<']) {
    const log = await read([first, second.replace('<gpu ', `${damage}<gpu `), third]);
    expect(log.usedMiB).toEqual(usedMiB([run[0], run[2]]));
  }
});

test.each(['Mar 14 10:00:07', '2031-03-14T10:00:07.123456789Z', '[2031-03-14 10:00:07]'])(
  'gpustat reads the same with %s before every line',
  async (prefix) => {
    const lines = gpustatLines(run);
    expect(await read(lines.map((line) => `${prefix} ${line}`))).toEqual(await read(lines));
  },
);

test('gpustat may leave out the names', async () => {
  expect((await read(gpustatLines(run).map((line) => line.replace(/NVIDIA L40S +\| /, '')))).usedMiB).toEqual(
    usedMiB(run),
  );
});

test("HWiNFO's memory may be in GB, or be named with --columns in a Latin-1 file", async () => {
  const inGb = await read(['Date,Time,"GPU Memory Allocated [GB]"', '14.3.2031,10:00:00.1,3']);
  expect(inGb.usedMiB).toEqual([[3072]]);
  const named = await read(Buffer.from(`${PORTUGUESE_HWINFO.join('\n')}\n`, 'latin1'), {
    columns: ['Memória GPU alocada [MB]=memory.used [MiB]'],
  });
  expect(named.usedMiB).toEqual([[700, 700, 700]]);
});

test("GPU-Z gives the card's memory, beside the system's", async () => {
  const header = ' Date , GPU Clock [MHz] , Memory Used [MB] , GPU Load [%] , System Memory Used [MB] ,';
  const log = await read([header, ...rows((at) => `${stamp(at)} , 1800.0 , 700 , 9 , 9000 ,`, 2)]);
  expect([log.usedMiB, log.codes]).toEqual([[[700, 700]], []]);
});

describe('what would be misread', () => {
  const smi = 'timestamp, index, memory.used [MiB]';

  test.each([
    ['MangoHud', ['os,cpu,gpu,ram,kernel,driver', 'a,b,c,1,2,3', 'fps,gpu_load,elapsed', '60,50,1000']],
    [
      'Afterburner',
      ['00, 14-03-2031 10:00:00, Hardware monitoring log v1.6', '02, 14-03-2031 10:00:00, GPU usage'],
    ],
    ['CodeCarbon', ['timestamp,project_name,duration,emissions,gpu_power', '2031-03-14T10:00:00,a,1,2,3']],
    ['watch', `\x1b[H\x1b[2JEvery 2.0s: nvidia-smi\x1b[3;1H${tableLines(run).join('\r')}`],
    ['Weights & Biases', ['"Step","a - system/gpu.0.memoryAllocated"', '"1","45.5"']],
    ['no whole row', ['"Relative Time (Process)","a - system/gpu.0.memoryAllocatedBytes"']],
    ['no whole row', [`Date,Time,${'"Core VID [V]",'.repeat(100)}"GPU Memory Allocated [MB]"`]],
    [
      'decimal marks',
      [
        'Date,Time,"GPU Core Load [%]","GPU Memory Allocated [MB]",',
        ...rows((at) => `14.3.2031,10:00:0${at}.1,95,5,700,`, 3),
      ],
    ],
    ['in English', PORTUGUESE_HWINFO],
    ['nvidia-smi -q', OTHER_FORMATS.queryTextLines(run).map((line) => `2031-03-14T10:00:00Z ${line}`)],
    ['days apart', ['elapsed,gpu_util', ...rows((at) => `${at * 1e8},50`)]],
    ['ten years', [smi, '2001/01/01 00:00:00, 0, 1', '2031/01/01 00:00:00, 0, 1']],
    ['cannot hold', ['time,gpu_mem_mb', ...rows((at) => `${stamp(at)},9000000000`)]],
    ['whole table', ['|  0  N/A  N/A  900  C  python  1234MiB |']],
    ['whole table', tableLines(run).slice(1, 7)],
    ['"a" and "b"', rows((at) => ['a', 'b'].map((host) => `${host}: ${stamp(at)}, 0, 100 MiB`))],
    ['"node1" and "node2"', rows((at) => [`== node${1 + (at % 2)} ==`, ...tableLines([run[0]])], 6)],
    [
      'several machines',
      [smi, ...rows((at) => [`${stamp(at)}, 0, 100 MiB`, `${stamp(at, 90)}, 0, 9000 MiB`])],
    ],
  ])('is refused: %s', async (words, input) => {
    expect(await failure(input)).toMatchObject({
      code: 'BAD_INPUT',
      message: expect.stringContaining(words),
    });
  });

  test('machines are kept apart by their host or their model', async () => {
    const hosts = await read(
      run.flatMap((sample) => ['a', 'b'].flatMap((host) => gpustatLines([sample], host))),
    );
    expect([hosts.usedMiB.length, hosts.codes]).toEqual([6, ['hosts-merged']]);
    const models = await read([
      `${smi}, name`,
      ...rows((at) => [`${stamp(at)}, 0, 1, L4`, `${stamp(at, 90)}, 0, 900, T4`]),
    ]);
    expect(models.usedMiB.map((card) => [...new Set(card.filter(Number.isFinite))])).toEqual([[1], [900]]);
  });

  test.each([
    ['cpu_percent,memory_used_mb', "the host's"],
    ['x,gpu_memory_percent', 'a percentage'],
    ['x,gpu_memory_usage', 'may be a percentage'],
  ])('%s gives the card no memory', async (names, words) => {
    const log = await read([`time,gpu_util,${names}`, ...rows((at) => `${stamp(at)},80,5,45.5`)]);
    expect(log.usedMiB).toEqual([undefined]);
    expect(log.warnings).toMatchObject([{ message: expect.stringContaining(words) }]);
  });

  test.each([
    ['one reading', tableLines([run[0]])],
    ['live tensors alone', rows(() => 'allocated: 5 MB')],
    ['power alone', ['timestamp, power.draw [W]', ...rows((at) => `${stamp(at)}, 70 W`)]],
  ])('%s does not open with "No alarms"', async (_, lines) => {
    const report = await analyze(replay(chunked(lines.join('\n'))));
    expect(verdictOf(report).headline).toMatch(/too little/i);
  });
});
