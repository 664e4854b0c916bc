import fc from 'fast-check';
import { expect, it } from 'vitest';
import { GIB } from '../../lib/model/units.js';
import { TraceExporter } from '../../lib/output/trace/exporter.js';
import { agentRun, KEPT_BYTES_PER_STEP } from './allocations.js';
import { AWKWARD_NAME, batch, card, leakFinding, processSample, START_MS } from './fixtures.js';
import { exportRun, leakingRun, phaseMark } from './runs.js';

/** Parses a trace, and holds it to the format's rules. */
function eventsOf(batches, fields = {}) {
  const { traceEvents } = JSON.parse(exportRun(new TraceExporter(), batches, fields));
  const named = (kind) => traceEvents.filter(({ ph, name }) => ph === 'M' && name === kind);
  const pids = new Set(named('process_name').map(({ pid }) => pid));
  const tracks = new Map(named('thread_name').map(({ pid, tid, args }) => [`${pid} ${tid}`, args.name]));
  const faults = traceEvents.filter(({ ph, name, pid, tid, ts, dur, s, args }) => {
    if (typeof name !== 'string' || ![pid, tid, ts].every(Number.isSafeInteger) || !pids.has(pid))
      return true;
    if (ph === 'C') return !Object.values(args).every(Number.isFinite);
    if (ph === 'X') return !(Number.isSafeInteger(dur) && dur >= 0 && tracks.has(`${pid} ${tid}`));
    return ph === 'I' ? !('gpt'.includes(s) && tracks.has(`${pid} ${tid}`)) : ph !== 'M';
  });
  expect(faults).toEqual([]);

  const openEnds = new Map();
  const spans = traceEvents.filter(({ ph }) => ph === 'X').sort((a, b) => a.ts - b.ts || b.dur - a.dur);
  const crossing = spans.filter(({ tid, ts, dur }) => {
    const around = (openEnds.get(tid) ?? []).filter((end) => end > ts);
    openEnds.set(tid, [...around, ts + dur]);
    return around.some((end) => end < ts + dur);
  });
  expect(crossing).toEqual([]);
  return traceEvents.map((event) => ({
    ...event,
    track: tracks.get(`${event.pid} ${event.tid}`),
    atMs: (event.ts - START_MS * 1000) / 1000,
  }));
}

const valuesOf = (events, name) =>
  events.filter((event) => event.name === name).map(({ atMs, args }) => [atMs, ...Object.values(args)]);
const spansOf = (events) =>
  events.filter(({ ph }) => ph === 'X').map(({ track, name, atMs, dur }) => [track, name, atMs, dur / 1000]);

it('holds counters, phases and findings, keeps names as they are, and says that it is simulated', () => {
  const events = eventsOf(leakingRun(AWKWARD_NAME), { findings: [leakFinding()] });
  expect(spansOf(events)).toEqual([
    ['Unknown readings', 'Unknown: Power', 200_000, 200_000],
    ['Phases', 'load', 0, 60_000],
    ['Phases', AWKWARD_NAME, 60_000, 539_000],
    ['Findings', 'leak', 60_000, 539_000],
  ]);
  expect(events.find(({ name }) => name === 'leak').args).toEqual(leakFinding());
  expect(valuesOf(events, `${AWKWARD_NAME} 41 memory`)).toHaveLength(540);
  expect(events.map(({ args }) => args.name)).toContain(`GPU 1: ${AWKWARD_NAME} (simulated)`);
});

it('writes a counter when it changes and at the end, and never a zero for an unknown value', () => {
  const events = eventsOf([batch([0, 1, 2, 3, 4], [card(0, { powerWatts: [50, 50, NaN, 70, 70] })])]);
  expect(valuesOf(events, 'Power')).toEqual([
    [0, 50],
    [3, 70],
    [4, 70],
  ]);
  expect(valuesOf(events, 'Memory used')).toEqual([]);
});

it('takes a process to zero when it leaves, but not when the list cannot be read', () => {
  const lists = [[processSample(41, GIB)], null, [processSample(41, null)], []];
  const processes = lists.map((list, at) => ({ timeMs: START_MS + at, device: 0, list }));
  const events = eventsOf([batch([0, 3], [card(0)], { processes })]);
  expect(valuesOf(events, 'python 41 memory')).toEqual([
    [0, GIB],
    [3, 0],
  ]);
  expect(spansOf(events)).toEqual([['Unknown processes', 'Unknown: processes', 1, 1]]);
});

it('shows steps, counters of the job, faults and gaps', () => {
  const marks = [
    { ...phaseMark(1, '', 7), kind: 'step' },
    { ...phaseMark(2, 'liveBytes', 64), kind: 'counter' },
  ];
  const faults = [
    { timeMs: START_MS + 3, device: 0, kind: 'xid', value: 79 },
    { timeMs: START_MS + 9, device: null, kind: 'gap', value: 5 },
  ];
  const events = eventsOf([batch([0, 9], [card(0)], { marks, events: faults })]);
  expect(events.filter(({ ph }) => ph === 'I').map(({ name }) => name)).toEqual(['Xid 79', 'step']);
  expect(valuesOf(events, 'liveBytes')).toEqual([[2, 64]]);
  expect(spansOf(events)).toEqual([['Gaps', 'No readings', 4, 5]]);
});

it('nests phases that nest, and parts those that cross', () => {
  const marks = [
    [0, 'outer', 1],
    [1, 'inner', 2],
    [2, '', -2],
    [3, 'across', 3],
    [4, '', -1],
    [5, '', -3],
  ];
  expect(
    spansOf(eventsOf([batch([0, 9], [card(0)], { marks: marks.map((mark) => phaseMark(...mark)) })])),
  ).toEqual([
    ['Phases', 'outer', 0, 4],
    ['Phases', 'inner', 1, 1],
    ['Phases 2', 'across', 3, 2],
  ]);
});

it('keeps every span, and none crossing, however phases and findings overlap', () => {
  const stretches = fc.array(fc.tuple(fc.nat(40), fc.integer({ min: 1, max: 40 })), {
    maxLength: 30,
    size: 'max',
  });
  const holds = (pairs) => {
    const marks = pairs
      .flatMap(([at, length], id) => [
        phaseMark(at / 7, 'p', id + 1),
        phaseMark((at + length) / 7, '', -id - 1),
      ])
      .sort((a, b) => a.timeMs - b.timeMs);
    const findings = pairs.map(([at, length]) =>
      leakFinding({ startMs: START_MS + at, endMs: START_MS + at + length }),
    );
    expect(spansOf(eventsOf([batch([0, 80], [card(0)], { marks })], { findings }))).toHaveLength(
      2 * pairs.length,
    );
  };
  fc.assert(fc.property(stretches, holds), { seed: 1, numRuns: 50 });
});

it('keeps each phase of a run with more than a report lists', () => {
  const marks = Array.from({ length: 3000 }, (_, at) => phaseMark(at, at % 2 ? 'backward' : 'forward'));
  const spans = spansOf(eventsOf([batch([0, 3000], [card(0)], { marks })]));
  expect(spans.filter(([, , , lengthMs]) => lengthMs === 1)).toHaveLength(3000);
});

it('is valid with no readings at all', () => {
  expect(eventsOf([]).map(({ ph }) => ph)).toEqual(['M', 'M']);
});

it("has a counter for each allocator's live and reserved bytes, under its card", () => {
  const events = eventsOf(agentRun());
  expect(valuesOf(events, 'pytorch live of 41').at(-1)).toEqual([60_000, 2 * GIB + 60 * KEPT_BYTES_PER_STEP]);
  expect(valuesOf(events, 'pytorch reserved of 41')[0]).toEqual([0, 5 * GIB]);
  const groupOf = (name) => events.find((event) => event.name === name).pid;
  expect(groupOf('pytorch live of 41')).toBe(groupOf('Memory used'));
});
