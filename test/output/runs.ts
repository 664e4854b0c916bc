import { Analysis } from '../../lib/analysis/analysis.js';
import type { Batch } from '../../lib/model/batch.js';
import type { Report } from '../../lib/model/report.js';
import { GIB, MIB } from '../../lib/model/units.js';
import type { Exporter } from '../../lib/output/exporter.js';
import { batch, card, processSample, START_MS } from './fixtures.js';

/** The whole file. `fields` replace the report's, so that a test chooses its findings. */
export function exportRun(
  exporter: Exporter,
  batches: Iterable<Batch>,
  fields: Partial<Report> = {},
): string {
  const analysis = new Analysis({ detectors: [] });
  exporter.follow?.(analysis.run);
  let text = '';
  for (const each of batches) {
    analysis.push(each);
    text += exporter.push(each);
  }
  return text + exporter.finish({ ...analysis.report(), ...fields });
}

export function phaseMark(
  offsetMs: number,
  name: string,
  value: number | null = null,
  pid: number | null = null,
) {
  return { timeMs: START_MS + offsetMs, kind: 'phase' as const, name, value, device: null, pid };
}

/** Ten minutes of two cards. On the first, PID 41 grows as `leakFinding` says; on the second, power has a gap. */
export function leakingRun(name = 'python'): Batch[] {
  const seconds = Array.from({ length: 600 }, (_, second) => second);
  const jobBytes = (second: number) => 8 * GIB + Math.max(0, second - 60) * 16 * MIB;
  const cards = [0, 1].map((index) =>
    card(index, {
      name,
      memoryTotalBytes: 24 * GIB,
      memoryUsedBytes: seconds.map((second) => (index === 0 ? jobBytes(second) + GIB : 4 * GIB)),
      utilizationPercent: seconds.map((second) => 80 + (second % 10)),
      powerWatts: seconds.map((second) => (index === 1 && second >= 200 && second < 400 ? NaN : 250)),
      powerLimitWatts: seconds.map(() => 300),
      smClockMhz: seconds.map(() => 1700),
    }),
  );
  const processes = seconds.map((second) => ({
    timeMs: START_MS + second * 1000,
    device: 0,
    list: [processSample(41, jobBytes(second), name), processSample(7, GIB, 'Xorg')],
  }));
  const marks = [phaseMark(0, 'load'), phaseMark(60_000, name)];
  return [
    batch(
      seconds.map((second) => second * 1000),
      cards,
      { processes, marks, simulated: true },
    ),
  ];
}

/** A card that is read every `everyMs`, and works for 2 s in every 5. */
export function starvedRun(durationMs: number, everyMs: number): Batch[] {
  const offsetsMs = Array.from({ length: durationMs / everyMs }, (_, at) => at * everyMs);
  const utilizationPercent = offsetsMs.map((ms) => (ms % 5000 < 2000 ? 90 : 0));
  const memoryUsedBytes = offsetsMs.map(() => 8 * GIB);
  return [batch(offsetsMs, [card(0, { utilizationPercent, memoryUsedBytes, memoryTotalBytes: 24 * GIB })])];
}

/** 24 processes of one name and 512 MiB. PID 5 is large, and PID 24 grows but is always the smallest. */
export function crowdedRun(): Batch[] {
  const offsetsMs = Array.from({ length: 60 }, (_, second) => second * 1000);
  const mibOf = (pid: number, ms: number) => (pid === 5 ? 4096 : pid === 24 ? 200 + ms / 200 : 512);
  const processes = offsetsMs.map((ms) => ({
    timeMs: START_MS + ms,
    device: 0,
    list: Array.from({ length: 24 }, (_, at) => processSample(at + 1, mibOf(at + 1, ms) * MIB)),
  }));
  return [batch(offsetsMs, [card(0)], { processes })];
}

export const DAY_SPIKE = { card: 5, second: 54_321, bytes: 79 * GIB };

/** A day of eight cards at 1 s, with every figure noisy, which is the worst case for the page's size. */
export function* noisyDay(): Generator<Batch> {
  let seed = 1;
  const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
  for (let first = 0; first < 86_400; first += 1800) {
    const seconds = Array.from({ length: 1800 }, (_, at) => first + at);
    const noise = (least: number, range: number) => seconds.map(() => least + random() * range);
    const cards = Array.from({ length: 8 }, (_, index) =>
      card(index, {
        memoryTotalBytes: 80 * GIB,
        memoryUsedBytes: noise(50 * GIB, 10 * GIB),
        peakMemoryBytes: seconds.map((second) =>
          index === DAY_SPIKE.card && second === DAY_SPIKE.second ? DAY_SPIKE.bytes : NaN,
        ),
        utilizationPercent: noise(0, 100),
        powerWatts: noise(100, 600),
        powerLimitWatts: noise(699, 1),
        smClockMhz: noise(1000, 900),
        memoryClockMhz: noise(2000, 600),
        temperatureCelsius: noise(40, 40),
      }),
    );
    const processes = seconds
      .filter((second) => second % 30 === 0)
      .flatMap((second) =>
        cards.map(({ index }) => ({
          timeMs: START_MS + second * 1000,
          device: index,
          list: Array.from({ length: 9 }, (_, at) =>
            processSample(100 + at, (1 + random() * 4) * GIB, `worker${at}`),
          ),
        })),
      );
    yield batch(
      seconds.map((second) => second * 1000),
      cards,
      { processes, simulated: true },
    );
  }
}
