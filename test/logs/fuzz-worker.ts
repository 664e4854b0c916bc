// Feeds seeded, damaged logs to replay. Run by fuzz.test.ts under a cap on memory: tsx fuzz-worker.ts SEED COUNT
import { gzipSync } from 'node:zlib';
import { replay } from '../../lib/files/replay.js';
import { GpuscopeError } from '../../lib/model/errors.js';
import { METRICS } from '../../lib/model/metrics.js';
import { gpuZLines, OTHER_FORMATS } from './other-tools.js';
import { FORMATS, makeRun, queryLines, seeded, tableLines } from './tools.js';

/** Far above what any of these inputs needs, and far below what a quadratic step would take. */
const MOST_CPU_MS = 5000;

const TOKENS = [
  ...[
    ',',
    ', ',
    ';',
    '\t',
    ' ',
    '|',
    '"',
    '\n',
    '\r',
    '\0',
    '\x1b[',
    '#',
    '-',
    '.',
    ':',
    '/',
    '9',
    '0',
    'e308',
    '0x',
  ],
  ...[
    '[N/A]',
    ' MiB',
    ' %',
    'GPU ',
    'gpu1_',
    'pid,',
    'index,',
    'time,',
    '99999999999999999999',
    '\ufeff',
    'é',
    '12:00',
  ],
  ...['\n| Processes: |\n', '\n| MIG devices: |\n', '\nFri Mar 14 15:04:05 2031\n', '{"format":"gpuscope"'],
  ...['<a>', '</gpu>', '<nvidia_smi_log>', '&', '<!--', ' reserved: 1 GB', '[rank3]', '(', 'M) '],
];
const OPTIONS = [
  {},
  {},
  {},
  { cards: 3 },
  { intervalMs: 0.1 },
  { dateOrder: 'dmy' },
  { columns: ['time', 'pid', 'fb'] },
  { columns: ['name=memory.used'] },
  { pattern: '(?<gpu>\\d)\\D{1,9}(?<used>[\\d.]+) ?M' },
];
const withoutIndex = (run) => queryLines(run).map((line) => line.replace(/, (index|\d),/, ','));
const WRITERS = [
  ...Object.values(FORMATS),
  ...Object.values(OTHER_FORMATS),
  gpuZLines,
  withoutIndex,
  (run) =>
    queryLines(run).map((line) =>
      line.replace('memory.used', 'allocated').replace('memory.total', 'reserved'),
    ),
  (run) => tableLines(run).filter((line) => /MiB|2031/.test(line)),
  (run) => withoutIndex(run).map((line) => line.replace(/^.*?, /, '')),
];

function makeInput(seed) {
  const random = seeded(Math.imul(seed, 2_654_435_761));
  const upTo = (most) => Math.floor(random() * most);
  const pick = (choices) => choices[upTo(choices.length)];
  const write = () => pick(WRITERS)(makeRun({ seed, cards: 1 + upTo(4), samples: 1 + upTo(12) })).join('\n');
  let text = write();
  for (let edits = 1 + upTo(12); edits > 0; edits--) {
    const at = upTo(random() < 0.3 ? 150 : text.length);
    const insert = pick([
      () => '',
      () => pick(TOKENS),
      () => pick(TOKENS),
      () => text.slice(upTo(text.length)).slice(0, upTo(300)),
      () => write().slice(0, 2000),
      () => pick(TOKENS).repeat(random() < 0.05 ? 20_000 : 20),
    ])();
    text = text.slice(0, at) + insert + text.slice(at + pick([0, 0, 1, 5, 80]));
  }
  let bytes = Buffer.from(text, pick(['utf8', 'utf8', 'utf8', 'latin1', 'utf16le']));
  if (random() < 0.1) bytes = gzipSync(bytes);
  if (random() < 0.2) bytes[upTo(bytes.length)] = upTo(256);
  return { bytes, options: pick(OPTIONS) };
}

async function* once(bytes) {
  yield bytes;
}

function checkBatch({ timeMs, devices, processes, events, marks }, lastMs) {
  for (const timed of [
    [...timeMs],
    ...[processes, events, marks].map((list) => list.map((each) => each.timeMs)),
  ]) {
    if (!timed.every((each, at) => Number.isFinite(each) && each >= (timed[at - 1] ?? lastMs)))
      throw new Error('Time is out of order.');
  }
  for (const column of devices.flatMap((device) => METRICS.map((metric) => device[metric]).filter(Boolean))) {
    if (column.length !== timeMs.length || column.some((value) => value < 0 || value === Infinity))
      throw new Error('A column is wrong.');
  }
}

const [firstSeed, count] = process.argv.slice(2).map(Number);
const outcomes = { read: 0, refused: 0 };
for (let seed = firstSeed; seed < firstSeed + count; seed++) {
  const { bytes, options } = makeInput(seed);
  const before = process.cpuUsage();
  try {
    let lastMs = -Infinity;
    for await (const batch of replay(once(bytes), options)) {
      checkBatch(batch, lastMs);
      lastMs = batch.timeMs.at(-1) ?? lastMs;
    }
    outcomes.read++;
  } catch (error) {
    if (!(error instanceof GpuscopeError)) throw new Error(`Seed ${seed} failed.`, { cause: error });
    outcomes.refused++;
  }
  if (process.cpuUsage(before).user / 1000 > MOST_CPU_MS) throw new Error(`Seed ${seed} took too long.`);
}
console.log(JSON.stringify(outcomes));
