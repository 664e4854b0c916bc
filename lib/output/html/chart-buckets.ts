import type { Allocator } from '../../analysis/state/allocators.js';
import type { Card } from '../../analysis/state/card.js';
import type { Counter } from '../../analysis/state/counters.js';
import { ledgerOf } from '../../analysis/state/ledger.js';
import type { PhaseEdge } from '../../analysis/state/phases.js';
import type { RunObserver, RunState } from '../../analysis/state/run-state.js';
import type { AllocationRecord } from '../../model/allocations.js';
import type { Batch, BatchDevice, DeviceEvent } from '../../model/batch.js';
import type { Maybe } from '../../model/metrics.js';
import { Envelope } from './envelope.js';
import { Excerpts } from './excerpts.js';
import { ledgerParts } from './ledger-bands.js';
import { PLOTTED_METRICS, type PlottedMetric } from './page-data.js';
import { PhaseBars } from './phase-bars.js';
import { type Stack, stackOf } from './stack.js';

// A card's bucket takes at most some 180 bytes of the page, so this many keep it under 5 MB.
const MOST_CARD_BUCKETS = 22_000;
const MOST_BUCKETS = 16_384;
const LEAST_BUCKETS = 64;
const FINEST_BUCKET_MS = 1 / 16;
/** Two for each of the most cards that a machine has. */
const MOST_COUNTERS = 128;
const MOST_EVENTS = 200;

export interface CardBuckets {
  metrics: Map<PlottedMetric, Envelope>;
  stacks: Envelope<Stack>;
  /** Thinning averages stalls away, and these keep some to show. */
  utilization: Excerpts;
  /** The latest process list, which holds until the next. */
  stack: Stack | undefined;
  /** The latest row, which waits to see whether a list comes with it. */
  rowMs: number;
}

interface Feed {
  card: CardBuckets;
  utilization: Float64Array | undefined;
  columns: { envelope: Envelope; values: Float64Array | undefined }[];
}

/**
 * A run's readings in bounded memory. They fall into buckets of equal length, which doubles whenever too
 * many are in use. Empty buckets cost nothing, so a long pause does not coarsen the rest.
 */
export class ChartBuckets implements RunObserver {
  /** The times of the readings in each bucket. */
  readonly times = new Envelope();
  readonly cards = new Map<number, CardBuckets>();
  readonly counters = new Map<string, { counter: Counter; values: Envelope }>();
  /** By card: the ledger's parts, at the moment in each bucket when most was live. */
  readonly ledgers = new Map<Maybe, Envelope<number[]>>();
  readonly events: DeviceEvent[] = [];
  readonly phases = new PhaseBars();
  bucketMs = FINEST_BUCKET_MS;
  #originMs: number | undefined;
  #feeds: Feed[] = [];
  readonly #run: RunState;

  constructor(run: RunState) {
    this.#run = run;
    run.observe(this);
  }

  batch({ devices }: Batch): void {
    this.#feeds = devices.map((device) => this.#feedOf(device));
  }

  rows(timeMs: Float64Array, from: number, to: number): void {
    for (const { card } of this.#feeds) this.#carryStack(card);
    for (let row = from; row < to; row++) {
      const rowMs = timeMs[row] ?? NaN;
      const key = this.#keyOf(rowMs);
      for (const { card, columns, utilization } of this.#feeds) {
        card.utilization.add(rowMs, utilization?.[row] ?? NaN);
        for (const { envelope, values } of columns) envelope.add(key, values?.[row] ?? NaN);
        if (row < to - 1) card.stacks.add(key, card.stack?.totalBytes ?? NaN, card.stack);
        else card.rowMs = rowMs;
      }
    }
  }

  list({ index, processes }: Card, timeMs: number): void {
    const card = this.#card(index);
    if (card.rowMs < timeMs) this.#carryStack(card);
    card.stack = stackOf(processes);
    card.rowMs = timeMs;
    this.#carryStack(card);
  }

  event(event: DeviceEvent): void {
    if (event.kind !== 'gap') {
      if (this.events.length < MOST_EVENTS) this.events.push(event);
      return;
    }
    // An unknown reading in the middle breaks every line.
    const middleMs = event.timeMs - Number(event.value) / 2;
    const key = this.#keyOf(middleMs);
    for (const [index, card] of this.cards) {
      if (event.device !== null && event.device !== index) continue;
      for (const envelope of [...card.metrics.values(), card.stacks]) envelope.add(key, NaN);
      card.utilization.add(middleMs, NaN);
      this.ledgers.get(index)?.add(key, NaN);
    }
  }

  allocation({ device }: Allocator, record: AllocationRecord): void {
    if (record.kind !== 'usage' || record.liveBytes === null) return;
    if (!this.ledgers.has(device)) this.ledgers.set(device, new Envelope());
    this.#addLedger(device);
  }

  /** Others' memory changes, and processes leave, with no word from an agent. */
  frame(): void {
    for (const device of this.ledgers.keys()) this.#addLedger(device);
  }

  counter(counter: Counter): void {
    if (counter.fromAgent) return;
    if (!this.counters.has(counter.key) && this.counters.size < MOST_COUNTERS) {
      this.counters.set(counter.key, { counter, values: new Envelope() });
    }
    this.counters.get(counter.key)?.values.add(this.#keyOf(counter.timeMs), counter.last);
  }

  phase({ ended }: PhaseEdge): void {
    this.phases.add(ended);
  }

  #addLedger(device: Maybe): void {
    const parts = ledgerParts(ledgerOf(this.#run, device));
    this.ledgers.get(device)?.add(this.#keyOf(this.#run.timeMs), parts[0] ?? NaN, parts);
  }

  #carryStack(card: CardBuckets): void {
    if (Number.isNaN(card.rowMs)) return;
    card.stacks.add(this.#keyOf(card.rowMs), card.stack?.totalBytes ?? NaN, card.stack);
    card.rowMs = NaN;
  }

  #card(index: number): CardBuckets {
    const card = this.cards.get(index) ?? {
      metrics: new Map(),
      stacks: new Envelope(),
      utilization: new Excerpts(),
      stack: undefined,
      rowMs: NaN,
    };
    this.cards.set(index, card);
    return card;
  }

  /** Pairs each of a card's envelopes with the columns that feed it. */
  #feedOf(device: BatchDevice): Feed {
    const card = this.#card(device.index);
    const columns = PLOTTED_METRICS.flatMap((metric) => {
      // The peak between ticks belongs on the memory chart too.
      const peaks = metric === 'memoryUsedBytes' ? device.peakMemoryBytes : undefined;
      if (!device[metric] && !peaks && !card.metrics.has(metric)) return [];
      const envelope = card.metrics.get(metric) ?? new Envelope();
      card.metrics.set(metric, envelope);
      return [{ envelope, values: device[metric] }, ...(peaks ? [{ envelope, values: peaks }] : [])];
    });
    return { card, columns, utilization: device.utilizationPercent };
  }

  /** The bucket for a time, having made room for it. */
  #keyOf(timeMs: number): number {
    const share = MOST_CARD_BUCKETS / (this.cards.size + this.ledgers.size / 4 + this.counters.size / 6);
    while (this.times.size >= Math.max(LEAST_BUCKETS, Math.min(MOST_BUCKETS, share))) this.#halve();
    this.#originMs ??= timeMs;
    const key = Math.floor((timeMs - this.#originMs) / this.bucketMs);
    this.times.add(key, timeMs);
    return key;
  }

  #halve(): void {
    this.bucketMs *= 2;
    this.times.halve();
    for (const { values } of this.counters.values()) values.halve();
    for (const ledger of this.ledgers.values()) ledger.halve();
    for (const { metrics, stacks } of this.cards.values()) {
      for (const envelope of [...metrics.values(), stacks]) envelope.halve();
    }
  }
}
