import { stripVTControlCharacters } from 'node:util';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { METRICS } from '../../lib/model/metrics.js';
import { note } from '../../lib/model/note.js';
import { GIB, MIB } from '../../lib/model/units.js';
import { viewEvidence } from '../../lib/output/text/evidence.js';
import { findingText } from '../../lib/output/text/finding.js';
import { oomText } from '../../lib/output/text/oom.js';
import { toText } from '../../lib/output/text/report.js';
import { snapshotText } from '../../lib/output/text/snapshot.js';
import { displayWidth, fit } from '../../lib/output/text/width.js';
import { wrap } from '../../lib/output/text/wrap.js';
import { AWKWARD_NAME, deviceReport, leakFinding, processSample, report, START_MS } from './fixtures.js';

function oom(text) {
  const sizes = { capacityBytes: 24 * GIB, freeBytes: 0, allocatedBytes: null, reservedBytes: null };
  return {
    ...sizes,
    framework: text,
    gpu: 0,
    requestedBytes: 2 * GIB,
    cause: 'fragmentation',
    pids: [],
    summary: text,
    advice: [text],
  };
}

function reportNaming(text) {
  const device = deviceReport(0, { name: text });
  return report({
    devices: [{ ...device, subject: device }],
    processes: [{ ...device, pid: 41, device: 0, subject: true }],
    phases: [{ name: text, startMs: START_MS, durationMs: 5000, devices: [device] }],
    findings: [
      leakFinding({
        code: text,
        summary: text,
        advice: [text],
        evidence: { [text]: text, rows: [{ [text]: text }] },
      }),
    ],
    oom: oom(text),
    undecided: [note(text, text, [0])],
  });
}

function cardSnapshot(index, fields) {
  const unknown = Object.fromEntries(METRICS.map((metric) => [metric, null]));
  return { ...deviceReport(index), ...unknown, status: 'ok', processes: [], unavailable: {}, ...fields };
}

describe('toText', () => {
  it('leads with the verdict, then the evidence and the fix', () => {
    const text = toText(report({ findings: [leakFinding()], simulated: true }), { verbose: true });
    expect(text.split('\n').slice(0, 9)).toEqual([
      'Memory leak on GPU 0.',
      '1 card over 10 min from 2026-03-01 12:00:00 UTC.',
      'Simulated: these figures come from the simulator, not from a GPU.',
      '',
      'CRITICAL leak (confirmed); GPU 0; from 1 min',
      '  PID 41 grows by 16 MiB a second.',
      '  rate: 16 MiB/s; time to OOM: 7 min; grew from: 8 GiB;',
      '  last grew: at 9 min 59 s; based on: per-process readings',
      '  Next: Keep loss.item(), not the loss tensor.',
    ]);
  });

  it('claims no health that the data could not show', () => {
    const headline = (fields) => toText(report(fields)).split('\n')[0];
    expect(headline({})).toBe('No alarms in what was sampled.');
    expect(headline({ undecided: [note('leak', 'Too short.')] })).toContain('1 question undecided');
    expect(headline({ devices: [deviceReport(0, { samples: 0 })] })).toContain('nothing can be judged');
    expect(headline({ findings: [leakFinding({ confidence: 'suspected' })] })).toContain('(suspected)');
    expect(headline({ oom: oom('x') })).toContain('Out of GPU memory');
  });

  it('calls peaks sampled, says where energy came from, and shows unknown as a dash', () => {
    const devices = [
      deviceReport(0),
      deviceReport(1, { energySource: 'integrated', meanUtilizationPercent: null }),
    ];
    const text = toText(report({ devices }), { width: 200, verbose: true });
    expect(text).toContain('Peaks are sampled');
    expect(text).toContain("the card's counter on GPU 0, and integrated from sampled power on GPU 1");
    expect(text).toMatch(/1 +Example 24GB +- +251 W/);
  });

  it('fits its width and lets no control character through, whatever the names', () => {
    const names = fc.oneof(
      fc.string({ unit: 'binary', maxLength: 120, size: 'max' }),
      fc.constantFrom(AWKWARD_NAME, '訓'.repeat(99)),
    );
    const fits = (name, width, verbose) => {
      for (const line of toText(reportNaming(name), { width, verbose }).split('\n')) {
        expect(line).not.toMatch(/[\p{Cc}\u202e]/u);
        expect(displayWidth(line)).toBeLessThanOrEqual(width);
      }
    };
    fc.assert(fc.property(names, fc.integer({ min: 40, max: 120 }), fc.boolean(), fits), {
      seed: 1,
      numRuns: 40,
    });
  });

  it('says once what several cards share, or what is both a disturbance and a warning', () => {
    const gap = note('gap', 'Nothing was read for 2 s.');
    const disturbances = [
      gap,
      ...[0, 1, 2].map((index) => note('throttling', `GPU ${index} was throttled.`, [index])),
    ];
    const text = toText(report({ disturbances, warnings: [gap] }), { verbose: true });
    expect(text.slice(text.indexOf('Disturbances'))).toBe(
      'Disturbances\n  - gap: Nothing was read for 2 s.\n  - throttling: Each of GPUs 0-2 was throttled.',
    );
  });

  it('gives each phase one row when a row for each card would crowd later phases out', () => {
    const devices = Array.from({ length: 8 }, (_, index) =>
      deviceReport(index, { peakMemoryBytes: index * GIB }),
    );
    const phases = ['load', 'train', 'test', 'save'].map((name) => ({
      name,
      startMs: START_MS,
      durationMs: 5000,
      devices,
    }));
    expect(toText(report({ phases }))).toMatch(/save +0 s +5 s +0-7 +7 GiB +\+120 GiB +87% +1.2 MJ/);
    expect(toText(report({ phases: phases.slice(0, 1) }), { verbose: true })).toMatch(
      /load +0 s +5 s +3 +3 GiB/,
    );
  });

  it('shows every alarm but gives their advice once, and counts repeats that are for information', () => {
    const alarms = [0, 1].map((index) => leakFinding({ devices: [index], summary: `Leak ${index}.` }));
    const remarks = [2, 3, 4].map((index) =>
      leakFinding({ code: 'memory-cached', severity: 'info', devices: [index], advice: [] }),
    );
    for (const verbose of [false, true]) {
      const text = toText(report({ findings: [...alarms, ...remarks] }), { verbose, width: 120 });
      expect(text.match(/Leak \d|Keep loss|2 more like this, on GPUs 3 and 4/g)).toEqual([
        'Leak 0',
        'Leak 1',
        'Keep loss',
        '2 more like this, on GPUs 3 and 4',
      ]);
    }
  });

  it('explains an out-of-memory error before any finding, and repeats none of its advice', () => {
    const findings = [leakFinding({ advice: ['Free it.', 'Then measure.'] })];
    const text = toText(report({ findings, oom: oom('pytorch') }));
    expect(text.split('\n')[3]).toBe('CRITICAL out of memory (fragmentation)');
    const shared = toText(report({ findings, oom: { ...oom('pytorch'), advice: ['Free it.'] } }), {
      verbose: true,
    });
    expect(shared.match(/Free it|CRITICAL leak|Then measure/g)).toEqual([
      'Free it',
      'CRITICAL leak',
      'Then measure',
    ]);
  });

  it('adds only colour when asked for colour', () => {
    const coloured = toText(reportNaming(AWKWARD_NAME), { color: true });
    expect(coloured).toContain('\x1b[1m\x1b[31m');
    expect(stripVTControlCharacters(coloured)).toBe(toText(reportNaming(AWKWARD_NAME)));
  });

  it('refuses bad options and things that are no report', () => {
    expect(() => toText(report(), { width: 3 })).toThrow(/width of toText must be/);
    expect(() => toText(Promise.resolve(report()))).toThrow(/must be a Report/);
  });
});

describe('evidence', () => {
  it("reads each field's unit from its name", () => {
    const { facts } = viewEvidence(
      {
        heldBytes: [GIB, [MIB, null]],
        periodMs: 1500,
        idlePercent: 42.4,
        limitWatts: 300,
        smClockMhz: 1410,
        bytesPerSecond: MIB / 30,
        secondsToOom: null,
        seenAtMs: START_MS + 2000,
        pid: 123456,
        ratio: 1.23456,
        inLiveBytes: true,
        periodicMs: null,
      },
      START_MS,
    );
    expect(Object.fromEntries(facts.map(({ label, value }) => [label, value]))).toEqual({
      held: '1 GiB, (1 MiB, unknown)',
      period: '1.5 s',
      idle: '42%',
      limit: '300 W',
      'SM clock': '1410 MHz',
      rate: '2 MiB/min',
      'time to OOM': 'unknown',
      'seen at': '2 s',
      PID: '123456',
      ratio: '1.23',
      'in live tensors': 'yes',
    });
  });

  it('joins two forms of a figure, spreads out a record, and leaves out what tells nothing', () => {
    const evidence = {
      device: 1,
      peakBytes: GIB,
      peakPercent: 99,
      intervalAssumed: false,
      warm: false,
      queue: { waitMs: 20, lengths: [1, 2], name: null },
    };
    const factsOn = (devices) =>
      findingText(leakFinding({ evidence, devices }), { width: 200 }).split('\n')[2];
    expect(factsOn([1])).toBe('  peak: 1 GiB (99%); warm: no; queue wait: 20 ms; queue lengths: 1, 2');
    expect(factsOn([0, 1])).toMatch(/^ {2}figures from: GPU 1; peak/);
  });

  it('gives no rate for a log with no clock', () => {
    const evidence = { grownBytes: GIB, bytesPerSecond: GIB / 5, latestMs: START_MS, intervalAssumed: true };
    expect(findingText(leakFinding({ evidence }), { width: 200 }).split('\n')[2]).toBe(
      '  grew by: 1 GiB; interval assumed: yes',
    );
  });

  it('makes a table of a list of records, and survives a cycle', () => {
    const evidence = {
      cards: [
        { device: 0, peakBytes: GIB },
        { device: 1, peakBytes: null },
      ],
    };
    expect(findingText(leakFinding({ evidence }))).toMatch(/GPU +peak\n +0 +1 GiB\n +1 +-\n/);
    Object.assign(evidence, { self: evidence });
    expect(findingText(leakFinding({ evidence }))).toContain('…');
  });
});

it('measures, cuts and wraps wide characters by their columns', () => {
  expect(['abc', '訓練', 'e\u0301', '👩‍🚀', 'ｱ'].map(displayWidth)).toEqual([3, 4, 1, 2, 1]);
  expect(fit('訓練中です', 6)).toBe('訓練… ');
  expect(wrap('took 4 min 58 s on GPU 0 for 8 GiB', 12)).toEqual([
    'took',
    '4 min 58 s',
    'on GPU 0 for',
    '8 GiB',
  ]);
  expect(wrap('a 訓練中です', 7, '- ')).toEqual(['- a', '  訓練', '  中で', '  す']);
});

it('shows a snapshot, with failed cards and the reasons for missing figures', () => {
  const devices = [
    cardSnapshot(0, { memoryUsedBytes: 3 * GIB, processes: [processSample(41, GIB, AWKWARD_NAME)] }),
    cardSnapshot(1, {
      status: 'lost',
      processes: null,
      unavailable: { memoryUsedBytes: 'GPU is lost', processes: 'GPU is lost' },
    }),
  ];
  const text = snapshotText({ timeMs: START_MS, simulated: true, devices });
  expect(text).toMatch(/^Simulated/);
  expect(text).toMatch(/3 GiB \/ 24 GiB +ok\n.* - \/ 24 GiB +lost/);
  expect(text).toMatch(/41 +=1\+1.*\\x1b.* 1 GiB/);
  expect(text).toContain('GPU 1: memory, processes unknown (GPU is lost)');
});

it('explains an out-of-memory error with only the figures that it gave', () => {
  const text = oomText(oom('pytorch'));
  expect(text).toContain('CUDA device: 0; requested: 2 GiB; free: 0 B;');
  expect(text).not.toContain('reserved');
});
