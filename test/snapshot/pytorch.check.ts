import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { analyze } from '../../lib/index.js';
import { MIB } from '../../lib/model/units.js';
import { installPyTorch, PYTHON } from '../frameworks/pytorch/install.js';
import { simulateMachine } from '../frameworks/simulated-machine.js';

const PROGRAM = join(import.meta.dirname, 'dump_snapshots.py');
const folder = mkdtempSync(join(tmpdir(), 'gpuscope-snapshots-'));
/** PyTorch's own figures for each card, by the snapshot's name. */
const truths = new Map();

const lineOf = (mark: string) =>
  1 +
  readFileSync(PROGRAM, 'utf8')
    .split('\n')
    .findIndex((line) => line.endsWith(`# ${mark}`));
const reportOn = (name: string) => analyze(join(folder, `${name}.pickle`));

beforeAll(async () => {
  installPyTorch();
  const machine = simulateMachine({ backend: 'cuda', hardware: { cards: 2 } });
  const env = { ...process.env, ...machine.env, STANDIN_KERNEL_US: '0' };
  const { stdout } = await promisify(execFile)(PYTHON, [PROGRAM, folder], { env }).finally(machine.close);
  for (const { name, cards } of stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line)))
    truths.set(name, cards);
}, 1_800_000);
afterAll(() => rmSync(folder, { recursive: true }));

test("every kind of snapshot gives PyTorch's own figures", async () => {
  expect(truths.size).toBe(11);
  for (const [name, cards] of truths) {
    const { allocations, warnings } = await reportOn(name);
    const codes = warnings.map(({ code }) => code);
    const hasHistory = !['no-history', 'state-only'].includes(name);
    expect(codes.includes('snapshot-no-history'), name).toBe(!hasHistory);
    expect(codes, name).not.toContain('snapshot-inconsistent');
    const used = cards.filter(({ reservedBytes }) => reservedBytes > 0);
    expect(allocations.ledgers, name).toMatchObject(
      used.map(({ liveBytes, reservedBytes }) => ({ usedBytes: reservedBytes, processes: [{ liveBytes }] })),
    );
    if (!hasHistory) continue;
    expect(allocations.allocators, name).toMatchObject(
      used.map(({ peakLiveBytes, peakReservedBytes }) => ({ peakLiveBytes, peakReservedBytes })),
    );
  }
});

test.each(['leak', 'wrapped', 'native-frames', 'two-cards', 'expandable'])(
  '%s: only the leaking line grew',
  async (name) => {
    const { grown } = (await reportOn(name)).allocations;
    expect(grown).toMatchObject([{ frame: { line: lineOf('LEAK') }, bytesPerStep: 4 * MIB }]);
  },
);

test('nothing grew in healthy training, a server has no steps, and a failure is named', async () => {
  expect(await reportOn('healthy')).toMatchObject({ findings: [], allocations: { grown: [] } });
  const served = (await reportOn('served')).allocations.grown;
  expect(served).toMatchObject([{ frame: { line: lineOf('SERVED') }, bytesPerStep: null }]);
  const { warnings, allocations } = await reportOn('out-of-memory');
  expect(warnings[1].message).toMatch(/ran out of memory on a request for 1 GiB/);
  expect(allocations.peak[0]).toMatchObject({ frame: { line: lineOf('FILLED') }, count: 7 });
});
