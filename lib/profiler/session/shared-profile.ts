import { Analysis, type AnalysisOptions } from '../../analysis/analysis.js';
import type { Connection } from '../../live/connection.js';
import { closingBatch, type JobEnd, type Mark } from '../../model/batch.js';
import type { Note } from '../../model/note.js';
import type { Report } from '../../model/report.js';
import type { SamplingOptions } from '../../model/sampling.js';
import { Excerpt } from './excerpt.js';
import { ABORTED, endedEarly, onInterruption } from './interruption.js';
import type { ProfileSession } from './session.js';
import { type Follower, MOST_ITEMS_BEHIND, type Place, type SharedSession } from './shared-session.js';

let lastScope = 0;

/** One profile of a shared session. */
export class SharedProfile implements ProfileSession, Follower {
  readonly scope = ++lastScope;
  readonly channel: number;
  readonly #shared: SharedSession;
  readonly #options: AnalysisOptions;
  readonly #stopListening: () => void;
  /** Its baseline, and once it has an analysis, the last moment that this has had. Empty when it has ended. */
  #place: Place = {};
  #analysis: Analysis | undefined;
  #marks: Mark[] = [];
  #interruption: Note | null = null;

  constructor(connection: Connection, shared: SharedSession, options: SamplingOptions & AnalysisOptions) {
    const { signal } = options;
    this.channel = shared.channel;
    this.#shared = shared;
    this.#options = options;
    this.#stopListening = onInterruption(connection, signal, (reason) => this.#interrupt(reason));
    if (signal?.aborted) this.#interrupt(ABORTED);
  }

  get interruption(): Note | null {
    return this.#interruption ?? this.#shared.subscription.interruption;
  }

  get itemsBehind(): number {
    const { moment } = this.#place;
    return moment ? (this.#shared.history.latest?.itemCount ?? 0) - moment.itemCount : 0;
  }

  async started(): Promise<void> {
    const baseline = await this.#shared.readBaseline();
    if (this.#interruption) return;
    this.#place = baseline;
    this.#shared.followers.set(this.scope, this);
  }

  addMarks(marks: Mark[]): void {
    for (const mark of marks) this.#marks.push(mark);
    // A job may mark steps in its inner loop.
    if (this.#marks.length > MOST_ITEMS_BEHIND) this.catchUp();
  }

  /** Analyses everything up to the history's latest row. */
  catchUp(): void {
    const { history, spacingMs, jobStart } = this.#shared;
    const [from, latest] = [this.#place.moment, history.latest];
    if (!from || !latest) return;
    const excerpt = new Excerpt(history);
    const isFirst = !this.#analysis;
    if (isFirst) excerpt.open(from);
    const due = this.#marks.findLastIndex(({ timeMs }) => timeMs <= latest.timeMs) + 1;
    excerpt.follow(from, spacingMs, this.#marks.splice(0, due));
    this.#place = { moment: latest };
    this.#ownAnalysis().push({ ...excerpt.batch(), ...(isFirst && { jobStart }) });
  }

  finish(jobEnd: JobEnd): Promise<Report> {
    this.#shared.takeEdges();
    this.#leave();
    const { interruption } = this;
    const make = () => {
      this.catchUp();
      const analysis = this.#ownAnalysis();
      analysis.push(closingBatch(this.#shared.history.simulated, interruption ? [interruption] : [], jobEnd));
      return analysis.report();
    };
    const isPlain = !this.#analysis && this.#marks.length === 0 && !jobEnd.oom && !interruption;
    const { moment } = this.#place;
    const report = isPlain && moment ? this.#shared.reportFrom(moment, make) : make();
    this.#place = {};
    this.#analysis = undefined;
    return Promise.resolve(report);
  }

  #ownAnalysis(): Analysis {
    const { pids, thresholds } = this.#options;
    return (this.#analysis ??= new Analysis(
      { pids, thresholds, detectors: [] },
      { judgedBy: this.#shared.analysis },
    ));
  }

  #leave(): void {
    this.#stopListening();
    this.#shared.followers.delete(this.scope);
  }

  #interrupt(reason: string): void {
    this.#interruption ??= endedEarly(reason);
    this.#shared.subscription.flush();
    this.#leave();
    this.catchUp();
    this.#place = {};
  }
}
