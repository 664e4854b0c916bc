import { describe, expect, it } from 'vitest';
import { GIB, MIB } from '../../../lib/model/units.js';
import { stepOf, verdictOn } from './agent-runs.js';

describe('not-released', () => {
  /** It trains for 5 s, and then sleeps with this much live. */
  const sleeps = (liveBytes) => ({
    seconds: 22,
    card: { process: (second) => ({ utilizationPercent: second < 5 ? 90 : 0, cpuPercent: 0 }) },
    usage: (tick) =>
      stepOf(Math.min(tick, 50), tick < 50 ? 400 * MIB : liveBytes, 9, {
        atBoundary: tick < 50,
        reservedBytes: 4 * GIB,
      }),
  });

  it('says how little is live once the model is gone, with advice for that framework alone', () => {
    const { finding } = verdictOn('not-released', sleeps(17 * MIB));
    expect(finding).toMatchObject({
      severity: 'warning',
      confidence: 'confirmed',
      evidence: { liveBytes: 17 * MIB },
    });
    expect(finding.summary).toMatch(
      /holds 4\.29 GiB, of which 17 MiB is live, .* 3\.98 GiB is PyTorch's cache\.$/,
    );
    expect(finding.advice.slice(1)).toEqual([expect.stringMatching(/^PyTorch: torch\.cuda\.empty_cache/)]);
  });

  it('raises no alarm while the model is loaded, and says nothing so soon of memory that is live', () => {
    expect(verdictOn('not-released', sleeps(400 * MIB)).finding.severity).toBe('info');
    expect(verdictOn('not-released', sleeps(3 * GIB)).findings).toEqual([]);
  });
});

describe('memory-cached', () => {
  const level = (more) => ({ seconds: 16, usage: (tick) => (tick < 5 ? null : stepOf(tick, GIB, 9, more)) });
  const fromEmpty = (run) => ({
    ...run,
    card: { process: (second) => (second < 0.4 ? { memoryBytes: 0 } : {}) },
  });

  it('gives the measured cache and the peak, and is silent where there is no cache', () => {
    const { finding } = verdictOn(
      'memory-cached',
      fromEmpty(level({ reservedBytes: 4 * GIB, peakLiveBytes: 3 * GIB })),
    );
    expect(finding.evidence).toMatchObject({ liveBytes: GIB, cachedBytes: 3 * GIB, peakLiveBytes: 3 * GIB });
    expect(verdictOn('memory-cached', fromEmpty(level({ reservedBytes: GIB }))).findings).toEqual([]);
  });

  it('does not clear a level pool in which live memory rises', () => {
    const usage = (tick) =>
      stepOf(tick, GIB + Math.floor(tick / 45) * 99 * MIB, tick, { reservedBytes: 4 * GIB });
    expect(verdictOn('memory-cached', fromEmpty({ seconds: 16, usage })).findings).toEqual([]);
  });
});

describe('memory-pressure', () => {
  /** The pool climbs until the card is full. */
  const fills = (more) => {
    const reservedAt = (tick) => Math.min(7.6, 1 + tick / 15) * GIB;
    const usage = (tick) =>
      stepOf(tick, 200 * MIB, 9, { reservedBytes: reservedAt(tick), retries: 0, ...more(tick) });
    return verdictOn('memory-pressure', { seconds: 14, card: { bytes: 8 * GIB }, usage }).finding;
  };

  it('tells a cache, and its churn, from live tensors', () => {
    const peakLiveBytes = 1.3 * GIB;
    expect(fills(() => ({ peakLiveBytes }))).toMatchObject({
      severity: 'info',
      evidence: { cause: 'cache' },
    });
    const churn = fills((tick) => ({ peakLiveBytes, retries: tick > 120 ? 4 : 0 }));
    expect(churn).toMatchObject({ severity: 'info', evidence: { cause: 'churn', retries: 4 } });
    expect(churn.summary).toMatch(/at most 1\.3 GiB was live, .* emptied 4 times/);
    expect(churn.advice.join()).toContain('expandable_segments');
    expect(fills(() => ({ peakLiveBytes: 7.2 * GIB }))).toMatchObject({
      severity: 'warning',
      evidence: { cause: 'live-bytes' },
    });
  });

  it('advises no smaller batch where a leak filled the card', () => {
    const { evidence, advice } = fills((tick) => ({
      liveBytes: Math.min(7.5, 0.5 + tick / 17) * GIB,
      liveCount: tick,
    }));
    expect([evidence.cause, ...advice]).toEqual(['leak', expect.stringMatching(/^Fix the leak/)]);
  });

  it('takes a server’s key-value cache for a pool', () => {
    const usage = (tick) =>
      tick < 10 ? stepOf(tick, MIB, 1) : stepOf(tick, 7.3 * GIB, 9, { reservedBytes: 7.5 * GIB });
    const { finding } = verdictOn('memory-pressure', { seconds: 14, card: { bytes: 8 * GIB }, usage });
    expect(finding).toMatchObject({ severity: 'info', evidence: { cause: 'pool' } });
  });
});

describe('starvation', () => {
  const waiting = (share, utilizationAt) =>
    verdictOn('starvation', {
      seconds: 30,
      card: { process: (second) => ({ utilizationPercent: utilizationAt(second), cpuPercent: 10 }) },
      usage: (tick) => stepOf(tick, GIB, 9, { dataWaitMs: share * tick * 100 }),
    });
  const inStalls = (second) => (second % 2 < 1 ? 90 : 0);

  it('cites the measured wait, which confirms stalls', () => {
    const { finding } = waiting(0.5, inStalls);
    expect(finding).toMatchObject({
      confidence: 'confirmed',
      evidence: { pattern: 'periodic', dataWaitPercent: 50 },
    });
    expect(finding.summary).toContain('spends 50% of its time waiting for its data loader');
  });

  it('does not blame a loader that is fast', () => {
    expect(waiting(0.01, inStalls).finding.advice[0]).toMatch(/^More loader workers will not help/);
  });

  it('leaves open a server that sleeps between calls, but not one whose CPU holds the card up', () => {
    const verdictOf = (allocator, tag, cpuPercent) =>
      verdictOn('starvation', {
        seconds: 30,
        allocator,
        card: { process: (second) => ({ utilizationPercent: inStalls(second), cpuPercent }) },
        usage: (calls) => ({ liveBytes: GIB, tags: [{ tag, calls, liveBytes: 0, peakLiveBytes: null }] }),
      }).verdict;
    expect(verdictOf('node-llama-cpp', 'chat', 5)).toBe('undecided');
    expect(verdictOf('tfjs', '/embed', 5)).toBe('undecided');
    expect(verdictOf('tfjs', 'epoch', 5)).toBe('found');
    expect(verdictOf('node-llama-cpp', '/embed', 95)).toBe('found');
  });

  it('finds waits that are too short to show as stalls, unless the card is busy meanwhile', () => {
    expect(waiting(0.4, () => 58).finding.evidence).toMatchObject({
      pattern: 'data-wait',
      dataWaitPercent: 40,
    });
    expect(waiting(0.4, () => 97).verdict).toBe('clear');
  });
});
