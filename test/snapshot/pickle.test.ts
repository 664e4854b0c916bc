import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { PickleReader } from '../../lib/files/snapshot/pickle.js';
import { MOST_SNAPSHOT_BYTES } from '../../lib/files/snapshot/snapshot-reader.js';
import { analyze, GpuscopeError, toText } from '../../lib/index.js';
import { MIB } from '../../lib/model/units.js';
import { scratchFolder } from '../live/support.js';
import { seeded } from '../logs/tools.js';
import { frame, pickle, reportOn, training } from './pickles.js';

const opcodes = (text: string) => Buffer.from(`\x80\x04${text}`, 'latin1');
const refusal = (code: string, message: RegExp) => ({ code, message: expect.stringMatching(message) });

test.each([
  ['GLOBAL', 'cbuiltins\nprint\n'],
  ['STACK_GLOBAL', '\x8c\x01a\x8c\x01b\x93'],
  ['REDUCE', 'N)R'],
  ['BUILD', '}}b'],
  ['INST', '(ia\nb\n'],
  ['OBJ', '(No'],
  ['NEWOBJ', 'N)\x81'],
  ['NEWOBJ_EX', 'N)}\x92'],
  ['EXT1', '\x82\x01'],
  ['EXT2', '\x83\x01\x00'],
  ['EXT4', '\x84\x01\x00\x00\x00'],
  ['PERSID', 'P1\n'],
  ['BINPERSID', 'NQ'],
])('%s is refused by name, even in a part that would be ignored', async (name, code) => {
  const bytes = opcodes(`}(\x8c\x08segments]\x8c\x05other${code}u.`);
  await expect(reportOn(bytes)).rejects.toMatchObject(
    refusal('BAD_INPUT', RegExp(`would run code.*opcode ${name} at`)),
  );
});

test.each([
  ['a memo index that would take gigabytes', 'Nr\xff\xff\xff\xff.', /memo entry 4294967295 is out of range/],
  ['a memo entry that was never stored', 'h\x05.', /never stored/],
  ['a text longer than the file', '\x8d\xff\xff\xff\xff\xff\xff\xff\x7fabc.', /cut short/],
  ['items with no list', 'N(Ne.', /no list/],
  ['a key with no value', '}(Nu.', /no value/],
  ['a close with no mark', ']e.', /no mark/],
  ['an empty stack', '.', /too few values/],
  ['millions of empty parts', ']'.repeat(4 * MIB), /far more parts/],
  ['other data', '}.', /not a PyTorch memory snapshot: it has no "segments"/],
  ['a list that holds itself', ']\x94h\x00a.', /a segment lacks/],
  ['lists nested 200,000 deep', `${']'.repeat(200_001)}${'a'.repeat(200_000)}.`, /a segment lacks/],
])('%s is refused', async (_what, code, message) => {
  await expect(reportOn(opcodes(code))).rejects.toMatchObject(refusal('BAD_INPUT', message));
});

test('parts that are shared so as to multiply the work are refused', async () => {
  const blocks = Array(20_000).fill({ size: 1, state: 'inactive' });
  const segments = Array(20_000).fill({ address: 0, total_size: 1, blocks });
  await expect(reportOn({ segments })).rejects.toMatchObject(
    refusal('BAD_INPUT', /same parts over and over/),
  );
});

test('__proto__ is a key like any other, and a cycle in a stack is harmless', async () => {
  const allocator = training(3, 0);
  const frames: unknown[] = [frame('__proto__', 7, 'constructor')];
  frames.push(frames);
  allocator.alloc(MIB, frames);
  const polluting = JSON.parse('{"__proto__": {"polluted": 1, "segments": []}}');
  const { end } = (await reportOn({ ...polluting, ...allocator.snapshot() })).allocations;
  expect(end[1].stack).toEqual([{ file: '__proto__', line: 7, name: 'constructor' }]);
  await expect(reportOn(polluting)).rejects.toThrow(/no "segments"/);
  expect('polluted' in {}).toBe(false);
});

test.each([0n, 255n, 2n ** 28n, 2n ** 31n, 2n ** 53n - 1n, 2n ** 53n + 1n, 2n ** 63n - 1n, 2n ** 64n - 1n])(
  'the integer %s is read exactly, and its negative is no count',
  (integer) => {
    const read = (value: bigint) => {
      const reader = new PickleReader();
      reader.write(pickle(value));
      return reader.values.unsigned(reader.end());
    };
    expect(BigInt(read(integer))).toBe(integer);
    expect(read(-integer - 1n)).toBeUndefined();
  },
);

test('a file that is cut short is refused, compressed or not', async () => {
  const bytes = pickle(training(3, MIB).snapshot());
  for (const cut of [bytes.subarray(0, -1), bytes.subarray(0, 300), gzipSync(bytes).subarray(0, -6)]) {
    await expect(reportOn(cut)).rejects.toMatchObject(refusal('BAD_INPUT', /damaged/));
  }
});

test('a file past the limit is refused before it is read', async () => {
  const path = join(scratchFolder(), 'huge.pickle');
  writeFileSync(path, opcodes('}'));
  truncateSync(path, MOST_SNAPSHOT_BYTES + 1);
  let bytesRead = 0;
  const reading = analyze(path, { onProgress: (progress) => (bytesRead = progress.bytesRead) });
  await expect(reading).rejects.toMatchObject(refusal('TOO_LARGE', /over 2 GiB.*max_entries/));
  expect(bytesRead).toBe(0);
});

test('every damaged snapshot gives a report that adds up, or a GpuscopeError', async () => {
  const inputs = Number(process.env.SNAPSHOT_FUZZ_INPUTS ?? 300);
  const random = seeded(1);
  const below = (count: number) => Math.floor(random() * count);
  const small = training(4, MIB).snapshot();
  const real = gunzipSync(readFileSync('test/fixtures/pytorch-2.10.pickle.gz'));
  const seeds = [pickle(small), pickle(small, 2)];
  let read = 0;
  for (let input = 0; input < inputs; input++) {
    let bytes = Buffer.from(input % 50 === 0 ? real : seeds[input % 2]);
    for (let edits = 1 + below(3); edits > 0; edits--) {
      const [at, other, length] = [2 + below(bytes.length - 2), below(bytes.length), below(12)];
      if (random() < 0.8) bytes[at] = random() < 0.5 ? below(256) : bytes[other];
      else
        bytes = Buffer.concat([
          bytes.subarray(0, at),
          bytes.subarray(other, other + length),
          bytes.subarray(at + below(12)),
        ]);
    }
    const report = await reportOn(bytes, 1 + below(20_000)).catch((error: unknown) => {
      expect(error, `input ${input}`).toBeInstanceOf(GpuscopeError);
    });
    if (!report) continue;
    read++;
    expect(JSON.parse(JSON.stringify(report)), `input ${input}`).toEqual(report);
    expect(toText(report)).not.toMatch(/NaN|No alarms/);
    for (const { device, processes } of report.allocations?.ledgers ?? []) {
      const sites = report.allocations.end.filter((site) => site.device === device);
      const bytesOfSites = sites.reduce((sum, { liveBytes }) => sum + liveBytes, 0);
      expect(bytesOfSites, `input ${input}`).toBe(processes[0].liveBytes);
    }
  }
  expect(Math.min(read, inputs - read)).toBeGreaterThan(inputs / 20);
});
