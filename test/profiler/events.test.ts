import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { EventDecoder } from '../../lib/files/events/event-decoder.js';
import type { JobEvent } from '../../lib/files/events/event-line.js';
import type { Batch } from '../../lib/index.js';
import { unknownDevice } from '../../lib/model/device.js';
import { endOf, MarkMerger } from '../../lib/profiler/session/mark-merger.js';

function decode(bytes: Uint8Array, pieceBytes = Infinity) {
  const decoder = new EventDecoder();
  const events: JobEvent[] = [];
  for (let at = 0; at < bytes.length; at += pieceBytes)
    events.push(...decoder.push(bytes.subarray(at, at + pieceBytes)));
  return { events: [...events, ...decoder.end()], warnings: decoder.warnings() };
}

describe('the lines of GPUSCOPE_EVENTS', () => {
  test('may hold several events, unknown fields, any line end, or none', () => {
    const text =
      '\ufeff{"phase":"época","rank":3}\r\n\n{"step":2,"counter":"liveBytes","value":0,"pid":9,"cudaIndex":1,"timeMs":5}\n{"phase":null}';
    const origin = { timeMs: 5, pid: 9, cudaIndex: 1 };
    expect(decode(Buffer.from(text), 1)).toMatchObject({
      events: [
        { kind: 'phase', name: 'época', timeMs: null, pid: null },
        { kind: 'step', value: 2, ...origin },
        { kind: 'counter', name: 'liveBytes', value: 0, ...origin },
        { kind: 'phase', name: '' },
      ],
      warnings: [],
    });
  });

  test('may be UTF-16, as PowerShell appends it', () => {
    const bytes = Buffer.from('\ufeff{"phase":"época"}\r\n{"step":1}', 'utf16le');
    expect(decode(bytes, 1)).toMatchObject({ events: [{ name: 'época' }, { value: 1 }], warnings: [] });
  });

  test.each([
    ['phase: load', 'not a JSON object'],
    ['[{"step":1}]', 'not a JSON object'],
    ['{"counter":"liveBytes","value":NaN}', 'not a JSON object'],
    ['{"counter":"liveBytes","value":1e999}', '"value" must be a number'],
    ['{"counter":"liveBytes"}', 'needs a "value"'],
    ['{"phase":7}', '"phase" must be a string'],
    ['{"step":1,"pid":-1}', '"pid" must be a whole number'],
    ['{"epoch":1}', 'no "phase", "step" or "counter"'],
    [`{"step":1,"note":"${'x'.repeat(1e6)}"}`, 'over 524288 characters'],
  ])('a bad one costs only itself (%#)', (line, problem) => {
    const { events, warnings } = decode(Buffer.from(`{"step":1}\n${line}\n{"step":2}\n`), 5000);
    expect(events.map(({ value }) => value)).toEqual([1, 2]);
    expect(warnings).toMatchObject([{ code: 'bad-event', message: expect.stringContaining('(line 2: ') }]);
    expect(warnings[0].message).toContain(problem);
  });

  test('any bytes, cut anywhere, give the same sound events and at most one short warning', () => {
    const fields = fc.dictionary(
      fc.constantFrom('phase', 'step', 'counter', 'value', 'timeMs', 'pid', 'cudaIndex', '__proto__'),
      fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.nat(), fc.string({ unit: 'grapheme' })),
      { maxKeys: 3 },
    );
    const piece = fc.oneof(
      fc.uint8Array(),
      fields.map((event) => Buffer.from(`\n${JSON.stringify(event)}\n`)),
    );
    const property = fc.property(
      fc.array(piece, { minLength: 5, maxLength: 30 }),
      fc.integer({ min: 1, max: 40 }),
      (pieces, pieceBytes) => {
        const whole = decode(Buffer.concat(pieces));
        expect(decode(Buffer.concat(pieces), pieceBytes)).toEqual(whole);
        expect(whole.warnings.map(({ message }) => message).join().length).toBeLessThan(400);
        for (const { name, value, timeMs, pid, cudaIndex } of whole.events) {
          expect(name).toBeTypeOf('string');
          expect(
            [value, timeMs, pid, cudaIndex].every((number) => number === null || Number.isFinite(number)),
          ).toBe(true);
        }
      },
    );
    fc.assert(property, { seed: 6, numRuns: 300 });
  });
});

describe('merging events into batches', () => {
  const START_MS = 1.7e12;
  const batchOf = (rows: [number, number][]): Batch => ({
    timeMs: Float64Array.from(rows, ([atMs]) => START_MS + atMs),
    devices: [
      {
        ...unknownDevice(0),
        status: 'ok',
        unavailable: {},
        readEveryMs: {},
        memoryUsedBytes: Float64Array.from(rows, ([, bytes]) => bytes),
      },
    ],
    ...{ processes: [], events: [], marks: [], subjectPids: [], dropped: 0, warnings: [], simulated: true },
  });
  const event = (more: Partial<JobEvent> = {}): JobEvent => ({
    kind: 'phase',
    name: 'p',
    value: null,
    pid: null,
    cudaIndex: null,
    timeMs: null,
    ...more,
  });

  test('gives a fall at an edge to the old phase, and a rise to the new, but keeps a stated time', () => {
    const merger = new MarkMerger(START_MS);
    for (const atMs of [100, 200]) merger.add([event()], START_MS + atMs, START_MS + atMs, 0);
    merger.add([event({ timeMs: START_MS + 300 })], START_MS + 310, START_MS + 310, 0);
    const { marks } = merger.merge(
      batchOf([
        [0, 1],
        [102, 5],
        [202, 3],
        [302, 1],
      ]),
      true,
    );
    expect(marks.map(({ timeMs }) => timeMs - START_MS)).toEqual([100, 202, 300]);
  });

  test('keeps batches in order, and loses nothing, whatever times the events give', () => {
    const timeMs = fc.option(
      fc.oneof(
        fc.integer({ min: -500, max: 1500 }).map((atMs) => START_MS + atMs),
        fc.nat(),
      ),
    );
    const events = fc.array(fc.record({ timeMs, kind: fc.constantFrom('phase', 'step') }).map(event));
    const property = fc.property(fc.array(events, { minLength: 1 }), (rounds) => {
      const merger = new MarkMerger(START_MS);
      let [floorMs, count] = [START_MS, 0];
      rounds.forEach((round, at) => {
        merger.add(round, START_MS + 100 * at + 20, START_MS + 100 * at + 90, 0);
        const batch = merger.merge(
          batchOf([
            [100 * at, 2],
            [100 * at + 50, 1],
          ]),
          at === rounds.length - 1,
        );
        const times = [floorMs, ...batch.marks.map((mark) => mark.timeMs), (floorMs = endOf(batch))];
        expect(times).toEqual(times.toSorted((a, b) => a - b));
        expect(floorMs).toBe(START_MS + 100 * at + 50);
        count += batch.marks.length;
      });
      expect(count).toBe(rounds.flat().length);
    });
    fc.assert(property, { seed: 6 });
  });

  test('warns of seconds for milliseconds, an unknown card and a flood, which spares the phases', () => {
    const merger = new MarkMerger(START_MS);
    const flood = new Array(150_000).fill(event({ kind: 'step' }));
    merger.add([...flood, event({ timeMs: START_MS / 1000, cudaIndex: 4 })], START_MS, START_MS, 0);
    const { marks } = merger.merge(batchOf([[0, 1]]), true);
    expect(marks).toHaveLength(100_001);
    expect(marks.at(-1)).toMatchObject({ kind: 'phase', timeMs: START_MS, device: null });
    expect(merger.warnings().map(({ code }) => code)).toEqual([
      'events-lost',
      'events-mistimed',
      'events-unmapped',
    ]);
  });
});
