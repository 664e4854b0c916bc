import type { Batch, Mark } from '../../../model/batch.js';
import type { Status } from '../../../model/device.js';
import { toMaybe } from '../../../model/metrics.js';
import { checkLimit } from '../limits.js';
import { SampleTimes } from '../time/sample-times.js';
import { HIGHEST } from '../vocabulary/units.js';
import type { LogWarnings } from '../warnings.js';
import { CardSeries } from './card-series.js';
import { COUNTERS, type Row } from './row.js';
import { SharingCheck } from './shared-log.js';

const BATCH_SAMPLES = 2048;
const BATCH_PROCESSES = 32_768;
const MOST_HELD_PROCESSES = 8 * BATCH_PROCESSES;

/** Takes the entries of the samples that now have times. Until then, an entry's `timeMs` is its sample's number. */
function takeTimed<Entry extends { timeMs: number }>(
  held: Entry[],
  first: number,
  times: Float64Array,
): Entry[] {
  const count = held.findIndex(({ timeMs }) => timeMs >= first + times.length);
  const taken = held.splice(0, count < 0 ? held.length : count);
  for (const entry of taken) entry.timeMs = times[entry.timeMs - first] ?? NaN;
  return taken;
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
  readonly sharing = new SharingCheck();
  readonly #warnings: LogWarnings;
  readonly #times: SampleTimes;
  readonly #byIndex: (CardSeries | undefined)[] = [];
  readonly #byIdentity = new Map<string, CardSeries>();
  readonly #lists: Batch['processes'] = [];
  readonly #marks: Mark[] = [];
  readonly #statuses: { timeMs: number; device: number; kind: 'status'; value: Status }[] = [];
  readonly #batchedStatus = new Map<number, Status>();
  #firstHeld = 0;
  #stamp = NaN;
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
    this.#stamp = stamp;
    this.current++;
  }

  cardAt(index: number): CardSeries {
    const known = this.#byIndex[index];
    if (known) return known;
    checkLimit('cards', index + 1, this.lineNumber);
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
    if (card.lastSample !== this.current)
      this.sharing.add(card.info.index, this.#stamp, row, this.lineNumber);
    card.lastSample = this.current;
    const phase = row.labels.phase;
    if (phase && phase !== this.#phase) this.#setPhase(phase);
    card.write(this.current - this.#firstHeld, row);
    for (const name of COUNTERS) {
      const value = row.get(name);
      if (Number.isNaN(value)) continue;
      const pid = toMaybe(row.get('pid'));
      this.#marks.push({ timeMs: this.current, kind: 'counter', name, value, device: card.info.index, pid });
    }
    if (row.lost !== (card.status === 'lost')) {
      card.status = row.lost ? 'lost' : 'ok';
      this.#statuses.push({
        timeMs: this.current,
        device: card.info.index,
        kind: 'status',
        value: card.status,
      });
    }
  }

  set(card: CardSeries, slot: number, value: number): void {
    if (!Number.isNaN(value)) card.set(this.current - this.#firstHeld, slot, value);
  }

  #setPhase(name: string): void {
    this.#phase = name;
    const last = this.#marks.at(-1);
    if (last?.kind === 'phase' && last.timeMs === this.current) this.#marks.pop();
    this.#marks.push({ timeMs: this.current, kind: 'phase', name, value: null, device: null, pid: null });
  }

  /** A process that is listed twice, as on two MIG instances, holds the sum. A figure is NaN if unknown. */
  addProcess(card: CardSeries, pid: number, name: string | null, bytes: number, utilization = NaN): void {
    if (!(pid > 0 && pid < 2 ** 32 && Number.isInteger(pid))) return;
    const memoryBytes = bytes <= HIGHEST.bytes ? bytes : null;
    const listed = card.processes.get(pid);
    if (listed) {
      if (memoryBytes !== null) listed.memoryBytes = (listed.memoryBytes ?? 0) + memoryBytes;
      return;
    }
    checkLimit('processes in one sample', ++this.#sampleProcesses, this.lineNumber);
    const utilizationPercent = toMaybe(utilization);
    card.processes.set(pid, {
      pid,
      name,
      parentPid: null,
      startMs: null,
      memoryBytes,
      utilizationPercent,
      cpuPercent: null,
    });
  }

  /** Declares that the processes added to a card in this sample are all that it has. */
  closeProcessList(card: CardSeries): void {
    if (card.listedSample === this.current) return;
    card.listedSample = this.current;
    this.#lists.push({ timeMs: this.current, device: card.info.index, list: [...card.processes.values()] });
    this.#heldProcesses += card.processes.size + 1;
  }

  /** Makes a batch of the samples whose time is known; of all, when the log has ended. */
  flush(last = false): void {
    const first = this.#firstHeld;
    const count = last ? this.current + 1 - first : this.#times.ready;
    if (count === 0 && !last) return;
    const { timeMs, gaps } = this.#times.take(count, last);
    this.#firstHeld += count;
    this.#heldProcesses = 0;
    const statuses = takeTimed(this.#statuses, first, timeMs);
    for (const { device, value } of statuses) this.#batchedStatus.set(device, value);
    this.batches.push({
      timeMs,
      devices: this.cards.map((card) => card.take(count, this.#batchedStatus.get(card.info.index) ?? 'ok')),
      processes: takeTimed(this.#lists, first, timeMs),
      events: [...gaps, ...statuses].sort((a, b) => a.timeMs - b.timeMs),
      marks: takeTimed(this.#marks, first, timeMs),
      subjectPids: [],
      dropped: 0,
      warnings: this.#warnings.take(last),
      simulated: this.simulated,
    });
  }
}
