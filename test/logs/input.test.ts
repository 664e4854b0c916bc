import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { afterAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { replay } from '../../lib/files/replay.js';
import { failure, gather, read } from './read.js';
import { makeRun, queryLines, seeded, START_MS, usedMiB } from './tools.js';

const folder = mkdtempSync(join(tmpdir(), 'gpuscope-logs-'));
afterAll(() => rmSync(folder, { recursive: true }));

const run = makeRun({ samples: 600 });
const text = `${queryLines(run).join('\n')}\n`;
const never = new Promise(() => undefined);

describe('sources', () => {
  test('a path or a file URL, with progress', async () => {
    const path = join(folder, 'a log.csv');
    writeFileSync(path, text);
    for (const source of [path, pathToFileURL(path), pathToFileURL(path).href]) {
      const progress = [];
      const log = await gather(replay(source, { onProgress: (each) => progress.push(each) }));
      expect(log.usedMiB).toEqual(usedMiB(run));
      expect(progress.at(-1)).toEqual({ bytesRead: text.length, totalBytes: text.length });
    }
  });

  test.skipIf(process.platform === 'win32')('a FIFO whose writer comes later', async () => {
    const path = join(folder, 'fifo');
    execFileSync('mkfifo', [path]);
    const [log] = await Promise.all([gather(replay(path)), writeFile(path, text)]);
    expect(log.usedMiB).toEqual(usedMiB(run));
  });

  test('standard input, in any time zone', () => {
    const entry = new URL('../../lib/files/replay.ts', import.meta.url).href;
    const script = `import { replay } from '${entry}'; for await (const { timeMs } of replay('-')) console.log(timeMs[0], timeMs.length);`;
    const { stdout } = spawnSync(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script], {
      input: gzipSync(text),
      env: { ...process.env, TZ: 'Asia/Kolkata', FORCE_COLOR: '0' },
    });
    expect(String(stdout)).toMatch(new RegExp(`^${START_MS} `));
  });

  test('one byte at a time', async () => {
    const short = Buffer.from(`\ufeff${queryLines(run.slice(0, 3)).join('\r\n')}`, 'utf16le');
    for (const bytes of [short, gzipSync(short)]) expect(await read(bytes, {}, 1)).toEqual(await read(short));
  });

  test('a quiet source delivers what it has, and an abort ends it with a warning', async () => {
    const controller = new AbortController();
    async function* stalling() {
      yield Buffer.from(text);
      await never;
    }
    let rows = 0;
    const codes = [];
    for await (const batch of replay(stalling(), { signal: controller.signal })) {
      rows += batch.timeMs.length;
      codes.push(...batch.warnings.map(({ code }) => code));
      controller.abort();
    }
    expect(rows).toBe(run.length);
    expect(codes).toEqual(['truncated']);
  });

  test.each([
    ['pauses after each sample', 250],
    ['never pauses', 0],
  ])('a live source that %s gives a batch long before 400 lines', async (_, pauseMs) => {
    // Without pauses, each line seems to take a second.
    const clock = pauseMs ? null : vi.spyOn(performance, 'now').mockImplementation(() => sent * 1000);
    onTestFinished(() => clock?.mockRestore());
    let sent = 0;
    async function* live() {
      for (const line of queryLines(makeRun({ cards: 1, samples: 60 }))) {
        sent++;
        yield Buffer.from(`${line}\n`);
        await new Promise((resolve) => setTimeout(resolve, pauseMs));
      }
    }
    for await (const batch of replay(live())) {
      expect(batch.timeMs[0]).toBe(START_MS);
      break;
    }
    expect(sent).toBeLessThan(50);
  });

  test('a break lets go of an endless source', async () => {
    let closed = false;
    async function* endless() {
      try {
        for (;;) yield Buffer.from('0, 5 MiB\n'.repeat(1000));
      } finally {
        closed = true;
      }
    }
    for await (const batch of replay(endless())) if (batch.timeMs.length > 0) break;
    await expect.poll(() => closed).toBe(true);
  });

  test.each([
    [join(folder, 'missing'), {}, 'BAD_INPUT', 'no such file'],
    [folder, {}, 'BAD_INPUT', 'folder'],
    [42, {}, 'BAD_OPTION', 'source'],
    [folder, { interval: 5 }, 'BAD_OPTION', 'intervalMs'],
  ])('a bad source or option is named (%#)', async (source, options, code, words) => {
    await expect(gather(replay(source, options))).rejects.toMatchObject({
      code,
      message: expect.stringContaining(words),
    });
  });
});

describe('encodings', () => {
  test('Latin-1 keeps its figures and dates', async () => {
    const lines = [
      'time;index;temperature.gpu [°C];memory.used',
      '31 déc. 2030 23:59:59;0;45 °C;1\u00a0234\u00a0MiB',
      '1 févr. 2031 00:00:00;0;46°C;2\u00a0345\u00a0MiB',
      '1 März 2031 00:00:00;0;47 °C;678\u00a0MiB',
      '1 août 2031 00:00:00;0;48 °C;9\u00a0MiB',
    ];
    const log = await read(Buffer.from(`${lines.join('\n')}\n`, 'latin1'));
    expect(log.usedMiB).toEqual([[1234, 2345, 678, 9]]);
    expect(log.cards[0].temperatureCelsius).toEqual([45, 46, 47, 48]);
    expect(log).toEqual(await read(lines));
  });

  test('text with no mark is UTF-8, whatever it says of itself', async () => {
    const log = await read(['<meta charset="koi8-r">', 'index,name,memory.used', '0,Büro 训练,5'], {}, 1);
    expect(log.cards[0].name).toBe('Büro 训练');
  });
});

describe('broken gzip', () => {
  const packed = gzipSync(text);

  test('cut anywhere, gives the rows that are whole', async () => {
    let most = 0;
    for (let length = 500; length < packed.length; length += 997) {
      const log = await read(packed.subarray(0, length));
      const [first] = log.usedMiB;
      expect(first).toEqual(usedMiB(run)[0].slice(0, first.length));
      expect(first.length).toBeGreaterThan(most);
      expect(log.codes).toEqual(['truncated']);
      most = first.length;
    }
  });

  test.each([
    ['a wrong checksum', Buffer.concat([packed.subarray(0, -8), Buffer.alloc(8, 1)])],
    ['garbage after it', Buffer.concat([packed, Buffer.from('garbage')])],
    ['zeros after it', Buffer.concat([packed, Buffer.alloc(40_000)])],
    ['half a second member', Buffer.concat([packed, packed.subarray(0, 12)])],
  ])('with %s, loses nothing', async (_, bytes) => {
    expect(await read(bytes)).toMatchObject({ usedMiB: usedMiB(run), codes: ['truncated'] });
  });
});

describe('what is no log', () => {
  const random = seeded(7);
  const many = (count, line) => Array.from({ length: count }, (_, at) => line(at));

  test.each([
    ['nothing', '', 'BAD_INPUT', 'empty'],
    ['blank lines', '\n \n\r\n', 'BAD_INPUT', 'empty'],
    ['a header alone', ['timestamp, memory.used [MiB]'], 'BAD_INPUT', 'header on line 1'],
    ['prose', ['', 'The GPU memory was full,', 'and so we went home.'], 'BAD_INPUT', 'line 2'],
    ['the weather', ['time,temperature,total', '10:00,21,5'], 'BAD_INPUT', '--columns'],
    ["a host's log", ['time,cpu,memory', '10:00,21,5'], 'BAD_INPUT', '--columns'],
    ['JSON', ['{"gpu": 0, "memory": 5}'], 'BAD_INPUT', 'JSON'],
    [
      'nvidia-smi -q',
      ['FB Memory Usage', 'Total : 8192 MiB', 'Used : 5 MiB', 'Free : 8187 MiB'],
      'BAD_INPUT',
      '--query-gpu',
    ],
    ['sizes among words', ['NVIDIA L4 | 45C, 3 % | 1200 / 23034 MB | me(100M)'], 'BAD_INPUT', 'line 1'],
    ['random bytes', Buffer.from(many(50_000, () => random() * 256)), 'BAD_INPUT', 'binary'],
    ['zeros', Buffer.alloc(2_000_000), 'BAD_INPUT', 'Line 1 is binary'],
    ['a workbook', 'PK\x03\x04....', 'BAD_INPUT', 'Excel'],
    ['the start of a gzip', gzipSync(text).subarray(0, 12), 'BAD_INPUT', 'cut short'],
    ['indented JSON', JSON.stringify({ memoryUsedBytes: [1, 2, 3] }, null, 2), 'BAD_INPUT', 'JSON'],
    ['an empty gzip', gzipSync('').fill(0xff, 9, 10), 'BAD_INPUT', 'empty'],
    ['dates alone', ['Fri Mar 14 10:00:00 2031'], 'BAD_INPUT', 'No GPU readings'],
    ['an endless line', `${text}${'9'.repeat(2_000_000)}`, 'TOO_LARGE', 'Line 1202'],
    ['too many cards', ['index, memory.used', '0, 1', '0, 1', '256, 1'], 'TOO_LARGE', 'Line 4'],
    [
      'too many processes',
      ['pid, used_gpu_memory', ...many(17_000, (at) => `${at + 1}, 1`)],
      'TOO_LARGE',
      'Line 16386',
    ],
    ['too many columns', [`memory.used${',x'.repeat(5000)}`], 'TOO_LARGE', 'columns'],
    ['too many headers', many(70, (at) => `memory.used,x${at}\n1,2`), 'TOO_LARGE', 'headers'],
  ])('%s', async (_, input, code, words) => {
    expect(await failure(input)).toMatchObject({ code, message: expect.stringContaining(words) });
  });

  test.each(['no readings here', '2031-03-14 10:00:00 INFO request served'])(
    'endless %s is given up on',
    async (line) => {
      async function* endless() {
        for (;;) yield Buffer.from(`${line}\n`.repeat(100));
      }
      await expect(gather(replay(endless()))).rejects.toMatchObject({ code: 'BAD_INPUT' });
    },
  );
});

describe('torn and dirty rows', () => {
  const header = 'index, utilization.gpu [%], memory.used [MiB]';

  test('are counted, by line', async () => {
    const log = await read(
      [header, '0, 1 %, 500 MiB', '0, 1 %, 5', '0, 1', '0, 1 %, 50, 2 %, 7 MiB', '0, 1 %, 600 MiB'],
      { intervalMs: 1 },
    );
    expect(log.usedMiB).toEqual([[500, 600]]);
    expect(log.warnings).toMatchObject([
      { code: 'lines-skipped', message: expect.stringContaining('lines 3, 4, 5.') },
    ]);
  });

  test('a torn header does not cost the rows after it', async () => {
    const log = await read([header, '0, 1 %, 5 MiB', 'index, utilization.gpu [%]', '0, 1 %, 6 MiB']);
    expect(log.usedMiB).toEqual([[5, 6]]);
  });

  test('false headers without number do not cost the rows among them', async () => {
    const noise = Array(3000).fill('memory.used\n1,2,3,4');
    expect((await read([header, '0, 1 %, 5 MiB', ...noise, header, '0, 1 %, 6 MiB'])).usedMiB).toEqual([
      [5, 6],
    ]);
  });

  test('an impossible value is unknown', async () => {
    const log = await read([header, '0, 4000 %, 5 MiB', '0, 2 %, -6 MiB'], { intervalMs: 1 });
    expect(log).toMatchObject({ usedMiB: [[5, NaN]], codes: ['values-unreadable'] });
    expect(log.cards[0].utilizationPercent).toEqual([NaN, 2]);
  });

  test('a last number that may be cut is dropped or flagged', async () => {
    const start = 'index,memory.used\n0,23650\n0,23654\n';
    expect((await read(`${start}0,236`)).usedMiB).toEqual([[23650, 23654]]);
    expect((await read(`${start}0,237`)).codes).toContain('last-line-doubtful');
  });

  test('a quoted cell may hold a line break', async () => {
    const log = await read(['index,note,memory.used', '0,L4,5', '0,"L', '4",6', '0,"L4'], { intervalMs: 1 });
    expect(log.usedMiB).toEqual([[5, 6]]);
    expect(log.warnings).toMatchObject([{ message: expect.stringContaining('line 5.') }]);
  });

  test('a terminal code that never ends costs only its line', async () => {
    const log = await read([header, '0, 1 %, 5 MiB', `\x1b[${';#'.repeat(400_000)}`, '0, 1 %, 6 MiB']);
    expect(log.usedMiB).toEqual([[5, 6]]);
  });

  test('colours and the NULs of a crash are ignored', async () => {
    const log = await read([header, '\x1b[32m0, 1 %, 5 MiB\x1b[0m', `${'\0'.repeat(500)}0, 1 %, 6 MiB`], {
      intervalMs: 1,
    });
    expect(log).toMatchObject({ usedMiB: [[5, 6]], codes: [] });
  });
});
