import { appendFileSync, existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { AgentEventsFile } from '../../lib/files/events/agent-events-file.js';
import { parseEventLine } from '../../lib/files/events/event-line.js';
import { readBatch } from '../../lib/files/recording/read-batch.js';
import { analyze, run, type RunOptions, toText } from '../../lib/index.js';
import { closingBatch } from '../../lib/model/batch.js';
import type { Machine } from '../../lib/testing/index.js';
import { script } from '../profiler/jobs.js';
import { GiB, machineFor, MiB, scratchFolder } from '../profiler/machines.js';

const parse = (message: object) => parseEventLine(JSON.stringify(message));

describe("an agent's message", () => {
  test('leaves unknown what it does not say', () => {
    expect(parse({ allocator: 'pool', usage: { liveBytes: 5 } })).toMatchObject([
      { kind: 'usage', liveBytes: 5, reservedBytes: null, atBoundary: false, tags: [], uuid: null },
    ]);
  });

  test('is cut to the limits', () => {
    const site = { liveBytes: 1, heldBy: 'x'.repeat(999), stack: Array(40).fill({ file: 'a.py', line: 1 }) };
    const [{ sites }] = parse({ allocator: 'pool', sites: { liveBytes: 99, sites: Array(99).fill(site) } });
    expect([sites.length, sites[0].stack.length, sites[0].heldBy.length]).toEqual([64, 32, 512]);
  });

  test.each([
    [{ usage: {} }, '"usage" needs an "allocator"'],
    [{ allocator: 'a', usage: { liveBytes: -1 } }, 'in "usage", liveBytes must be a number of at least 0'],
    [{ allocator: 'a', sites: { liveBytes: 1, sites: [{}] } }, 'sites[0].liveBytes must be'],
    [{ allocator: 'a', sites: { liveBytes: 1, sites: 7 } }, 'sites must be an array'],
  ])('is refused with its fault (%#)', (message, problem) => {
    expect(parse(message).problem).toContain(problem);
  });

  test('of a kind that a later release adds is skipped in a recording', () => {
    const origin = { timeMs: 1, pid: 1, device: 0, allocator: 'pool' };
    const allocations = [
      { kind: 'streams', ...origin },
      { kind: 'usage', ...origin, liveBytes: 3 },
    ];
    const batch = readBatch({ ...closingBatch(true, []), timeMs: [], allocations }, 0);
    expect(batch.allocations).toMatchObject([{ kind: 'usage', liveBytes: 3 }]);
  });
});

test("the agents' file stays small, and loses no message", () => {
  const file = new AgentEventsFile();
  file.create();
  onTestFinished(() => file.remove());
  const steps: number[] = [];
  let mostBytes = 0;
  for (let step = 0; step < 300; step++) {
    const line = JSON.stringify({ allocator: 'pool', usage: { steps: step }, pad: 'x'.repeat(100_000) });
    appendFileSync(file.path, `${line}\n`);
    mostBytes = Math.max(mostBytes, statSync(file.path).size);
    steps.push(...file.read().events.map((event) => event.steps));
  }
  expect(steps).toEqual([...Array(300).keys()]);
  expect(mostBytes).toBeLessThan(3 * MiB);
  file.remove();
  expect([file.path, `${file.path}.next`].filter(existsSync)).toEqual([]);
});

describe("under run, an agent of one's own", () => {
  const SAY = `const say = (message) => fs.appendFileSync(process.env.GPUSCOPE_AGENT_EVENTS,
    JSON.stringify({ pid: process.pid, allocator: 'pool', timeMs: Date.now(), ...message }) + '\\n');`;

  function runScript(machine: Machine, body: string, options: RunOptions = {}) {
    const env = { ...process.env, ...machine.env };
    return run(process.execPath, script(SAY + body), { stdio: 'pipe', env, ...options });
  }

  test('finds its card by UUID, and its recording gives the same report', async () => {
    const machine = machineFor({ cards: 2 });
    const { uuid } = (await machine.open()).devices[1];
    const recordTo = join(scratchFolder(), 'run.gpuscope');
    const { report } = await runScript(
      machine,
      `allocate(4 * GiB, { device: 1 });
      const card = { uuid: '${uuid.slice('GPU-'.length)}', cudaIndex: 0 };
      say({ ...card, usage: { liveBytes: GiB, reservedBytes: 3 * GiB, peakLiveBytes: 2 * GiB, steps: 9 } });
      const stack = [{ file: '/env/site-packages/pool/core.py', line: 3 }, { file: '/a/job\\x1b.py', line: 41 }];
      say({ ...card, sites: { moment: 'peak', liveBytes: 2 * GiB, sites: [{ stack, liveBytes: 1.5 * GiB }] } });
      say({ agent: { problem: 'its hook is gone' } });`,
      { recordTo },
    );
    expect(report.job).toMatchObject({ frameworks: ['pool'], steps: 9 });
    expect(report.allocations).toMatchObject({
      allocators: [{ device: 1, peakLiveBytes: 2 * GiB, retainedLiveBytes: GiB }],
      peak: [
        { frame: { line: 41 }, liveBytes: 1.5 * GiB },
        { frame: null, liveBytes: 0.5 * GiB },
      ],
    });
    expect(report.warnings).toContainEqual(expect.objectContaining({ code: 'agent-failed' }));
    expect(toText(report)).toContain('job\\x1b.py:41');
    expect(await analyze(recordTo)).toEqual(report);
  });

  test('is not asked for when agents are off', async () => {
    const body = 'console.log(process.env.GPUSCOPE_AGENT_EVENTS)';
    expect((await runScript(machineFor(), body, { agent: false })).stdout).toBe('undefined\n');
    await expect(runScript(machineFor(), body, { agent: false, allocations: true })).rejects.toMatchObject({
      code: 'BAD_OPTION',
    });
  });
});
