import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { BroadcastChannel, type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import type {
  NativeConnection,
  RawDelivery,
  RawMark,
  RawOpening,
  RawStreamConfig,
  UnstampedMark,
} from './addon-types.js';
import { SUCCESS } from './reasons.js';

/** As in the native sampler, what an unread stream holds is bounded. */
const MOST_MARK_CHARACTERS = 16 * 2 ** 20;
const CHARACTERS_PER_MARK = 160;
const LONGEST_SLEEP_MS = 1000;

// Taken now, since a test may go on to fake its timers.
const timers = { setTimeout, clearTimeout };
const sinceStartMs = performance.now.bind(performance);

const OPENING: RawOpening = {
  code: SUCCESS,
  loadErrors: [],
  skippedPaths: [],
  path: '',
  driverVersion: '',
  simulated: false,
  inContainer: false,
  hasDeviceFiles: false,
  located: [],
  state: { cards: [], readEveryMs: [] },
};

/** Marks as they pass to a recorder's thread. An edge also adds a row. */
interface Marking {
  channel: number;
  timeMs: number;
  marks: UnstampedMark[];
  isEdge: boolean;
}

/** A row is only a time, so the rows that were due can be made when they are taken, however long JavaScript was blocked. */
class Stream {
  readonly config: Partial<RawStreamConfig>;
  /** When it next has something for a reader that is waiting. */
  awaitedMs = Infinity;
  #rows: number[] = [];
  #marks: RawMark[] = [];
  #markCharacters = 0;
  #losses = { rows: 0, firstRowMs: NaN, lists: 0, events: 0, marks: 0 };
  #tickMs: number;
  #latestMs = -Infinity;
  #takenMs = -Infinity;

  constructor(config: Partial<RawStreamConfig>, nowMs: number) {
    this.config = config;
    this.#tickMs = nowMs;
    this.addRow(nowMs);
  }

  addRow(timeMs: number): void {
    this.#tickUntil(timeMs);
    this.#push(timeMs);
  }

  addMarks({ timeMs, marks, isEdge }: Marking): void {
    if (isEdge) this.addRow(timeMs);
    else this.#tickUntil(timeMs);
    this.#latestMs = Math.max(this.#latestMs, timeMs);
    for (const { scope, ...mark } of marks) {
      if (this.#markCharacters > (mark.kind === 'phase' ? 2 : 1) * MOST_MARK_CHARACTERS) this.#losses.marks++;
      else
        this.#marks.push({ ...mark, timeMs: this.#latestMs, ...(scope && this.config.channel && { scope }) });
      this.#markCharacters += CHARACTERS_PER_MARK + mark.name.length;
    }
  }

  take(nowMs: number, atOnce: boolean): RawDelivery | undefined {
    const { intervalMs = Infinity, deliverEveryMs = 0, patienceMs = 0, latestOnly } = this.config;
    this.#tickUntil(nowMs);
    const rowMs = Math.max(this.#rows[0] ?? this.#tickMs + intervalMs, this.#takenMs + deliverEveryMs);
    const dueMs = Math.min(rowMs, this.#marks.length > 0 ? this.#takenMs + patienceMs : Infinity);
    const isReady = atOnce ? this.#rows.length + this.#marks.length > 0 : nowMs >= dueMs;
    this.awaitedMs = isReady ? Infinity : dueMs;
    if (!isReady) return undefined;
    if (!latestOnly) this.#trim();
    const columns = Float64Array.from(latestOnly ? this.#rows.slice(-1) : this.#rows);
    const delivery = { columns, marks: this.#marks, losses: this.#losses };
    this.#rows = [];
    this.#marks = [];
    this.#markCharacters = 0;
    this.#losses = { rows: 0, firstRowMs: NaN, lists: 0, events: 0, marks: 0 };
    this.#takenMs = nowMs;
    return delivery;
  }

  #tickUntil(timeMs: number): void {
    const { intervalMs = Infinity, latestOnly } = this.config;
    const dueCount = Math.floor((timeMs - this.#tickMs) / intervalMs);
    if (latestOnly && dueCount > 1) this.#tickMs += (dueCount - 1) * intervalMs;
    while (this.#tickMs + intervalMs <= timeMs) this.#push((this.#tickMs += intervalMs));
  }

  #push(timeMs: number): void {
    this.#rows.push((this.#latestMs = Math.max(this.#latestMs, timeMs)));
    if (this.#rows.length > 2 * (this.config.bufferTicks ?? Infinity)) this.#trim();
  }

  #trim(): void {
    const lost = this.#rows.splice(0, this.#rows.length - (this.config.bufferTicks ?? Infinity));
    if (this.#losses.rows === 0) this.#losses.firstRowMs = lost[0] ?? NaN;
    this.#losses.rows += lost.length;
  }
}

/** Stands in for the addon where there is no driver, or no addon. It has no cards: it keeps time, and carries marks. */
export class CardlessSampler implements NativeConnection {
  readonly #id: string;
  readonly #wake: () => void;
  readonly #streams = new Map<number, Stream>();
  /** Carries the monitor's marks to its recorders' threads. */
  readonly #broadcast: BroadcastChannel;
  #lastStreamId = 0;
  #timer: NodeJS.Timeout | undefined;
  #wakeMs = Infinity;
  #keepsAlive = false;

  /** Those with one id, in any thread, hear each other's marks. */
  constructor(id: string, wake: () => void) {
    this.#id = id;
    this.#wake = wake;
    this.#broadcast = new BroadcastChannel(this.#id);
    this.#broadcast.onmessage = (event) => this.#add((event as { data: Marking }).data);
    this.#broadcast.unref();
  }

  static nowMs(): number {
    return performance.timeOrigin + sinceStartMs();
  }

  samplerId = (): string => this.#id;
  opening = (): RawOpening => OPENING;
  select = (): number => 0;
  locate = (): void => undefined;
  setJobPids = (): void => undefined;
  readJobTags = (): void => undefined;
  records = (): never[] => [];
  responsiveThreads = (): number => 0;
  /** Every reading is taken at once. */
  finishedTicket = (): number => 0;

  subscribe(config?: RawStreamConfig): number {
    this.#streams.set(++this.#lastStreamId, new Stream(config ?? {}, CardlessSampler.nowMs()));
    this.#wakeIn(0);
    return this.#lastStreamId;
  }

  take(streamId: number, atOnce: boolean): RawDelivery | undefined {
    const nowMs = this.#catchUp();
    const delivery = this.#streams.get(streamId)?.take(nowMs, atOnce);
    this.#wakeIn(Math.min(...[...this.#streams.values()].map(({ awaitedMs }) => awaitedMs)) - nowMs);
    return delivery;
  }

  unsubscribe(streamId: number): RawDelivery | undefined {
    const rest = this.take(streamId, true);
    this.#streams.delete(streamId);
    return rest;
  }

  mark(channel: number, mark: UnstampedMark): void {
    this.#publish({ channel, timeMs: CardlessSampler.nowMs(), marks: [mark], isEdge: false });
  }

  markEdge(channel: number, marks: UnstampedMark[]): number {
    this.#publish({ channel, timeMs: CardlessSampler.nowMs(), marks, isEdge: true });
    return 0;
  }

  refresh(streamId: number): number {
    this.#streams.get(streamId)?.addRow(this.#catchUp());
    return 0;
  }

  keepAlive(alive: boolean): void {
    this.#keepsAlive = alive;
    if (alive) this.#timer?.ref();
    else this.#timer?.unref();
  }

  close(): void {
    timers.clearTimeout(this.#timer);
    this.#streams.clear();
    this.#broadcast.close();
  }

  #publish(marking: Marking): void {
    this.#add(marking);
    this.#broadcast.postMessage(marking);
  }

  #add(marking: Marking): void {
    for (const stream of this.#streams.values()) {
      const { channel = 0, latestOnly, intervalMs } = stream.config;
      const hears = marking.channel === 0 || channel === 0 || channel === marking.channel;
      if (hears && !latestOnly && intervalMs !== undefined) stream.addMarks(marking);
    }
  }

  /** Takes in the marks that were made before now, and gives the time. */
  #catchUp(): number {
    const port = this.#broadcast as unknown as MessagePort;
    if (this.#streams.size > 0)
      for (let next; (next = receiveMessageOnPort(port));) this.#add(next.message as Marking);
    return CardlessSampler.nowMs();
  }

  /** A wake-up that is due sooner stands. */
  #wakeIn(wantedMs: number): void {
    const delayMs = Math.ceil(Math.min(Math.max(wantedMs, 0), LONGEST_SLEEP_MS));
    const wakeMs = CardlessSampler.nowMs() + delayMs;
    if (this.#streams.size === 0 || wakeMs >= this.#wakeMs) return;
    this.#wakeMs = wakeMs;
    timers.clearTimeout(this.#timer);
    this.#timer = timers.setTimeout(() => {
      this.#wakeMs = Infinity;
      this.#wake();
    }, delayMs);
    this.keepAlive(this.#keepsAlive);
  }
}
