// Logs made to the pattern of public reports, real files, and the seeded cases.
import { readdirSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { editCard } from '../../../bench/accuracy/compute/edit-log.js';
import { computeCases, computeFieldCases } from '../../../bench/accuracy/compute/index.js';
import { contradictionsIn } from '../../../bench/accuracy/contradictions.js';
import { laterReports } from '../../../bench/accuracy/later-reports.js';
import { memoryCases, memoryFieldCases } from '../../../bench/accuracy/memory/index.js';
import { Random } from '../../../bench/accuracy/random.js';
import { readRealLogs } from '../../../bench/accuracy/real-logs.js';
import { analyze, replay } from '../../../lib/index.js';
import { isAlarm } from '../../../lib/model/finding.js';

const FOLDER = new URL('../../../../shared/cases/', import.meta.url);
const rebuilt = (name) => `rebuilt/${name}.csv.gz`;

let logs;
beforeAll(async () => {
  logs = await readRealLogs();
});

/** Each finding as `code severity confidence`, and each note on a leak or on starvation as `code?`. */
async function answersOn(file) {
  const report = await analyze(new URL(file, FOLDER));
  const open = report.undecided.filter(({ code }) => code === 'leak' || code === 'starvation');
  const answers = [
    ...report.findings.map(({ code, severity, confidence }) => `${code} ${severity} ${confidence}`),
    ...open.map(({ code }) => `${code}?`),
  ];
  return { report, answers, text: JSON.stringify([report.findings, open]) };
}

test.each([
  [rebuilt('contexts-not-disposed'), ['leak critical suspected'], 'filled the card'],
  [rebuilt('arena-grows-with-shapes'), ['leak?'], 'still growing'],
  [rebuilt('helper-processes-pile-up'), ['leak warning confirmed', 'starvation?'], '2009, 2010 and 2011'],
  [rebuilt('model-reload-thrash'), ['starvation warning suspected', 'leak?'], 'would fit together'],
  [rebuilt('tfjs-leak-inside-pool'), ['leak?'], 'cannot be seen from outside'],
  [
    rebuilt('tfjs-two-workers'),
    ['memory-pressure warning confirmed', 'memory-cached info suspected', 'leak?'],
    /leaves PID 901 no room.*TF_FORCE_GPU_ALLOW_GROWTH/,
  ],
  [rebuilt('windows-shared-memory-spill'), ['memory-pressure warning suspected', 'leak?'], 'system memory'],
  [rebuilt('arena-released-on-windows'), ['leak?', 'starvation?'], 'before it was freed'],
  [
    rebuilt('orphan-workers-wsl'),
    ['not-released info suspected', 'not-released info suspected', 'leak?'],
    'GPU 1 holds',
  ],
  ['files/smi-miris-v100.csv', ['starvation?'], 'under half'],
])('%s gets %j', async (file, expected, words) => {
  const { answers, text } = await answersOn(file);
  expect(answers.filter((answer) => !(file.includes('miris') && answer.startsWith('memory-cached')))).toEqual(
    expected,
  );
  expect(text).toMatch(words);
});

test('the forecast for a pile of processes leaves room for the workers that come and go', async () => {
  const { findings, devices } = (await answersOn(rebuilt('helper-processes-pile-up'))).report;
  const { secondsToOom, bytesPerSecond } = findings[0].evidence;
  const leftBytes = devices[0].memoryTotalBytes - devices[0].peakMemoryBytes;
  expect((secondsToOom * bytesPerSecond) / leftBytes).toBeCloseTo(1, 1);
});

test("pmon's header may fall in the middle of a sample", async () => {
  const { report, answers } = await answersOn('rebuilt/pmon-header-mid-sample.log.gz');
  expect([report.devices[0].samples, answers]).toEqual([300, []]);
});

test('three jobs that warm up for minutes and then wander raise no alarm', async () => {
  expect((await answersOn('files/smi-uuid-memory.csv')).report.findings.filter(isAlarm)).toEqual([]);
});

test('a leak of 500 MiB that is put into a real log is not cleared', async () => {
  const cleared = [];
  for (const [file, log] of logs) {
    const [first] = log.devices;
    const seconds = (log.timeMs.at(-1) - log.timeMs[0]) / 1000;
    if (!first?.memoryUsedBytes || log.processes.length > 0 || log.timeMs.length < 30) continue;
    const device = { ...first, memoryUsedBytes: first.memoryUsedBytes.slice() };
    const batch = { ...log, devices: [device] };
    editCard(batch, device, { memoryUsedBytes: (bytes, at) => bytes + (500 * 2 ** 20 * at) / seconds });
    const { coverage } = await analyze([batch]);
    if (coverage.detectors.find(({ code }) => code === 'leak').verdict === 'clear') cleared.push(file);
  }
  expect(cleared).toEqual([]);
});

test('no report on any case contradicts itself or its own tables', async () => {
  const cases = [
    ...[...logs].map(([file, batch]) => [file, [batch]]),
    ...[...memoryFieldCases, ...computeFieldCases, ...laterReports].map((field) => [
      field.id,
      [field.build()],
    ]),
    ...[...memoryCases, ...computeCases].flatMap((family) =>
      [1, 2].map((seed) => [
        `${family.code}: ${family.name} ${seed}`,
        [family.build(new Random(seed), logs).batch],
      ]),
    ),
  ];
  const files = readdirSync(new URL('rebuilt/', FOLDER)).flatMap((name) =>
    name.endsWith('.gz') ? `rebuilt/${name}` : [],
  );
  for (const file of [...files, 'files/smi-uuid-memory.csv', 'files/smi-miris-v100.csv']) {
    const batches = [];
    for await (const batch of replay(new URL(file, FOLDER))) batches.push(batch);
    cases.push([file, batches]);
  }
  const found = [];
  for (const [name, batches] of cases)
    found.push(...contradictionsIn(await analyze(batches), batches).map((fault) => `${name}: ${fault}`));
  expect(cases.length).toBeGreaterThan(300);
  expect(found).toEqual([]);
}, 300_000);
