import type { Batch, DeviceEvent, Mark } from '../../model/batch.js';
import type { ProcessSample, Status } from '../../model/device.js';
import { toMaybe } from '../../model/metrics.js';
import { CardSeries } from './card-series.js';
import { MAX_CARDS, MAX_PROCESSES, tooLarge } from './limits.js';
import type { LogWarnings } from './warnings.js';
import { LABEL, SLOT, type Row } from './row.js';
import { SampleTimes } from './time/sample-times.js';

const BATCH_SAMPLES = 2048;
const BATCH_PROCESSES = 32_768;
const MOST_HELD_PROCESSES = 8 * BATCH_PROCESSES;

/** Something that belongs to a sample whose time is not yet known. */
type Pending<Value> = { sample: number; device: number; value: Value }[];

function takeBefore<Value>(pending: Pending<Value>, sample: number): Pending<Value> {
  const count = pending.findIndex((entry) => entry.sample >= sample);
  return pending.splice(0, count < 0 ? pending.length : count);
}

/** Collects samples, each one reading of every card, and packs them into batches. All log formats feed it. */
export class Samples {
  /** Batches that are complete, for the caller to take. */
  readonly batches: Batch[] = [];
  /** In order of index. */
  readonly cards: CardSeries[] = [];
  /** The line being read, for messages. */
  lineNumber = 0;
  /** The number of the sample being read; -1 before the first. */
  current = -1;
  simulated = false;
  readonly #warnings: LogWarnings;
  readonly #times: SampleTimes;
  readonly #byIndex: (CardSeries | undefined)[] = [];
  readonly #byIdentity = new Map<string, CardSeries>();
  readonly #lists: Pending<ProcessSample[]> = [];
  readonly #phases: Pending<string> = [];
  readonly #counters: Pending<[string, number]> = [];
  readonly #statuses: Pending<Status> = [];
  readonly #batchedStatus = new Map<number, Status>();
  #firstHeld = 0;
  #phase = '';
  #sampleProcesses = 0;
  #heldProcesses = 0;

  constructor(intervalMs: number | undefined, warnings: LogWarnings) {
    this.#warnings = warnings;
    this.#times = new SampleTimes(intervalMs, warnings);
  }

  /** Starts the next sample. Its stamp is NaN if the log gives none. */
  begin(stamp: number): void {
    if (this.#heldProcesses >= MOST_HELD_PROCESSES) this.#times.stopWaiting();
    if (this.#times.ready >= BATCH_SAMPLES || this.#heldProcesses >= BATCH_PROCESSES) this.flush();
    if (this.#sampleProcesses > 0) for (const card of this.cards) card.processes.clear();
    this.#sampleProcesses = 0;
    this.#times.push(stamp, this.lineNumber);
    this.current++;
  }

  cardAt(index: number): CardSeries {
    const known = this.#byIndex[index];
    if (known) return known;
    if (index >= MAX_CARDS) {
      throw tooLarge(
        this.lineNumber,
        MAX_CARDS,
        'cards',
        'If that is no card index, name the columns with --columns.',
      );
    }
    const card = (this.#byIndex[index] = new CardSeries(index));
    this.cards.push(card);
    this.cards.sort((a, b) => a.info.index - b.info.index);
    return card;
  }

  /** The card with this UUID, bus id or the like. New ones are numbered in order of appearance. */
  cardByIdentity(identity: string): CardSeries {
    let card = this.#byIdentity.get(identity);
    if (card) return card;
    card = this.cards.find(({ info }) => info.uuid === identity || info.pciBusId === identity);
    // A lone card that earlier rows did not identify is this one.
    if (this.#byIdentity.size === 0 && this.cards.length === 1 && !this.cards[0]?.info.uuid)
      card = this.cards[0];
    card ??= this.cardAt(this.#byIndex.length);
    this.#byIdentity.set(identity, card);
    return card;
  }

  write(card: CardSeries, row: Row): void {
    card.lastSample = this.current;
    const phase = row.labels[LABEL.phase];
    if (phase && phase !== this.#phase) this.#setPhase(phase);
    card.write(this.current - this.#firstHeld, row);
    if (row.lost !== (card.status === 'lost')) {
      card.status = row.lost ? 'lost' : 'ok';
      this.#statuses.push({ sample: this.current, device: card.info.index, value: card.status });
    }
  }

  set(card: CardSeries, slot: number, value: number): void {
    if (!Number.isNaN(value)) card.set(this.current - this.#firstHeld, slot, value);
  }

  /** One of the job's own figures, such as `liveBytes`. */
  count(card: CardSeries, name: string, value: number): void {
    this.#counters.push({ sample: this.current, device: card.info.index, value: [name, value] });
  }

  #setPhase(name: string): void {
    this.#phase = name;
    if (this.#phases.at(-1)?.sample === this.current) this.#phases.pop();
    this.#phases.push({ sample: this.current, device: -1, value: name });
  }

  /** A process that is listed twice, as on two MIG instances, holds the sum. */
  addProcess(card: CardSeries, { values, labels }: Row): void {
    const pid = values[SLOT.pid] ?? NaN;
    if (!(pid > 0 && pid < 2 ** 32 && Number.isInteger(pid))) return;
    const memoryBytes = toMaybe(values[SLOT.processMemoryBytes]);
    const listed = card.processes.get(pid);
    if (listed) {
      if (memoryBytes !== null) listed.memoryBytes = (listed.memoryBytes ?? 0) + memoryBytes;
      return;
    }
    if (++this.#sampleProcesses > MAX_PROCESSES) {
      throw tooLarge(
        this.lineNumber,
        MAX_PROCESSES,
        'processes in one sample',
        'Check which column is the PID.',
      );
    }
    card.processes.set(pid, {
      pid,
      name: labels[LABEL.processName] ?? null,
      parentPid: null,
      startMs: null,
      memoryBytes,
      utilizationPercent: toMaybe(values[SLOT.processUtilizationPercent]),
      cpuPercent: null,
    });
  }

  /** Declares that the processes added to a card in this sample are all that it has. */
  closeProcessList(card: CardSeries): void {
    if (card.listedSample === this.current) return;
    card.listedSample = this.current;
    this.#lists.push({ sample: this.current, device: card.info.index, value: [...card.processes.values()] });
    this.#heldProcesses += card.processes.size + 1;
  }

  /** Makes a batch of the samples whose time is known; of all, when the log has ended. */
  flush(last = false): void {
    const first = this.#firstHeld;
    const count = last ? this.current + 1 - first : this.#times.ready;
    if (count === 0 && !last) return;
    const { timeMs, gaps } = this.#times.take(count, last);
    const timeOf = (sample: number): number => timeMs[sample - first] ?? NaN;
    this.#firstHeld += count;
    this.#heldProcesses = 0;
    const events: DeviceEvent[] = gaps.map(({ row, lengthMs }) => {
      return { timeMs: timeOf(first + row), device: null, kind: 'gap', value: lengthMs };
    });
    for (const { sample, device, value } of takeBefore(this.#statuses, this.#firstHeld)) {
      events.push({ timeMs: timeOf(sample), device, kind: 'status', value });
      this.#batchedStatus.set(device, value);
    }
    const phases = takeBefore(this.#phases, this.#firstHeld).map(({ sample, value }): Mark => {
      return { timeMs: timeOf(sample), kind: 'phase', name: value, value: null, device: null, pid: null };
    });
    const counters = takeBefore(this.#counters, this.#firstHeld).map(
      ({ sample, device, value: [name, value] }): Mark => {
        return { timeMs: timeOf(sample), kind: 'counter', name, value, device, pid: null };
      },
    );
    this.batches.push({
      timeMs,
      devices: this.cards.map((card) => card.take(count, this.#batchedStatus.get(card.info.index) ?? 'ok')),
      processes: takeBefore(this.#lists, this.#firstHeld).map(({ sample, device, value }) => {
        return { timeMs: timeOf(sample), device, list: value };
      }),
      events: events.sort((a, b) => a.timeMs - b.timeMs),
      marks: [...phases, ...counters].sort((a, b) => a.timeMs - b.timeMs),
      subjectPids: [],
      dropped: 0,
      warnings: this.#warnings.take(last),
      simulated: this.simulated,
    });
  }
}
