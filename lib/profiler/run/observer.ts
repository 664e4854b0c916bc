import { Analysis } from '../../analysis/analysis.js';
import { CardHistory } from '../../analysis/oom/history.js';
import { settleOom } from '../../analysis/oom/settle.js';
import { EventsFile } from '../../files/events/events-file.js';
import { RecordingWriter } from '../../files/recording/writer.js';
import type { Connection } from '../../live/connection.js';
import { SnapshotFeed } from '../../live/snapshot-feed.js';
import type { Batch } from '../../model/batch.js';
import { GpuscopeError, messageOf } from '../../model/errors.js';
import { type Note, note } from '../../model/note.js';
import type { OomExplanation } from '../../model/oom.js';
import { pickOptions } from '../../model/options.js';
import type { Report } from '../../model/report.js';
import { SAMPLING_RULES } from '../../model/sampling.js';
import { connect } from '../connect.js';
import { MarkedTap } from './marked-tap.js';
import type { RunOptions } from './options.js';
import { findOrphans, reportOrphans } from './orphans.js';

/** A short job could come and go between two ticks, so at first a change in memory is looked for this often. */
const SCOUT_INTERVAL_MS = 5;
const SCOUT_FOR_MS = 10_000;

/** What the command line wants to know while a job runs. */
export interface ObserverHooks {
  /** The job will run without being measured. */
  onUnmeasured?: (warning: Note) => void;
  onBatch?: (batch: Batch) => void;
}

/** Measures a wrapped job. Once it has started, whatever goes wrong becomes a warning in the report. */
export class JobObserver {
  /** Why the report does not cover the whole job; null if it does. */
  shortfall: Note | null = null;
  readonly #options: RunOptions;
  readonly #hooks: ObserverHooks;
  readonly #analysis: Analysis;
  readonly #history = new CardHistory();
  readonly #warnings: Note[] = [];
  #events: EventsFile | undefined;
  #connection: Connection | undefined;
  #writer: RecordingWriter | undefined;
  #marked: MarkedTap | undefined;
  #scoutTimer: NodeJS.Timeout | undefined;
  /** As of the latest batch, so without PIDs that strangers have since taken. */
  #subjectPids: readonly number[] = [];
  #jobPid = 0;
  #startMs = 0;

  constructor(options: RunOptions, hooks: ObserverHooks) {
    this.#options = options;
    this.#hooks = hooks;
    this.#analysis = new Analysis(options);
  }

  get eventsPath(): string | undefined {
    return this.#events?.path;
  }

  /** Reads the baseline. Throws only for a mistake in the options, which is better known before the job starts. */
  async start(inputs: (string | number)[]): Promise<void> {
    const { env = process.env, recordTo, overwrite } = this.#options;
    const library = this.#options.library ?? env.GPUSCOPE_NVML;
    try {
      this.#connection = await connect({ ...this.#options, library }, env);
    } catch (error) {
      if (error instanceof GpuscopeError && error.code === 'BAD_OPTION') throw error;
      this.shortfall = note('not-measured', `The job runs unmeasured. ${messageOf(error)}`);
      this.#hooks.onUnmeasured?.(this.shortfall);
    }
    if (recordTo !== undefined) this.#writer = await RecordingWriter.reserve(recordTo, { overwrite, inputs });
    try {
      this.#events = new EventsFile();
    } catch (error) {
      const message = `GPUSCOPE_EVENTS was not set (${messageOf(error)}). Point TMPDIR at a writable folder.`;
      this.#warnings.push(note('events-unavailable', message));
    }
    if (!this.#connection) return;
    const sampling = { ...pickOptions(this.#options, SAMPLING_RULES), signal: undefined };
    this.#marked = new MarkedTap(this.#connection, sampling, this.#events, (batch) => this.#consume(batch));
    await this.#marked.tap.started();
    if (sampling.intervalMs !== undefined || this.#marked.tap.ended) return;
    const scout = new SnapshotFeed(this.#connection, {
      intervalMs: SCOUT_INTERVAL_MS,
      metrics: ['memoryUsedBytes'],
    });
    this.#scoutTimer = setTimeout(() => scout.end(), SCOUT_FOR_MS);
  }

  follow(jobPid: number): void {
    this.#writer?.begin();
    this.#jobPid = jobPid;
    this.#startMs = Date.now();
    this.#marked?.tap.addJobRoots([jobPid]);
  }

  /** Takes the last reading. Call it as soon as the job has ended. */
  async stopSampling(): Promise<void> {
    await this.#marked?.finish();
    this.shortfall ??= this.#marked?.tap.interruption ?? null;
    await this.#writer?.close().catch((error: unknown) => {
      this.#warnings.push(note('recording-failed', messageOf(error)));
    });
  }

  /** `oom` is what the job's standard error said, if it failed. */
  async report(oom: OomExplanation | null): Promise<Report> {
    const report = this.#analysis.finish();
    if (!this.#connection)
      Object.assign(report, { startMs: this.#startMs, durationMs: Date.now() - this.#startMs });
    report.oom = oom;
    const jobPids = [this.#jobPid, ...(this.#options.pids ?? [])];
    try {
      if (this.#connection) {
        const descendants = this.#subjectPids.filter((pid) => pid !== this.#jobPid);
        reportOrphans(report, await findOrphans(this.#connection, descendants, this.#options.pids ?? []));
      }
      if (oom) report.oom = settleOom(oom, { history: this.#history, findings: report.findings, jobPids });
    } catch (error) {
      this.shortfall ??= note(
        'not-measured',
        `The end of the job could not be examined: ${messageOf(error)}`,
      );
    }
    report.warnings.unshift(...(this.shortfall ? [this.shortfall] : []), ...this.#warnings);
    return report;
  }

  /** Call once, however the run went. */
  async close(): Promise<void> {
    clearTimeout(this.#scoutTimer);
    this.#marked?.abandon();
    this.#events?.remove();
    await Promise.allSettled([this.#writer?.close(), this.#connection?.close()]);
  }

  #consume(batch: Batch): void {
    this.#subjectPids = batch.subjectPids;
    this.#analysis.push(batch);
    this.#history.push(batch);
    // The writer repeats a failure when it is closed.
    this.#writer?.write(batch).catch(() => undefined);
    this.#hooks.onBatch?.(batch);
  }
}
