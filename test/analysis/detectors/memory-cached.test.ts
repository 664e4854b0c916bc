import { describe, expect, test } from 'vitest';
import { PIDS_HIDDEN } from '../../../lib/model/note.js';
import { GIB, MIB } from '../../../lib/model/units.js';
import { cardOf, judge, soloCard } from './memory-runs.js';

describe('memory-cached', () => {
  const cachedOf = (bytes, seconds = 200) => judge('memory-cached', { seconds, cards: [soloCard(bytes)] });
  const stairs = (t) => GIB * (1 + Math.min(3, Math.floor(t / 2)));

  test('explains a plateau as info, and names the setting that frees it', () => {
    const { finding } = cachedOf(stairs, 20);
    expect(finding).toMatchObject({
      severity: 'info',
      pids: [7],
      evidence: { heldBytes: 4 * GIB, risenBytes: 3 * GIB },
    });
    expect(finding.summary).toMatch(/cache or pool.*exits/);
    expect(finding.advice.join()).toContain('empty_cache');
  });

  test('is withdrawn when growth resumes, and said again once that has settled', () => {
    const resumes = (t) => (t > 150 ? null : stairs(t) + (t > 80 ? GIB : 0));
    expect(cachedOf(resumes, 100).life).toEqual(['opened', 'withdrawn']);
    const { finding, life } = cachedOf(resumes);
    expect(life).toEqual(['opened', 'withdrawn', 'opened', 'closed']);
    expect(finding.evidence.heldBytes).toBe(5 * GIB);
  });

  test.each([
    ['a climb that only a full card stopped', (t) => Math.min(23.8 * GIB, GIB + 4 * GIB * t)],
    ['a pool', (t) => (t < 5 ? null : 20 * GIB)],
    ['a pool whose process has exited', (t) => (t < 5 || t > 150 ? null : 20 * GIB)],
    ['a pool that is freed before the exit', (t) => (t < 5 ? null : t > 190 ? 300 * MIB : 20 * GIB)],
    ['growth in rare and uneven steps', (t) => GIB * (1 + [20, 45, 130, 185].filter((at) => t > at).length)],
  ])('is not said of %s, which is undecided', (_, bytes) => {
    for (const view of ['processes', 'card', 'windows']) {
      const run = { seconds: 200, cards: [soloCard(bytes, { view })] };
      expect(judge('memory-cached', run).findings).toEqual([]);
      expect(judge('leak', run).undecided).toContain('liveBytes');
    }
  });

  test('does not stay in the report of a process that gave its cache back, and then leaked', () => {
    const bytes = (t) => (t < 60 ? stairs(t) : GIB + 100 * MIB * Math.max(0, t - 100));
    expect(cachedOf(bytes).life).toEqual(['opened', 'closed', 'withdrawn']);
  });

  test('gives way to a leak', () => {
    expect(cachedOf((t) => stairs(t) + 100 * MIB * Math.max(0, t - 100)).life).toEqual([
      'opened',
      'withdrawn',
    ]);
  });

  test('is found on the card where a container hides every process', () => {
    const run = { seconds: 30, cards: [{ at: (t) => ({ memoryUsedBytes: stairs(t), processes: [] }) }] };
    expect(judge('memory-cached', run).life).toEqual([]);
    expect(judge('memory-cached', { ...run, warnings: [PIDS_HIDDEN] }).life).toEqual(['opened']);
  });

  test("explains a job's cards once, and a later job apart", () => {
    const rank = (pid, from) => cardOf((t) => [t > from && t < 150 && { pid, memoryBytes: pid * GIB }]);
    const cards = [rank(7, 2), rank(8, 4), rank(9, 9), rank(10, 100)];
    const { findings, life } = judge('memory-cached', { seconds: 160, cards });
    expect(life).toEqual(['opened', 'opened', 'closed', 'closed']);
    expect(findings).toMatchObject([
      { devices: [0, 1, 2], pids: [7, 8, 9], evidence: { heldBytes: 9 * GIB } },
      { devices: [3] },
    ]);
  });

  test('keeps a few of many jobs, with every card among them, and says so', () => {
    const jobs = cardOf((t) => [t % 100 > 50 && { pid: 100 + Math.floor(t / 100), memoryBytes: 4 * GIB }]);
    const cards = [jobs, cardOf((t) => [t > 5 && t < 40 && { memoryBytes: 4 * GIB }])];
    const { findings, undecided } = judge('memory-cached', { seconds: 1020, intervalMs: 5000, cards });
    expect(findings.flatMap(({ devices }) => devices)).toEqual([1, 0, 0, 0]);
    expect(undecided).toContain('left out: 7');
  });

  test('says nothing of memory that it never saw rise', () => {
    expect(cachedOf(() => 10 * GIB).life).toEqual([]);
  });
});
