import { describe, expect, test } from 'vitest';
import { jsonLine, printable } from '../../lib/model/printable.js';
import { shellFolder } from './shell.js';

describe('a repeated flag', () => {
  test.each(['leak --fail-on thermal-limit', 'device-fault --fail-on leak'])(
    '--fail-on %s counts both',
    async (codes) => {
      const { code, stderr } = await shellFolder().sh(`gpuscope analyze log --fail-on ${codes}`);
      expect(code).toBe(1);
      expect(stderr).toMatch(/gate failed.*leak/i);
    },
  );

  test('--devices and --columns add up', async () => {
    const { sh } = shellFolder({ cards: [{}, {}, {}] });
    const snapshot = await sh('gpuscope snapshot --json --devices 0 --devices 2');
    expect(JSON.parse(snapshot.stdout).devices.map(({ index }) => index)).toEqual([0, 2]);
    const report = await sh(
      `printf '7, 100\\n9, 300\\n' | gpuscope analyze - --json --interval 1s --columns utilization.gpu --columns memory.used`,
    );
    expect(JSON.parse(report.stdout).devices[0].peakMemoryBytes).toBe(300 * 2 ** 20);
  });

  test('may say the same twice', async () => {
    const flags = '--max-memory 64GiB --max-memory 65536MiB --json --json';
    expect((await shellFolder().sh(`gpuscope analyze log ${flags}`)).code).toBe(0);
  });

  const VALUES = {
    file: ['a', 'b'],
    duration: ['1s', '2s'],
    size: ['1GiB', '2GiB'],
    order: ['dmy', 'mdy'],
    list: ['visible', '0'],
    address: ['127.0.0.1', 'localhost'],
  };
  const LISTS = ['--fail-on', '--columns'];

  test.each(['snapshot', 'watch', 'record', 'run', 'analyze', 'explain', 'serve', 'doctor', 'start'])(
    'is refused with two values, for every flag of %s',
    async (command) => {
      const { sh } = shellFolder();
      const flags = [...(await sh(`gpuscope ${command} --help`)).stdout.matchAll(/(--[\w-]+) <(\w+)>/g)];
      expect(flags.length).toBeGreaterThan(0);
      for (const [, flag, kind] of flags.filter(([, name]) => !LISTS.includes(name))) {
        const [first, second] = VALUES[kind] ?? [1, 2];
        const { code, stderr } = await sh(`gpuscope ${command} ${flag} ${first} ${flag} ${second}`);
        expect([flag, code, stderr]).toEqual([flag, 2, expect.stringContaining('Give it once')]);
      }
    },
    60_000,
  );
});

test.each([
  'analyze log --fail-on "$X"',
  'analyze log --date-order "$X"',
  'analyze log "--$X"',
  'analyze "$X"',
  'analyze log --html "no/$X"',
  'snapshot --devices "$X"',
  'record -o "no/$X"',
  'demo "$X"',
  '"$X"',
])('escape codes stay text in the error for: %s', async (words) => {
  const { code, stderr } = await shellFolder().sh(`X='a\x1b[2J\x9b\u202e\nforged'; gpuscope ${words}`);
  expect(code).toBe(2);
  expect(stderr).toContain('[2J');
  expect(stderr).not.toMatch(/[^\P{Cc}\n]|\u202e|^forged/mu);
});

test('jsonLine escapes whatever printable does, and keeps the value', () => {
  const text = String.fromCharCode(...Array(0x2100).keys());
  expect(printable(jsonLine(text))).toBe(jsonLine(text));
  expect(JSON.parse(jsonLine(text))).toBe(text);
});

describe('standard output', () => {
  test.each([
    'analyze log --json',
    'analyze log --fail-on leak',
    'snapshot',
    'doctor --json',
    'watch --json',
    'watch',
    'explain log',
    'compare log rec',
    'demo',
    '--help',
    '--version',
  ])('that is full is an error with exit code 2: %s', async (words) => {
    const { code, stderr } = await shellFolder().sh(`gpuscope ${words} >/dev/full`);
    expect(code).toBe(2);
    expect(stderr).toMatch(/^gpuscope: Cannot write to standard output \(ENOSPC/m);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  test('that fills part-way through the result is an error too', async () => {
    const { code, stderr } = await shellFolder().sh('ulimit -f 1; gpuscope analyze log --json >out');
    expect([code, stderr]).toEqual([2, expect.stringContaining('standard output')]);
  });

  test.each([
    ['watch --json', 0],
    ['--help', 0],
    ['analyze log --fail-on leak', 1],
  ])('that nobody reads ends %s quietly with %d', async (words, expected) => {
    const { child, ended } = shellFolder().start(`read go; gpuscope ${words}`);
    child.stdout.destroy().on('close', () => child.stdin.end('\n'));
    const { code, stderr } = await ended;
    expect([code, stderr.replace(/.*gate failed.*\n/g, '')]).toEqual([expected, '']);
  });
});

test.each(['analyze missing', 'analyse'])(
  'a full standard error leaves the exit code of %s at 2',
  async (words) => {
    expect((await shellFolder().sh(`gpuscope ${words} 2>/dev/full`)).code).toBe(2);
  },
);
