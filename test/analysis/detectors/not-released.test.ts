import { describe, expect, test } from 'vitest';
import { PIDS_HIDDEN } from '../../../lib/model/note.js';
import { GIB, MIB } from '../../../lib/model/units.js';
import { cardOf, judge } from './memory-runs.js';

describe('not-released', () => {
  const heldOf = (process, { seconds = 400, intervalMs, ...options } = {}) =>
    judge('not-released', {
      seconds,
      intervalMs,
      cards: [cardOf((t) => [process(t) && { memoryBytes: 8 * GIB, ...process(t) }], options)],
    });
  const finishes = (t) => ({ utilizationPercent: t < 60 ? 90 : 0 });

  test('a finished process is info at first, then a warning, and closes at exit', () => {
    expect(heldOf(finishes, { seconds: 130 }).finding.severity).toBe('info');
    const { finding, life } = heldOf((t) => t < 300 && finishes(t));
    expect(life).toEqual(['opened', 'closed']);
    expect(finding).toMatchObject({
      severity: 'warning',
      pids: [7],
      evidence: { holder: 'idle', heldBytes: 8 * GIB, worked: true },
    });
  });

  test('holds at 60 s between samples', () => {
    expect(heldOf((t) => finishes(t / 10), { seconds: 1200, intervalMs: 60_000 }).finding.severity).toBe(
      'warning',
    );
  });

  test('an orphan is named within seconds', () => {
    const { finding } = heldOf((t) => ({ ...finishes(t), parentPid: t < 60 ? 5 : 1 }), { seconds: 75 });
    expect(finding).toMatchObject({
      severity: 'warning',
      confidence: 'confirmed',
      evidence: { holder: 'orphan' },
    });
    expect(finding.advice[0]).toContain('kill 7');
  });

  test("a server's worker that loses its parent is an orphan, though it used to wait for requests", () => {
    const worker = (t) => ({
      name: 'VLLM::Worker',
      parentPid: t < 150 ? 5 : 1,
      utilizationPercent: t < 150 && t % 30 < 4 ? 90 : 0,
    });
    expect(heldOf(worker).finding).toMatchObject({ severity: 'warning', evidence: { holder: 'orphan' } });
  });

  test('an orphan that still works is info', () => {
    const { finding, life } = heldOf((t) => ({
      parentPid: t < 60 ? 5 : 1,
      utilizationPercent: t % 9 ? 100 : 0,
    }));
    expect(life).toEqual(['opened']);
    expect(finding).toMatchObject({ severity: 'info', evidence: { holder: 'orphan' } });
  });

  test.each([
    ['a known server', (t) => ({ ...finishes(t), name: 'llama-server', parentPid: 1 })],
    ['a script that serves requests', (t) => ({ utilizationPercent: t < 150 && t % 30 < 4 ? 90 : 0 })],
    ['a process that never worked', () => ({ utilizationPercent: 0 })],
  ])('%s is no alarm', (_, process) => {
    expect(heldOf(process).finding.severity).toBe('info');
  });

  test('a job between steps is withdrawn once, and then left alone', () => {
    const { life } = heldOf((t) => ({ utilizationPercent: t % 100 < 20 ? 90 : 0 }), { seconds: 1000 });
    expect(life).toEqual(['opened', 'withdrawn']);
  });

  test('work on the CPU is not idleness', () => {
    expect(heldOf((t) => ({ ...finishes(t), cpuPercent: 100 })).life).toEqual([]);
  });

  test('unlisted memory is a warning, unless processes are hidden', () => {
    const run = { seconds: 60, cards: [cardOf(() => [], { unlisted: () => 6 * GIB })] };
    expect(judge('not-released', run).finding).toMatchObject({
      severity: 'warning',
      pids: [],
      evidence: { holder: 'unlisted' },
    });
    const hidden = judge('not-released', { ...run, warnings: [PIDS_HIDDEN] });
    expect(hidden.findings).toEqual([]);
    expect(hidden.undecided).toContain('container');
  });

  test.each([
    ['alone', []],
    ['beside the desktop', [{ pid: 2, name: 'Xorg', memoryBytes: 200 * MIB }]],
    ['beside another', [{ pid: 8, memoryBytes: 4 * GIB }]],
  ])('a process %s is not idle when the driver pins the work of its card on nobody', (_, others) => {
    const { at } = cardOf(() =>
      [{ memoryBytes: 8 * GIB }, ...others].map((entry) => ({ ...entry, utilizationPercent: 0 })),
    );
    const cards = [{ at: (t) => ({ ...at(t), utilizationPercent: t % 10 < 5 ? 100 : 0 }) }];
    expect(judge('not-released', { seconds: 300, cards }).life).toEqual([]);
  });

  test.each(['/usr/lib/xorg/Xorg', 'gnome-shell'])('an idle %s is no finding', (name) => {
    expect(heldOf(() => ({ name, parentPid: 1, utilizationPercent: 0 })).life).toEqual([]);
  });

  test('a gap in the data is not idleness', () => {
    const cards = [cardOf((t) => [{ memoryBytes: 8 * GIB, ...finishes(t) }])];
    expect(
      judge('not-released', { seconds: 400, cards, events: [{ seconds: 390, value: 320_000 }] }).life,
    ).toEqual([]);
  });
});

test.each(['windows', 'card'])("what a card held before the job is not the job's, seen as %s", (view) => {
  const keeping = (bytes) => {
    const job = (t) =>
      t > 10 && { memoryBytes: t < 40 ? 6 * GIB : bytes, utilizationPercent: t < 40 ? 90 : 0 };
    return judge('not-released', {
      seconds: 200,
      cards: [cardOf((t) => [job(t)], { view, unlisted: () => 4 * GIB })],
    });
  };
  expect(keeping(10 * MIB).life).toEqual([]);
  expect(keeping(2 * GIB).finding.evidence.heldBytes).toBe(2 * GIB);
});
