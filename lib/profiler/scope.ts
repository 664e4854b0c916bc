import { Agent } from '../agents/agent.js';
import { ANALYSIS_RULES, type AnalysisOptions } from '../analysis/analysis.js';
import { explainOom } from '../analysis/detectors/out-of-memory/explain.js';
import type { UnstampedMark } from '../live/addon-types.js';
import type { Connection } from '../live/connection.js';
import { counterMark, type CounterOptions, phaseMark, stepMark } from '../live/marks.js';
import type { FindingCode } from '../model/finding.js';
import type { OomExplanation } from '../model/oom.js';
import { aBoolean, aFunction, aString, checkValue, type Rules } from '../model/options.js';
import type { Report } from '../model/report.js';
import { SAMPLING_RULES, type SamplingOptions } from '../model/sampling.js';
import { markEdge, markJob } from './job-marks.js';
import { openProfile } from './session/open-profile.js';
import { samplePeaks } from './session/peak-sampling.js';
import type { ProfileSession } from './session/session.js';

/** Options of `profile` and `start`. The job is this process and its descendants, unless `pids` names another. */
export interface ProfileOptions<Code extends string = string> extends SamplingOptions, AnalysisOptions<Code> {
  /** Runs before the reading at the start, the end and each phase's edge: a device sync, garbage collection. */
  settle?: () => unknown;
  /** Also writes a recording to this file. */
  recordTo?: string;
  /** Lets `recordTo` replace a file. Default false. */
  overwrite?: boolean;
  /** Gets the report, even when the function throws. */
  onReport?: (report: Report<NoInfer<Code> | FindingCode>) => unknown;
}

export const PROFILE_RULES: Rules<ProfileOptions> = {
  ...SAMPLING_RULES,
  ...ANALYSIS_RULES,
  settle: aFunction,
  recordTo: aString,
  overwrite: aBoolean,
  onReport: aFunction,
};

/** How profiled code describes itself. Other scopes do not hear it, and once the profile has ended it marks nothing. */
export interface Scope {
  /** Starts a phase that lasts until the next, at a fresh reading. It is stamped even if not awaited. */
  phase(name: string): Promise<void>;
  /** Runs a function as a phase, with a fresh reading at each edge. These may nest and overlap. */
  phase<Result>(name: string, work: () => Result): Promise<Awaited<Result>>;
  /** Marks the end of one step. */
  step(): void;
  /** Records a value of the job's own. `liveBytes` lets detectors see inside a pool. */
  counter(name: string, value: number, options?: CounterOptions): void;
}

/** A profile in progress, as `start` gives it. */
export interface RunningScope<Own extends string = FindingCode> extends Scope, AsyncDisposable {
  /** Takes the last reading and gives the report. Later calls give the same one. */
  stop(): Promise<Report<Own>>;
}

/** What `profile` gives. */
export interface Profile<Result, Own extends string = FindingCode> {
  /** What the function returned. */
  result: Result;
  report: Report<Own>;
}

// Streams that are on no channel hear every scope, so no two phases may share a number.
let lastSpan = 0;

const ignore = () => undefined;

export class LiveScope implements RunningScope<string> {
  readonly #connection: Connection;
  readonly #options: ProfileOptions;
  readonly #session: ProfileSession;
  readonly #release: (() => void) | undefined;
  readonly #startMs: number;
  #stopPeaks: (() => void) | undefined;
  /** The marks that would close the phases that are open. */
  readonly #closings = new Set<UnstampedMark>();
  #closingAtNextPhase: UnstampedMark | undefined;
  /** The last edge that is waiting for `settle`, which later ones must not overtake. */
  #settling: Promise<unknown> | undefined;
  #settleFailure: { error: unknown } | undefined;
  #oom: OomExplanation | null = null;
  #stopping: Promise<Report> | undefined;

  private constructor(connection: Connection, options: ProfileOptions) {
    this.#connection = connection;
    this.#options = options;
    this.#startMs = connection.nowMs();
    ({ session: this.#session, release: this.#release } = openProfile(connection, options));
  }

  /** Resolves once the baseline has been read. `onRecording` gets what settles when `recordTo` has been closed. */
  static async start(
    connection: Connection,
    options: ProfileOptions,
    onRecording: (done: Promise<void>) => void,
  ): Promise<LiveScope> {
    connection.assertOpen();
    await options.settle?.();
    // What came before the profile is told before it listens.
    Agent.existing?.readAtEdge();
    const scope = new LiveScope(connection, { ...options, pids: options.pids ?? [process.pid] });
    const session = scope.#session;
    if (session.recorded) onRecording(session.recorded);
    await session.started();
    Agent.existing?.readAtStart();
    if (options.intervalMs === undefined && !session.interruption) scope.#stopPeaks = samplePeaks(connection);
    return scope;
  }

  phase(name: string): Promise<void>;
  phase<Result>(name: string, work: () => Result): Promise<Awaited<Result>>;
  phase(name: string, work?: () => unknown): Promise<unknown> {
    const span = ++lastSpan;
    const [opening, closing] = [phaseMark(name, span), phaseMark(name, -span)];
    if (work !== undefined) checkValue('The second argument of phase', work, aFunction);
    if (this.#stopping) return Promise.resolve().then(work);
    const entered = this.#edge([...this.#close(this.#closingAtNextPhase), opening]);
    this.#closings.add(closing);
    this.#closingAtNextPhase = work ? undefined : closing;
    return work ? entered.then(() => work()).finally(() => this.#edge(this.#close(closing))) : entered;
  }

  step(): void {
    this.#mark(stepMark());
  }

  counter(name: string, value: number, options: CounterOptions = {}): void {
    this.#mark(counterMark(name, value, options));
  }

  stop(): Promise<Report<string>> {
    return (this.#stopping ??= this.#finish());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
  }

  /** Ends a profile whose function threw. Nothing that goes wrong here may take that error's place. */
  async fail(error: unknown): Promise<void> {
    try {
      this.#oom = explainOom(error);
    } catch {
      // A thrown object may have getters that throw.
    }
    await this.stop().catch(ignore);
  }

  #mark(mark: UnstampedMark): void {
    const { interruption, channel, scope } = this.#session;
    if (!this.#stopping && !interruption)
      markJob(this.#connection, channel, scope ? { ...mark, scope } : mark);
  }

  #close(closing: UnstampedMark | undefined): UnstampedMark[] {
    return closing && this.#closings.delete(closing) ? [closing] : [];
  }

  /** Asks for the reading at once unless `settle` is asynchronous, since the caller may go on to block. */
  async #edge(marks: UnstampedMark[], last = false): Promise<void> {
    if (marks.length === 0 && !last) return;
    const settled = this.#settling ? this.#settling.then(() => this.#settle()) : this.#settle();
    if (settled) {
      this.#settling = settled;
      await settled;
      if (this.#settling === settled) this.#settling = undefined;
    }
    const { channel, scope } = this.#session;
    const own = scope ? marks.map((mark) => ({ ...mark, scope })) : marks;
    if (!this.#connection.closed) await markEdge(this.#connection, channel, own, last);
  }

  // A failure waits for `stop`: an edge need not be awaited, and its rejection would end the process.
  #settle(): Promise<unknown> | undefined {
    const keep = (error: unknown) => void (this.#settleFailure ??= { error });
    try {
      const outcome = this.#options.settle?.() as Partial<PromiseLike<unknown>> | null | undefined;
      return typeof outcome?.then === 'function' ? Promise.resolve(outcome).catch(keep) : undefined;
    } catch (error) {
      keep(error);
      return undefined;
    }
  }

  async #finish(): Promise<Report> {
    const closings = [...this.#closings].reverse();
    this.#closings.clear();
    await this.#edge(closings, true);
    this.#stopPeaks?.();
    const [startMs, endMs] = [this.#startMs, this.#connection.nowMs()];
    const jobEnd = { startMs, endMs, exitCode: null, signal: null, oom: this.#oom, orphans: [] };
    const report = await this.#session.finish(jobEnd).finally(this.#release);
    await this.#options.onReport?.(report);
    if (this.#settleFailure) throw this.#settleFailure.error;
    return report;
  }
}
