import { Analysis, type AnalysisOptions } from '../../analysis/analysis.js';
import type { RawMark } from '../../live/addon-types.js';
import type { Connection } from '../../live/connection.js';
import { newChannel, startMark } from '../../live/marks.js';
import { DEFAULT_INTERVAL_MS } from '../../live/stream-plan.js';
import type { Batch, JobStart, Mark } from '../../model/batch.js';
import type { Report } from '../../model/report.js';
import type { SamplingOptions } from '../../model/sampling.js';
import { History, type Moment } from './history.js';
import { jobStartOn } from './session.js';
import { Subscription } from './subscription.js';

/** Some megabytes of history. A profile that is further behind takes its part in before it ends. */
export const MOST_ITEMS_BEHIND = 8192;
/** Profiles that began together fall behind together, and must not block the job's event loop together. */
const MOST_CATCHING_UP = 16;

/** The scope of the marks that show baselines, which no profile has. */
const START = -1;

/** A place in the history. It stays empty if sampling ends first, or a full buffer drops its row. */
export interface Place {
  moment?: Moment | undefined;
}

/** What a shared session needs of each of its profiles. */
export interface Follower {
  readonly itemsBehind: number;
  addMarks(marks: Mark[]): void;
  catchUp(): void;
}

/**
 * One stream and one set of detectors for many overlapping profiles. Each is only a place in the stream's history
 * until it ends, and then works out its own figures from there.
 */
export class SharedSession {
  readonly channel = newChannel();
  readonly analysis: Analysis;
  readonly history = new History();
  readonly subscription: Subscription;
  readonly jobStart: JobStart;
  /** Ticks are a little uneven, and all of them should be kept. */
  readonly spacingMs: number;
  /** By scope, and the furthest behind first. */
  readonly followers = new Map<number, Follower>();
  readonly #connection: Connection;
  #takenTicket = 0;
  /** Those whose rows have not come yet, by number. */
  readonly #baselines = new Map<number | null, Place>();
  #lastBaseline = 0;
  /** The reading for a baseline that is being taken, and the one that later profiles wait for. */
  #starting: Promise<unknown> = Promise.resolve();
  #nextStart: Promise<Place> | undefined;
  /** The reports that end at the history's latest row, by the row at which they begin. */
  #reports = new WeakMap<Moment, string>();

  constructor(connection: Connection, sampling: SamplingOptions, options: AnalysisOptions) {
    this.#connection = connection;
    this.analysis = new Analysis(options, { figures: false });
    this.jobStart = jobStartOn(connection, false);
    this.spacingMs = 0.75 * (sampling.intervalMs ?? DEFAULT_INTERVAL_MS);
    const tuning = { channel: this.channel, jobStart: this.jobStart };
    this.subscription = new Subscription(connection, { ...sampling, signal: undefined }, tuning, this.#push);
  }

  /** Takes a fresh reading, which all who wait for one share. Its row is filled in with the batch that brings it. */
  readBaseline(): Promise<Place> {
    const next = (this.#nextStart ??= this.#starting.then(async () => {
      this.#nextStart = undefined;
      const baseline: Place = {};
      if (this.subscription.ended) return baseline;
      this.#baselines.set(++this.#lastBaseline, baseline);
      await this.#connection.markEdge(this.channel, [startMark(START, this.#lastBaseline)]);
      return baseline;
    }));
    // It must not keep the baseline, and with that the whole history.
    this.#starting = next.then(() => undefined);
    return next;
  }

  /** Takes in every edge that has been read. Later ticks can wait, so that profiles which end together end on one row. */
  takeEdges(): void {
    const ticket = this.#connection.native.finishedTicket();
    // With no driver there are no tickets.
    if (ticket !== this.#takenTicket || ticket === 0) this.subscription.flush();
    this.#takenTicket = ticket;
  }

  /** Profiles that began and ended together, and said nothing of their own, get copies of one report. */
  reportFrom(baseline: Moment, make: () => Report): Report {
    const known = this.#reports.get(baseline);
    if (known) return JSON.parse(known) as Report;
    const report = make();
    // Most are asked for once, so the copy is made only for the second who asks.
    this.#reports.set(baseline, known === undefined ? '' : JSON.stringify(report));
    return report;
  }

  readonly #push = (whole: Batch): void => {
    const marksByScope = new Map<number | undefined, RawMark[]>();
    for (const mark of whole.marks as RawMark[]) {
      const { scope } = mark;
      const marks = marksByScope.get(scope) ?? [];
      marksByScope.set(scope, marks);
      marks.push(mark);
    }
    const batch = { ...whole, marks: (marksByScope.get(undefined) ?? []) as Mark[] };
    this.analysis.push(batch);
    const moments = this.history.add(batch);
    this.#reports = new WeakMap();
    for (const start of marksByScope.get(START) ?? []) {
      const baseline = this.#baselines.get(start.value);
      if (baseline) baseline.moment = moments.find(({ timeMs }) => timeMs === start.timeMs);
      this.#baselines.delete(start.value);
    }
    for (const [scope = START, marks] of marksByScope) this.followers.get(scope)?.addMarks(marks as Mark[]);
    this.#catchUp();
  };

  #catchUp(): void {
    let count = 0;
    for (const [scope, follower] of this.followers) {
      if (count++ === MOST_CATCHING_UP || follower.itemsBehind < MOST_ITEMS_BEHIND) return;
      follower.catchUp();
      this.followers.delete(scope);
      this.followers.set(scope, follower);
    }
  }
}
