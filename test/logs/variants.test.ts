import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { gpuZLines, OTHER_FORMATS } from './other-tools.js';
import { read } from './read.js';
import { FORMATS, makeRun, QUERY_HEADER, queryLines, queryRows, usedMiB } from './tools.js';

const SEED = 20_310_314;

const aRun = fc
  .record({
    seed: fc.nat(),
    cards: fc.integer({ min: 1, max: 4 }),
    samples: fc.integer({ min: 6, max: 40 }),
    intervalMs: fc.constantFrom(1000, 5000, 60_000),
  })
  .map(makeRun);

const ENCODINGS = [
  (text) => Buffer.from(text),
  (text) => Buffer.from(`\ufeff${text}`),
  (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
  (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  (text) => Buffer.from(text, 'utf16le'),
];

const PACKINGS = [
  (bytes) => bytes,
  (bytes) => gzipSync(bytes),
  (bytes) => Buffer.concat([gzipSync(bytes.subarray(0, 101)), gzipSync(bytes.subarray(101))]),
];

/** Ways to save any text. */
const aSaving = fc.record({
  banner: fc.constantFrom([], ['nohup: ignoring input'], ['GPU memory log', ''], ['```']),
  blankEvery: fc.constantFrom(Infinity, 1, 7),
  padding: fc.constantFrom('', '  '),
  lineEnds: fc.array(fc.constantFrom('\n', '\r\n', '\r', '\r\r\n'), { minLength: 1, maxLength: 3 }),
  endsLastLine: fc.boolean(),
  encode: fc.constantFrom(...ENCODINGS),
  pack: fc.constantFrom(...PACKINGS),
  chunkBytes: fc.constantFrom(61, 1000, 65_536),
});

function readSaved(lines, { banner, blankEvery, padding, lineEnds, endsLastLine, encode, pack, chunkBytes }) {
  const spaced = lines.flatMap((line, at) =>
    (at + 1) % blankEvery === 0 ? [line + padding, padding] : line + padding,
  );
  const ended = [...banner, ...spaced].map((line, at) => line + lineEnds[at % lineEnds.length]).join('');
  const text = endsLastLine ? ended : ended.replace(/[\r\n]+$/, '');
  return read(pack(encode(text)), {}, chunkBytes);
}

function result({ timeMs, cards, processes, events }) {
  return { timeMs, cards, processes, events };
}

test.each(Object.entries({ ...FORMATS, ...OTHER_FORMATS, gpuZLines }))(
  '%s gives the same result however the text is saved',
  async (_, write) => {
    const property = fc.asyncProperty(aRun, aSaving, async (run, saving) => {
      const clean = await read(write(run));
      expect(clean.usedMiB).toEqual(usedMiB(run).slice(0, write === gpuZLines ? 1 : undefined));
      expect(result(await readSaved(write(run), saving))).toEqual(result(clean));
    });
    await fc.assert(property, { seed: SEED, numRuns: 15 });
  },
);

const respell = (pattern) => (stamp) => stamp.replace(/^(\d+)\/(\d+)\/(\d+) (\S+)\.000$/, pattern);
const asUnixMs = (stamp) => Date.parse(`${respell('$1-$2-$3T$4')(stamp)}Z`);

/** Ways in which a script or a spreadsheet rewrites a table. */
const aRewriting = fc.record({
  separator: fc.constantFrom(', ', ',', ';', '\t', ' | '),
  quoted: fc.boolean(),
  units: fc.boolean(),
  decimalComma: fc.boolean(),
  letterCase: fc.constantFrom('toString', 'toUpperCase', 'toLowerCase'),
  order: fc.shuffledSubarray([0, 1, 2, 3, 4, 5, 6], { minLength: 7 }),
  extra: fc.constantFrom(null, '', 'note'),
  headerEvery: fc.constantFrom(Infinity, 5),
  tornEvery: fc.constantFrom(Infinity, 9),
  stamp: fc.constantFrom(
    (stamp) => stamp,
    respell('$1-$2-$3T$4Z'),
    respell('$2/$3/$1 $4'),
    respell('$3.$2.$1 $4'),
    (stamp) => String(asUnixMs(stamp) / 1000),
    (stamp) => (asUnixMs(stamp) / 86_400_000 + 25_569).toFixed(10),
  ),
});

function rewrite(
  run,
  { separator, quoted, units, decimalComma, letterCase, order, extra, headerEvery, tornEvery, stamp },
) {
  const join = (cells) =>
    [...order.map((at) => cells[at]), ...(extra === null ? [] : [extra])]
      .map((cell) => (quoted || (separator === ',' && cell.includes(',')) ? `"${cell}"` : cell))
      .join(separator);
  const header = join(QUERY_HEADER.map((name) => name[letterCase]()));
  const rows = queryRows(run).map(([time, ...cells]) => {
    const values = [stamp(time), ...cells.map((cell) => (units ? cell : cell.replace(/ (W|%|MiB)$/, '')))];
    return join(values.map((cell) => (decimalComma ? cell.replace(/^(\d+)\.(\d+)( W)?$/, '$1,$2$3') : cell)));
  });
  return rows.flatMap((row, at) => [
    ...(at === 0 || at % headerEvery === 0 ? [header] : []),
    ...((at + 1) % tornEvery === 0 ? [row.slice(0, row.length / 3)] : []),
    row,
  ]);
}

test('a CSV gives the same result however it is rewritten', async () => {
  const property = fc.asyncProperty(aRun, aRewriting, aSaving, async (run, rewriting, saving) => {
    // Without units or a line end, a last value that is shorter than the one before may have been cut.
    const saved = await readSaved(rewrite(run, rewriting), {
      ...saving,
      endsLastLine: saving.endsLastLine || !rewriting.units,
    });
    expect(result(saved)).toEqual(result(await read(queryLines(run))));
  });
  await fc.assert(property, { seed: SEED, numRuns: 120 });
});

test.each(Object.entries({ ...FORMATS, ...OTHER_FORMATS }))(
  '%s, cut at any byte, gives no value that the whole does not',
  async (_, write) => {
    const run = makeRun({ samples: 12 });
    const whole = Buffer.from(`${write(run).join('\n')}\n`);
    const clean = await read(whole);
    const property = fc.asyncProperty(
      fc.integer({ min: whole.length >> 1, max: whole.length }),
      async (length) => {
        const { usedMiB: cards, codes } = await read(whole.subarray(0, length));
        const wrong = cards.flatMap((values, card) =>
          values.filter((value, row) => value >= 0 && value !== clean.usedMiB[card][row]),
        );
        expect(codes.includes('last-line-doubtful') ? [] : wrong).toEqual([]);
      },
    );
    await fc.assert(property, { seed: SEED, numRuns: 30 });
  },
);

test('appended runs keep their readings, with a gap between', async () => {
  const property = fc.asyncProperty(
    aRun,
    fc.constantFrom(-86_400_000, 0, 86_400_000),
    async (run, shiftMs) => {
      const again = run.map((sample) => ({ ...sample, timeMs: sample.timeMs + shiftMs }));
      const log = await read([...queryLines(run), ...queryLines(again)]);
      expect(log.usedMiB).toEqual(usedMiB([...run, ...again]));
      expect(log.events).toMatchObject([{ kind: 'gap', timeMs: log.timeMs[run.length] }]);
    },
  );
  await fc.assert(property, { seed: SEED, numRuns: 30 });
});

test('a long log does not depend on where its chunks end', async () => {
  const lines = queryLines(makeRun({ samples: 2500 })).toSpliced(4000, 100);
  const whole = await read(lines);
  expect(whole.events).toHaveLength(1);
  expect(await read(lines, {}, 97)).toEqual(whole);
});
