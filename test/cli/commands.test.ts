import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { GIB, machineOf, MIB, scratchFolder, startNode } from '../live/support.js';

function gpuscope(args, { env = {}, input = '' } = {}) {
  const { child, ended } = startNode(['dist/cli.js', ...args], env);
  child.stdin.on('error', () => undefined).end(input);
  return ended;
}

function logOf(memoryMib) {
  const rows = Array.from({ length: 120 }, (_, second) => {
    const clock = new Date(second * 1000).toISOString().slice(11, 23);
    return `2025/03/01 ${clock}, 0, ${memoryMib(second)} MiB, 24576 MiB, 90 %`;
  });
  return ['timestamp, index, memory.used [MiB], memory.total [MiB], utilization.gpu [%]', ...rows, ''].join(
    '\n',
  );
}
const LEAKING = logOf((second) => 2000 + 100 * second);
const STEADY = logOf(() => 2000);

function fileOf(content, name = 'gpu.csv') {
  const path = join(scratchFolder(), name);
  writeFileSync(path, content);
  return path;
}

describe('snapshot and doctor', () => {
  const cards = [{ processes: [{ name: 'evil\x1b[2J', memoryBytes: GIB, cpuPercent: 100 }] }, { mig: true }];

  test('print text that stays text, and say that it is simulated', async () => {
    const { env } = machineOf({ cards });
    const [snapshot, doctor] = await Promise.all([
      gpuscope(['snapshot'], { env }),
      gpuscope(['doctor'], { env }),
    ]);
    expect(snapshot.stdout).toMatch(/^Simulated[^]*evil\\x1b\[2J +1 GiB/);
    expect(doctor.stdout).toMatch(
      /^Simulated[^]*Library: [^]*memory +[\d.]+ [µm]s +works[^]*utilization +- +not supported/,
    );
  });

  test('print nothing but JSON with --json, for the cards in --devices', async () => {
    const { env, library } = machineOf({ cards, callCostsUs: { power: 2000 } });
    const snapshot = JSON.parse((await gpuscope(['snapshot', '--json', '--devices', '0'], { env })).stdout);
    expect(snapshot.devices).toMatchObject([
      { index: 0, processes: [{ memoryBytes: GIB, cpuPercent: expect.any(Number) }] },
    ]);
    const checkup = JSON.parse((await gpuscope(['doctor', '--json', '--devices', '1'], { env })).stdout);
    expect(checkup).toMatchObject({ library, simulated: true, devices: [{ index: 1 }] });
    expect(checkup.devices[0].calls.find(({ call }) => call === 'power').costMs).toBeGreaterThanOrEqual(2);
  });

  test.each(['snapshot', 'doctor'])('%s exits with 3 when there is no driver', async (command) => {
    const { env } = machineOf({ driver: { state: 'mismatch' } });
    expect(await gpuscope([command, '--json'], { env })).toMatchObject({
      code: 3,
      stdout: '',
      stderr: expect.stringContaining('Reboot'),
    });
  });
});

describe('analyze', () => {
  test('leads with the verdict, and reads gzip on standard input alike', async () => {
    const [text, file, piped] = await Promise.all([
      gpuscope(['analyze', fileOf(LEAKING)]),
      gpuscope(['analyze', fileOf(LEAKING), '--json']),
      gpuscope(['analyze', '-', '--json'], { input: gzipSync(LEAKING) }),
    ]);
    expect(text.code).toBe(0);
    expect(text.stdout.split('\n')[0]).toMatch(/leak/i);
    expect(JSON.parse(file.stdout).devices[0]).toMatchObject({
      peakMemoryBytes: 13_900 * MIB,
      meanUtilizationPercent: 90,
    });
    expect(piped.stdout).toBe(file.stdout);
  });

  test.each([
    [LEAKING, ['--fail-on', 'leak'], 1],
    [STEADY, ['--fail-on', 'leak', '--max-memory', '2GiB'], 0],
    [STEADY, ['--max-memory', '1GiB'], 1],
  ])('gates decide the exit code, case %#', async (input, gates, code) => {
    const result = await gpuscope(['analyze', '-', ...gates], { input });
    expect(result.code).toBe(code);
    expect(result.stderr.includes('gate failed')).toBe(code === 1);
  });

  test('writes every output in one pass over standard input', async () => {
    const folder = scratchFolder();
    const [html, trace, csv] = ['a.html', 'a.json', 'a.csv'].map((name) => join(folder, name));
    await gpuscope(['analyze', '-', '--html', html, '--trace', trace, '--csv', csv], { input: LEAKING });
    expect(readdirSync(folder)).toEqual(['a.csv', 'a.html', 'a.json']);
    expect(readFileSync(html, 'utf8')).toMatch(/^<!doctype html>/i);
    expect(JSON.parse(readFileSync(trace, 'utf8')).traceEvents.length).toBeGreaterThan(100);
    expect(JSON.parse((await gpuscope(['analyze', csv, '--json'])).stdout).devices[0].peakMemoryBytes).toBe(
      13_900 * MIB,
    );
  });

  test('loses neither its input nor an earlier output when it fails', async () => {
    const [input, earlier] = [fileOf(STEADY), fileOf('earlier', 'report.html')];
    expect((await gpuscope(['analyze', input, '--csv', input])).code).toBe(2);
    expect(
      (await gpuscope(['analyze', '-', '--html', earlier, '--overwrite'], { input: 'no log at all' })).code,
    ).toBe(2);
    expect([readFileSync(input, 'utf8'), readFileSync(earlier, 'utf8')]).toEqual([STEADY, 'earlier']);
    expect(readdirSync(join(earlier, '..'))).toEqual(['report.html']);
  });
});

test('explain reads a log in any encoding, and says when it holds no such error', async () => {
  const error =
    'epoch 1\ntorch.OutOfMemoryError: CUDA out of memory. Tried to allocate 90.00 GiB. GPU 1 has a total capacity of 8.00 GiB of which 7.00 GiB is free.\n';
  const found = await gpuscope(['explain', fileOf(Buffer.from(`\ufeff${error}`, 'utf16le')), '--json']);
  expect(JSON.parse(found.stdout)).toMatchObject({ gpu: 1, cause: 'single-allocation-too-large' });
  expect(await gpuscope(['explain', '--json'], { input: 'all is well' })).toMatchObject({
    code: 0,
    stdout: 'null\n',
  });
});

test('compare takes a stored report beside a log, and refuses other JSON', async () => {
  const report = fileOf(
    (await gpuscope(['analyze', '-', '--json'], { input: STEADY })).stdout,
    'before.json',
  );
  const compared = await gpuscope(['compare', report, fileOf(LEAKING)]);
  expect(compared).toMatchObject({ code: 0, stdout: expect.stringMatching(/leak/i) });
  for (const content of ['{"formatVersion":1', '{"name":"other"}']) {
    expect(await gpuscope(['compare', report, fileOf(content)])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('BAD_'),
    });
  }
});

test('record stops by itself after --duration', async () => {
  const path = join(scratchFolder(), 'run.gpuscope');
  expect(
    (await gpuscope(['record', '-o', path, '--duration', '200ms'], { env: machineOf({}).env })).code,
  ).toBe(0);
  expect(existsSync(path)).toBe(true);
  expect(JSON.parse((await gpuscope(['analyze', path, '--json'])).stdout).durationMs).toBeGreaterThan(190);
});

test.each([
  [['analyse'], /Did you mean analyze/],
  [['analyze', 'missing.csv'], /no such file/],
  [['analyze', '-', '--interval', '5'], /--interval.*500ms/],
  [['analyze', '-', '--fail-on', 'leaks'], /--fail-on.*leak, memory-cached/],
  [['record'], /--output/],
])('%j exits with 2 and names the cure', async (args, cure) => {
  expect(await gpuscope(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(cure) });
});
