import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { constants, gunzipSync, gzipSync } from 'node:zlib';
import { buildSync } from 'esbuild';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { busyBatches } from '../../bench/recording-size.js';
import { Analysis } from '../../lib/analysis/analysis.js';
import { MAX_RECORDING_LINE_BYTES } from '../../lib/files/recording/format.js';
import { RECORDING_CUT } from '../../lib/model/note.js';
import { RecordingWriter } from '../../lib/files/recording/writer.js';
import { replay } from '../../lib/files/replay.js';
import { GpuscopeError } from '../../lib/model/errors.js';
import { anyBatches, VERSION_1_BATCHES } from './batches.js';

const FIXTURE = new URL('../fixtures/version-1.gpuscope', import.meta.url);
const folder = mkdtempSync(join(tmpdir(), 'gpuscope-recording-'));
afterAll(() => rmSync(folder, { recursive: true }));
let files = 0;
const newPath = () => join(folder, `${files++}.gpuscope`);

async function record(batches) {
  const path = newPath();
  const writer = await RecordingWriter.create(path);
  for (const batch of batches) await writer.write(batch);
  await writer.close();
  return path;
}

async function read(source) {
  const batches = [];
  for await (const batch of replay(Buffer.isBuffer(source) ? Readable.from([source]) : source))
    batches.push(batch);
  return batches;
}

function reportOf(batches) {
  const analysis = new Analysis();
  for (const batch of batches) analysis.push(batch);
  return analysis.report();
}

const failure = (code, words = '') =>
  expect.objectContaining({ code, message: expect.stringContaining(words) });

/** Expects the first batches, and then only a warning. */
function expectCut(batches, whole) {
  expect(batches.slice(0, -1)).toEqual(whole);
  expect(batches.at(-1).timeMs).toHaveLength(0);
  expect(batches.at(-1).warnings.map(({ code }) => code)).toEqual([RECORDING_CUT]);
}

describe('a recording', () => {
  test('of version 1 opens', async () => {
    expect(await read(FIXTURE)).toEqual(VERSION_1_BATCHES);
  });

  test('opens whatever the order of the keys in its header', async () => {
    const [header, ...rest] = gunzipSync(readFileSync(FIXTURE)).toString().split('\n');
    const reversed = JSON.stringify(Object.fromEntries(Object.entries(JSON.parse(header)).reverse()));
    expect(await read(Buffer.from([reversed, ...rest].join('\n')))).toEqual(VERSION_1_BATCHES);
  });

  test('gives back any batches, and so the same report', async () => {
    await fc.assert(
      fc.asyncProperty(anyBatches, async (batches) => {
        const replayed = await read(await record(batches));
        expect(replayed).toStrictEqual(batches);
        expect(reportOf(replayed)).toEqual(reportOf(batches));
      }),
      { seed: 1, numRuns: 150 },
    );
  });

  test("gives a busy machine's report", async () => {
    const batches = [...busyBatches(20, 1)];
    expect(reportOf(await read(await record(batches)))).toEqual(reportOf(batches));
  });

  test('is plain gzip, and leaves out what is no field of a batch', async () => {
    const [batch] = structuredClone(VERSION_1_BATCHES);
    batch.processes[0].list[0].commandLine = batch.devices[0].token = batch.environment = 'secret';
    const text = gunzipSync(readFileSync(await record([batch]))).toString();
    expect(text).toMatch(/^\{"format":"gpuscope","version":1[,}]/);
    expect(text).not.toContain('secret');
  });

  test('splits a batch that is too large for a line, keeping its order', async () => {
    const [first] = VERSION_1_BATCHES;
    const name = 'x'.repeat(MAX_RECORDING_LINE_BYTES / 4);
    const marks = [1, 2, 3, 4, 70, 80].map((ms) => ({
      ...first.marks[1],
      timeMs: first.timeMs[0] + ms,
      name,
    }));
    const parts = await read(await record([{ ...first, marks }]));
    expect(parts.length).toBeGreaterThan(1);
    expect(parts.flatMap((part) => part.marks.map(({ timeMs }) => timeMs))).toEqual(
      marks.map(({ timeMs }) => timeMs),
    );
    expect(parts.flatMap((part) => [...part.devices[0].powerWatts])).toEqual([NaN, 301.457]);
    expect([parts[0], parts.at(-1)].map((part) => part.devices[1].status)).toEqual(['ok', 'lost']);
    expect(reportOf(parts)).toEqual(reportOf([{ ...first, marks }]));
  });
});

describe('a file that was not closed', () => {
  test('opens when cut at any byte, with a warning, as far as it is whole', async () => {
    const path = newPath();
    const writer = await RecordingWriter.create(path);
    const ends = [];
    for (const batch of VERSION_1_BATCHES) {
      await writer.write(batch);
      ends.push(statSync(path).size);
    }
    await writer.close();
    const bytes = readFileSync(path);
    for (let length = 1; length < bytes.length; length++) {
      const batches = await read(bytes.subarray(0, length));
      expect(batches.length - 1).toBeGreaterThanOrEqual(ends.filter((end) => end <= length).length);
      expectCut(batches, VERSION_1_BATCHES.slice(0, batches.length - 1));
    }
  });

  test('still warns once it is unzipped', async () => {
    const lines = gunzipSync(readFileSync(FIXTURE)).toString().split('\n');
    expectCut(await read(Buffer.from(`${lines.slice(0, 2).join('\n')}\n`)), VERSION_1_BATCHES.slice(0, 1));
    expectCut(await read(Buffer.from(lines[0].slice(0, 15))), []);
  });

  /** A program that records busy batches to the path in its argument. */
  function recorder(body) {
    const outfile = `${newPath()}.mjs`;
    const contents = `
      import { busyBatches } from '../../bench/recording-size.js';
      import { RecordingWriter } from '../../lib/files/recording/writer.js';
      const writer = await RecordingWriter.create(process.argv[2]);
      ${body}`;
    const stdin = { contents, resolveDir: import.meta.dirname };
    const define = { 'import.meta.url': '""' };
    buildSync({ stdin, outfile, define, bundle: true, platform: 'node', format: 'esm' });
    return outfile;
  }

  test('holds all that was written before SIGKILL', async () => {
    const path = newPath();
    const program = recorder(`
      for (const batch of busyBatches(3, 1)) await writer.write(batch);
      console.log('written');
      setInterval(() => {}, 1000);`);
    const child = spawn(process.execPath, [program, path], { stdio: ['ignore', 'pipe', 'inherit'] });
    await once(child.stdout, 'data');
    child.kill('SIGKILL');
    await once(child, 'exit');
    expectCut(await read(path), [...busyBatches(3, 1)]);
  });

  test.skipIf(process.platform === 'win32')(
    'holds all that was written before the disk refused more',
    async () => {
      const path = newPath();
      const program = recorder(`
      let written = 0;
      try {
        for (const batch of busyBatches(60, 1)) await writer.write(batch).then(() => written++);
      } catch (error) {
        console.log(JSON.stringify({ written, codes: [error.code, await writer.close().catch((again) => again.code)] }));
      }`);
      const { stdout } = spawnSync('sh', [
        '-c',
        'ulimit -f 40; exec "$@"',
        'sh',
        process.execPath,
        program,
        path,
      ]);
      const { written, codes } = JSON.parse(stdout.toString());
      expect(codes).toEqual(['WRITE_FAILED', 'WRITE_FAILED']);
      expect(written).toBeGreaterThan(2);
      expectCut(await read(path), [...busyBatches(written / 2, 1)]);
    },
  );
});

describe('the writer', () => {
  test('overwrites only when asked', async () => {
    const path = newPath();
    writeFileSync(path, 'precious');
    await expect(RecordingWriter.create(path)).rejects.toEqual(failure('WRITE_FAILED', 'overwritten'));
    expect(readFileSync(path, 'utf8')).toBe('precious');
    await (await RecordingWriter.create(path, { overwrite: true })).close();
    expect(await read(path)).toEqual([]);
  });

  test('refuses a bad path', async () => {
    await expect(RecordingWriter.create(join(folder, 'no', 'run'))).rejects.toEqual(
      failure('WRITE_FAILED', 'folder'),
    );
    await expect(RecordingWriter.create(folder, { overwrite: true })).rejects.toEqual(
      failure('WRITE_FAILED'),
    );
  });

  test('closes twice, and writes no more', async () => {
    const writer = await RecordingWriter.create(newPath());
    await writer.close();
    await writer.close();
    await expect(writer.write(VERSION_1_BATCHES[0])).rejects.toEqual(failure('CLOSED'));
  });
});

describe('the reader', () => {
  const text = gunzipSync(readFileSync(FIXTURE)).toString();
  const edited = (from, to) => read(Buffer.from(text.replace(from, to)));

  test.each([
    ['a newer version', '"version":1', '"version":2', failure('NEWER_FORMAT', 'Upgrade')],
    ['a line that is not JSON', '"devices":', 'devices', failure('BAD_INPUT', 'line 2')],
    ['a short column', '[0,97]', '[0]', failure('BAD_INPUT', 'utilizationPercent')],
    ['text in a column', '[0,97]', '[0,"97"]', failure('BAD_INPUT', 'utilizationPercent')],
    ['an infinite reading', '[0,97]', '[0,1e999]', failure('BAD_INPUT', 'utilizationPercent')],
    ['rows out of order', '1800000000100.001', '5', failure('BAD_INPUT', 'time order')],
    ['one card twice', '"index":3', '"index":0', failure('BAD_INPUT', 'index')],
    ['too many cards', '"index":3', '"index":5000', failure('TOO_LARGE', 'line 2')],
    ['an endless line', 'python', 'x'.repeat(MAX_RECORDING_LINE_BYTES), failure('TOO_LARGE')],
    ['two recordings joined', /$/, text, failure('BAD_INPUT', 'second recording')],
  ])('refuses %s', async (_name, from, to, expected) => {
    await expect(edited(from, to)).rejects.toEqual(expected);
  });

  test('opens a recording whose end a power cut left as zeros', async () => {
    const unclosed = text.replace('{"closed":true}\n', '');
    const flushed = gzipSync(unclosed, { finishFlush: constants.Z_SYNC_FLUSH });
    expectCut(await read(Buffer.concat([flushed, Buffer.alloc(4096)])), VERSION_1_BATCHES);
  });

  test('warns when an abort stops it before the closing line', async () => {
    const controller = new AbortController();
    const batches = [];
    const lines = Readable.from(text.split(/(?<=\n)/));
    for await (const batch of replay(lines, { signal: controller.signal })) {
      batches.push(batch);
      controller.abort();
    }
    expectCut(batches, VERSION_1_BATCHES.slice(0, 1));
  });

  test('ignores fields that a later release adds', async () => {
    expect(await edited(/"(dropped|uuid)"/g, '"fanPercent":[1],$&')).toEqual(VERSION_1_BATCHES);
  });

  test('turns mangled text or gzip into a report or a GpuscopeError', async () => {
    const tokens = text.split(/([,:[\]{}\n])/);
    const odd = fc.constantFrom(
      'null',
      '-1',
      '0.5',
      '1e308',
      '-1e308',
      '""',
      '[]',
      '{}',
      'true',
      '',
      '"__proto__"',
    );
    const mangledText = fc
      .array(fc.tuple(fc.nat(tokens.length - 1), odd), { minLength: 1, maxLength: 3 })
      .map((edits) => Buffer.from(edits.reduce((all, [at, token]) => all.with(at, token), tokens).join('')));
    const zipped = readFileSync(FIXTURE);
    const mangledGzip = fc
      .tuple(fc.nat(zipped.length - 1), fc.nat(255))
      .map(([at, byte]) => Buffer.from(zipped).fill(byte, at, at + 1));
    const outcomes = new Set();
    await fc.assert(
      fc.asyncProperty(fc.oneof({ arbitrary: mangledText, weight: 4 }, mangledGzip), async (bytes) => {
        try {
          reportOf(await read(bytes));
          outcomes.add('report');
        } catch (error) {
          if (!(error instanceof GpuscopeError)) throw error;
          outcomes.add(error.code);
        }
      }),
      { seed: 2, numRuns: 1200 },
    );
    expect([...outcomes]).toEqual(expect.arrayContaining(['report', 'BAD_INPUT']));
  });
});
