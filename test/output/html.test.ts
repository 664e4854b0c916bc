import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { GIB, MIB } from '../../lib/model/units.js';
import { Envelope } from '../../lib/output/html/envelope.js';
import { Excerpts } from '../../lib/output/html/excerpts.js';
import { HtmlExporter } from '../../lib/output/html/exporter.js';
import { typicalStalls } from '../../lib/output/html/stalls.js';
import { AWKWARD_NAME, batch, card, leakFinding, processSample, START_MS } from './fixtures.js';
import { DAY_SPIKE, exportRun, leakingRun, noisyDay, phaseMark } from './runs.js';

const pageOf = (batches, fields = {}) => exportRun(new HtmlExporter(AWKWARD_NAME), batches, fields);
const dataIn = (html) => JSON.parse(/id="chart-data">(.*?)<\/script>/s.exec(html)[1]);

it('keeps a noisy day of eight cards under 5 MB, with a spike of one reading where it happened', () => {
  const html = pageOf(noisyDay());
  expect(Buffer.byteLength(html)).toBeLessThan(5e6);
  const { cards, timeMs, thinnedToMs } = dataIn(html);
  const { high } = cards[DAY_SPIKE.card].series.memoryUsedBytes;
  const spikeMs = timeMs[high.indexOf(DAY_SPIKE.bytes / MIB)];
  expect(Math.abs(spikeMs - DAY_SPIKE.second * 1000)).toBeLessThanOrEqual(thinnedToMs / 2);
  expect(thinnedToMs).toBeLessThan(60_000);
});

it('loses no extreme however often buckets merge', () => {
  const readings = fc.array(
    fc.tuple(fc.integer({ min: -64, max: 64 }), fc.oneof(fc.integer(), fc.constant(NaN))),
  );
  const holds = (pairs, halvings) => {
    const envelope = new Envelope();
    for (const [key, value] of pairs) envelope.add(key, value, value);
    for (let done = 0; done < halvings; done++) envelope.halve();
    for (const [key] of pairs) {
      const merged = Math.floor(key / 2 ** halvings);
      const values = pairs
        .filter(([other, value]) => Math.floor(other / 2 ** halvings) === merged && !isNaN(value))
        .map(([, value]) => value);
      const high = Math.max(...values);
      expect(envelope.get(merged)).toMatchObject({
        low: Math.min(...values),
        high,
        count: values.length,
        detail: values.length > 0 ? high : undefined,
      });
    }
  };
  fc.assert(fc.property(readings, fc.nat(7), holds), { seed: 1 });
});

it('leaves gaps for unknown values, for stretches with no readings, and before a card appears', () => {
  const events = [{ timeMs: START_MS + 100, device: null, kind: 'gap', value: 98 }];
  const { cards, timeMs } = dataIn(
    pageOf([
      batch([0, 1, 2], [card(0, { powerWatts: [10, NaN, 30] })]),
      batch([100], [card(0, { powerWatts: [40] }), card(1, { powerWatts: [5] })], { events }),
      batch([101], [card(0), card(1, { powerWatts: [0] })]),
    ]),
  );
  expect(timeMs).toEqual([0, 1, 2, 51, 100, 101]);
  expect(cards.map(({ series }) => series.powerWatts.high)).toEqual([
    [10, null, 30, null, 40, null],
    [null, null, null, null, 5, 0],
  ]);
});

it('stacks memory by process, with a leaking one at the bottom and a gap where the list failed', () => {
  const lists = [
    [processSample(7, 2 * MIB, 'Xorg'), processSample(41, MIB)],
    null,
    [processSample(7, 2 * MIB, 'Xorg')],
  ];
  const processes = lists.map((list, at) => ({ timeMs: START_MS + 2 * at, device: 0, list }));
  const { cards } = dataIn(
    pageOf([batch([0, 1, 2, 4], [card(0)], { processes })], { findings: [leakFinding()] }),
  );
  expect(cards[0].bands).toEqual([
    { label: 'python (PID 41)', high: [1, 1, null, 0] },
    { label: 'Xorg (PID 7)', high: [2, 2, null, 2] },
  ]);
});

it('groups a crowd of processes by name, and still adds up to their total', () => {
  const list = Array.from({ length: 40 }, (_, at) =>
    processSample(at + 1, at < 8 ? GIB : MIB, at < 8 ? 'worker' : `tool${at}`),
  );
  const { bands } = dataIn(
    pageOf([batch([0], [card(0)], { processes: [{ timeMs: START_MS, device: 0, list }] })]),
  ).cards[0];
  expect(bands).toHaveLength(6);
  expect(bands[0]).toEqual({ label: 'worker (8 processes)', high: [8192] });
  expect(bands.reduce((sum, band) => sum + band.high[0], 0)).toBe(8192 + 32);
});

it('keeps a process apart from a crowd only for what it does once it has loaded', () => {
  // All of them load slowly, and start at different times.
  const processes = Array.from({ length: 90 }, (_, second) => ({
    timeMs: START_MS + second * 1000,
    device: 0,
    list: Array.from({ length: 24 }, (_, at) =>
      processSample(at + 1, Math.min(10, second - at) * 100 * MIB),
    ).slice(0, second),
  }));
  const offsetsMs = processes.map(({ timeMs }) => timeMs - START_MS);
  const { bands } = dataIn(pageOf([batch(offsetsMs, [card(0)], { processes })])).cards[0];
  expect(bands.map(({ label }) => label)).toEqual(['python (24 processes)']);
});

it('keeps excerpts of a long run in bounded memory, spread over all of it, with no reading changed', () => {
  const excerpts = new Excerpts();
  for (let ms = 0; ms < 1e6; ms++) excerpts.add(ms, ms % 7);
  const { traces } = excerpts;
  expect(traces.length).toBeLessThanOrEqual(16);
  expect(traces.at(-1).timeMs[0]).toBeGreaterThan(0.85e6);
  for (const { timeMs, values } of traces)
    expect(values).toEqual(timeMs.map((_, at) => (timeMs[0] + at) % 7));
});

it('marks as stalls only idle stretches that have work on both sides', () => {
  const values = [0, 0, 90, 0, null, 0, 90, 5, 0, 90, 0];
  const trace = { timeMs: values.map((_, at) => at * 10), values };
  expect(typicalStalls([trace], [0, 100]).spans).toEqual([[65, 85]]);
  expect(typicalStalls([trace], [0, 60])).toBeNull();
});

it('draws one bar for a phase that ranks share, and counts those that it cannot draw', () => {
  const ranks = [
    phaseMark(0, 'load', null, 1),
    phaseMark(1, 'load', null, 2),
    phaseMark(5, '', null, 1),
    phaseMark(6, '', null, 2),
  ];
  expect(dataIn(pageOf([batch([0, 9], [card(0)], { marks: ranks })])).phases).toEqual([
    { name: 'load', start: 0, end: 6, row: 0 },
  ]);
  const marks = Array.from({ length: 10_000 }, (_, at) => phaseMark(at, 'step'));
  const { phases, omittedPhases } = dataIn(pageOf([batch([0, 10_000], [card(0)], { marks })]));
  expect([phases.length, omittedPhases]).toEqual([3000, 7000]);
});

it('lets no name become markup', () => {
  const text = AWKWARD_NAME;
  const findings = [
    leakFinding({ code: text, summary: text, advice: [`\`${text}\``], evidence: { [text]: text } }),
  ];
  const html = pageOf(leakingRun(text), { findings });
  expect(html).not.toContain('<img');
  expect(html).not.toContain('\x1b');
  expect(html.match(/<\/script/g)).toHaveLength(2);
});

it("carries uPlot's licence, and says when the run was simulated", () => {
  const html = pageOf(leakingRun());
  const words = (text) => text.replace(/\s+/g, ' ').trim();
  expect(words(html).includes(words(readFileSync('node_modules/uplot/LICENSE', 'utf8')))).toBe(true);
  expect(html).toContain('Simulated:');
  expect(pageOf([batch([0], [card(0)])])).not.toContain('Simulated:');
});
