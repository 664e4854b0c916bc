import { setImmediate as nextTurn } from 'node:timers/promises';
import type { AgentEventsFile } from '../../files/events/agent-events-file.js';
import type { EventsFile, EventsPiece } from '../../files/events/events-file.js';
import type { FeedTuning } from '../../live/batch-feed.js';
import type { Connection } from '../../live/connection.js';
import type { Batch } from '../../model/batch.js';
import type { Note } from '../../model/note.js';
import type { SamplingOptions } from '../../model/sampling.js';
import { endOf, MarkMerger } from './mark-merger.js';
import { PhaseOwners } from './phase-owners.js';
import type { BatchSource } from './session.js';
import { Subscription } from './subscription.js';

/** Batches wait this long for events that were written a little after the time that they give. */
const HOLD_MS = 400;
const LOOK_EVERY_MS = 100;
/** However fast phases change, their edges cost the driver no more than a reading this often. */
const EDGE_SPACING_MS = 10;
/** More than the agents' file can hold. */
const MOST_LAST_PIECES = 128;
/** A file's times come from a coarse clock, which lags by up to this. */
const COARSE_CLOCK_MS = 10;

/** A subscription to a wrapped job, whose batches also carry what the job and its agents wrote. */
export class EventSubscription implements BatchSource {
  readonly #readings: Subscription;
  readonly #connection: Connection;
  readonly #events: EventsFile;
  readonly #agentEvents: AgentEventsFile;
  readonly #consume: (batch: Batch) => void;
  readonly #merger: MarkMerger;
  readonly #phaseOwners = new PhaseOwners();
  readonly #held: Batch[] = [];
  readonly #timer: NodeJS.Timeout;
  #caughtUpMs: number;
  #edgeReadMs = -Infinity;
  #reading: NodeJS.Immediate | undefined;
  #following = true;
  #stopping: Promise<void> | undefined;

  constructor(
    connection: Connection,
    sampling: SamplingOptions,
    tuning: FeedTuning,
    { events, agentEvents }: { events: EventsFile; agentEvents: AgentEventsFile },
    consume: (batch: Batch) => void,
  ) {
    this.#connection = connection;
    this.#events = events;
    this.#agentEvents = agentEvents;
    this.#consume = consume;
    this.#caughtUpMs = connection.nowMs();
    this.#merger = new MarkMerger(this.#caughtUpMs);
    const tagged = { ...tuning, jobTag: events.path, patienceMs: 250 };
    this.#readings = new Subscription(connection, sampling, tagged, (batch) => this.#held.push(batch));
    this.#timer = setInterval(this.#look, LOOK_EVERY_MS).unref();
    events.onChange(this.#look);
  }

  get interruption(): Note | null {
    return this.#readings.interruption;
  }

  started(): Promise<void> {
    return this.#readings.started();
  }

  addJobRoots(pids: readonly number[]): void {
    this.#readings.addJobRoots(pids);
  }

  /** Takes the last events and a last reading, and hands everything over. */
  stop(): Promise<void> {
    return (this.#stopping ??= this.#finish());
  }

  async #finish(): Promise<void> {
    this.#unfollow();
    const warnings: Note[] = [];
    try {
      // Counted from the start, since an orphan may never stop writing.
      const first = this.#read();
      for (let left = first?.unreadBytes ?? 0; left > 0;) {
        await nextTurn();
        left -= this.#read()?.readBytes || left;
      }
      for (let pieces = 0; pieces < MOST_LAST_PIECES && this.#readAgents(); pieces++) await nextTurn();
      const rest = this.#events.rest();
      this.#stamp(rest.events, Date.now());
      warnings.push(...rest.warnings, ...this.#agentEvents.warnings());
      await this.#readings.refresh();
      this.#readings.stop();
      const last = this.#held.pop();
      this.#release(Infinity);
      if (!last) return;
      const merged = this.#merger.merge(last, true);
      this.#consume({ ...merged, warnings: [...merged.warnings, ...warnings, ...this.#merger.warnings()] });
    } catch (error) {
      this.#readings.fail(error);
    }
  }

  /** Ends it without handing over what is held. */
  abandon(): void {
    this.#unfollow();
    this.#readings.stop();
  }

  readonly #look = (): void => {
    if (!this.#following || this.#reading) return;
    try {
      const agentsHaveMore = this.#readAgents();
      if (this.#read()?.unreadBytes || agentsHaveMore) {
        this.#reading = setImmediate(() => {
          this.#reading = undefined;
          this.#look();
        });
      }
      if (!this.#reading)
        this.#stamp(this.#phaseOwners.takeEnded(this.#held.at(-1)?.subjectPids ?? []), Date.now());
      this.#release(this.#connection.nowMs() - HOLD_MS);
    } catch (error) {
      this.#unfollow();
      this.#readings.fail(error);
    }
  };

  #unfollow(): void {
    this.#following = false;
    clearInterval(this.#timer);
    clearImmediate(this.#reading);
  }

  #read(): EventsPiece | undefined {
    const beforeMs = this.#connection.nowMs();
    const piece = this.#events.read();
    if (!piece) return undefined;
    this.#stamp(piece.events, piece.writtenMs);
    if (piece.unreadBytes === 0) this.#caughtUpMs = beforeMs;
    if (beforeMs - this.#edgeReadMs >= EDGE_SPACING_MS && piece.events.some(({ kind }) => kind === 'phase')) {
      this.#edgeReadMs = beforeMs;
      this.#readings.refresh().catch((error: unknown) => this.#readings.fail(error));
    }
    return piece;
  }

  /** Says whether more may be waiting. */
  #readAgents(): boolean {
    const { events, more } = this.#agentEvents.read();
    this.#stamp(events, Date.now());
    return more;
  }

  #stamp(events: EventsPiece['events'], writtenMs: number): void {
    const nowMs = this.#connection.nowMs();
    // The sampler's clock never steps, so it parts from the system's when that is set. Less is only rounding.
    const apartMs = nowMs - Date.now();
    const skewMs = Math.abs(apartMs) > COARSE_CLOCK_MS ? apartMs : 0;
    const arrivedMs = Math.min(Math.max(writtenMs + skewMs, this.#caughtUpMs - COARSE_CLOCK_MS), nowMs);
    this.#phaseOwners.follow(events);
    this.#merger.add(events, arrivedMs, nowMs, skewMs);
  }

  #release(untilMs: number): void {
    const dueCount = this.#held.findLastIndex((batch) => endOf(batch) <= untilMs) + 1;
    for (const batch of this.#held.splice(0, dueCount)) this.#consume(this.#merger.merge(batch, false));
  }
}
