import type { AllocatorReading } from '../../analysis/state/allocators.js';
import { type Counter, Counters } from '../../analysis/state/counters.js';
import { RunState } from '../../analysis/state/run-state.js';
import type { Batch } from '../../model/batch.js';
import type { ProcessSample } from '../../model/device.js';
import type { Finding, FindingEvent, Severity } from '../../model/finding.js';
import type { Maybe } from '../../model/metrics.js';
import { CardMetrics } from './card-metrics.js';

export interface ProcessOnCard extends ProcessSample {
  card: CardMetrics;
}

/** The open findings of one kind on one card, or on none. */
export interface FindingCount {
  card: CardMetrics | undefined;
  code: string;
  severity: Severity;
  confidence: Finding['confidence'];
  count: number;
}

export interface CardLeak {
  card: CardMetrics;
  /** Null when the leak cannot be pinned on one process. */
  pid: Maybe;
  bytesPerSecond: number;
  secondsToOom: Maybe;
}

const MOST_LEAKS = 100;
/** An agent speaks each second. One that is silent for this long has stopped, though no list may show it. */
const LONGEST_SILENCE_MS = 15_000;

/** Everything that a scrape reads, held in memory so that it never waits for the driver. */
export class MetricsStore {
  /** False before the first reading, and once sampling has ended. */
  sampling = false;
  simulated = false;
  ticks = 0;
  droppedTicks = 0;
  readonly #peakWindowMs: number;
  readonly #maxProcesses: number;
  readonly #cards = new Map<number, CardMetrics>();
  readonly #findings = new Map<string, Finding>();
  #counters = new Counters();
  /** Kept only from an allocator's first record on, so that other monitors pay nothing for it. */
  #run: RunState | undefined;
  #lastRowAtMs: Maybe = null;

  constructor(peakWindowMs: number, maxProcesses: number) {
    this.#peakWindowMs = peakWindowMs;
    this.#maxProcesses = maxProcesses;
  }

  get cards(): CardMetrics[] {
    return [...this.#cards.values()];
  }

  get sampleAgeSeconds(): Maybe {
    return this.#lastRowAtMs === null ? null : Math.round(performance.now() - this.#lastRowAtMs) / 1000;
  }

  /** The largest processes, up to the cap. */
  get processes(): ProcessOnCard[] {
    return this.cards
      .flatMap((card) => (card.processes ?? []).map((process) => ({ ...process, card })))
      .sort((a, b) => (b.memoryBytes ?? -1) - (a.memoryBytes ?? -1) || a.pid - b.pid)
      .slice(0, this.#maxProcesses);
  }

  /** The job's own values. */
  get counters(): (Counter & { card: CardMetrics | undefined })[] {
    return this.#counters
      .all()
      .map((counter) => ({ ...counter, card: this.#cards.get(counter.device ?? NaN) }));
  }

  /** The latest readings of the allocators that are still there. A `RunState` keeps a bounded number. */
  get allocators(): (AllocatorReading & { card: CardMetrics | undefined })[] {
    const sinceMs = (this.#run?.timeMs ?? 0) - LONGEST_SILENCE_MS;
    return (this.#run?.allocators.all() ?? [])
      .flatMap(({ usage, ended }) => (usage && !ended && usage.timeMs >= sinceMs ? usage : []))
      .map((usage) => ({ ...usage, card: this.#cards.get(usage.device ?? NaN) }));
  }

  get omittedProcesses(): number {
    const listed = this.cards.reduce((sum, card) => sum + (card.processes?.length ?? 0), 0);
    return Math.max(0, listed - this.#maxProcesses);
  }

  get findingCounts(): FindingCount[] {
    const counts = new Map<string, FindingCount>();
    for (const { devices, code, severity, confidence } of this.#findings.values()) {
      const cards = devices.flatMap((index) => this.#cards.get(index) ?? []);
      for (const card of cards.length > 0 ? cards : [undefined]) {
        const key = JSON.stringify([card?.info.index, code, severity, confidence]);
        counts.set(key, { card, code, severity, confidence, count: (counts.get(key)?.count ?? 0) + 1 });
      }
    }
    return [...counts.values()];
  }

  /** The fastest leak of each process on each card. */
  get leaks(): CardLeak[] {
    const leaks = new Map<string, CardLeak>();
    const fastestFirst = [...this.#findings.values()]
      .filter((finding) => finding.code === 'leak')
      .sort((a, b) => b.evidence.bytesPerSecond - a.evidence.bytesPerSecond);
    for (const { devices, pids, evidence } of fastestFirst) {
      const pid = pids.length === 1 ? (pids[0] ?? null) : null;
      for (const card of devices.flatMap((index) => this.#cards.get(index) ?? [])) {
        const key = [card.info.index, pid].join();
        if (leaks.has(key) || leaks.size >= MOST_LEAKS) continue;
        // An old finding is restated rarely, so its forecast is held to the headroom that is left now.
        const freeBytes = evidence.basis === 'counter' ? null : card.latest('memoryFreeBytes');
        const { bytesPerSecond, secondsToOom } = evidence;
        const bound = (freeBytes ?? Infinity) / bytesPerSecond;
        leaks.set(key, {
          card,
          pid,
          bytesPerSecond,
          secondsToOom: secondsToOom && Math.min(secondsToOom, bound),
        });
      }
    }
    return [...leaks.values()];
  }

  pushBatch(batch: Batch): void {
    this.sampling = true;
    this.simulated = batch.simulated;
    this.ticks += batch.timeMs.length;
    this.droppedTicks += batch.dropped;
    if (batch.timeMs.length > 0) this.#lastRowAtMs = performance.now();
    for (const mark of batch.marks) if (mark.kind === 'counter') this.#counters.add(mark);
    this.#counters.nextFrame();
    if (batch.allocations?.length) this.#run ??= new RunState();
    this.#run?.push(batch);
    for (const device of batch.devices) {
      const card = this.#cards.get(device.index) ?? new CardMetrics(device, this.#peakWindowMs);
      this.#cards.set(device.index, card);
      card.push(device, batch);
    }
  }

  pushFinding({ type, finding }: FindingEvent): void {
    if (type === 'opened' || type === 'updated') this.#findings.set(finding.id, finding);
    else this.#findings.delete(finding.id);
  }

  /** Forgets the findings, once nothing is left to close them. */
  endFindings(): void {
    this.#findings.clear();
  }

  /** Forgets the cards: an old value must not pass for a current one. */
  endSampling(): void {
    this.sampling = false;
    this.#cards.clear();
    this.#counters = new Counters();
    this.#run = undefined;
  }
}
