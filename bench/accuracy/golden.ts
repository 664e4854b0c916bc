// Keeps the reports on the seeded cases, the fixtures and the real logs, so that a change shows as a difference.
// `--write FOLDER` stores them, and `--against FOLDER` names each field that has changed since.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { analyze, type AnalyzeSource } from '../../lib/index.js';
import { computeCases, computeFieldCases } from './compute/index.js';
import { laterReports } from './later-reports.js';
import { memoryCases, memoryFieldCases } from './memory/index.js';
import { Random } from './random.js';
import { readRealLogs } from './real-logs.js';

const SEEDS = [1, 2, 3];

async function* sources(): AsyncGenerator<[name: string, source: AnalyzeSource]> {
  yield ['fixture', new URL('../../test/fixtures/version-1.gpuscope', import.meta.url)];
  const logs = await readRealLogs();
  for (const [file, batch] of logs) yield [`log ${file}`, [batch]];
  for (const field of [...memoryFieldCases, ...computeFieldCases, ...laterReports])
    yield [`field ${field.id}`, [field.build()]];
  for (const family of [...memoryCases, ...computeCases]) {
    for (const seed of SEEDS) {
      yield [`${family.code} ${family.name} ${seed}`, [family.build(new Random(seed), logs).batch]];
    }
  }
}

/** Fields that only the later value has are additions, and no difference. */
function differences(before: unknown, after: unknown, path: string): string[] {
  if (JSON.stringify(before) === JSON.stringify(after)) return [];
  const areObjects = before instanceof Object && after instanceof Object;
  if (!areObjects || (Array.isArray(before) && before.length !== (after as unknown[]).length)) {
    return [`${path}\n  - ${JSON.stringify(before)}\n  + ${JSON.stringify(after)}`];
  }
  return Object.entries(before).flatMap(([key, value]) =>
    differences(value, Reflect.get(after, key), `${path}.${key}`),
  );
}

const { write, against } = parseArgs({
  options: { write: { type: 'string' }, against: { type: 'string' } },
}).values;
const folder = write ?? against;
if (folder === undefined)
  throw new Error('Give --write FOLDER before a change, and --against FOLDER after it.');
if (write !== undefined) mkdirSync(write, { recursive: true });
let [count, changed] = [0, 0];
for await (const [name, source] of sources()) {
  const path = join(folder, `${name.replace(/[^\w.]+/g, '-')}.json`);
  const report = await analyze(source);
  count++;
  if (write !== undefined) writeFileSync(path, JSON.stringify(report));
  else if (existsSync(path)) {
    const found = differences(JSON.parse(readFileSync(path, 'utf8')), report, `${name}: `);
    if (found.length > 0) changed++;
    for (const difference of found) console.log(difference);
  } else console.log(`${name}: new`);
}
console.log(write === undefined ? `${changed} of ${count} reports differ.` : `${count} reports are kept.`);
if (changed > 0) process.exitCode = 1;
