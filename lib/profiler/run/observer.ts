import type { RunState } from '../../analysis/state/run-state.js';
import { AgentEventsFile } from '../../files/events/agent-events-file.js';
import { EventsFile } from '../../files/events/events-file.js';
import { RecordingWriter } from '../../files/recording/writer.js';
import type { Connection } from '../../live/connection.js';
import type { Batch, JobEnd } from '../../model/batch.js';
import { messageOf } from '../../model/errors.js';
import { type FindingEvent, SEVERITY_RANK } from '../../model/finding.js';
import { NOT_MEASURED, type Note, note } from '../../model/note.js';
import { pickOptions } from '../../model/options.js';
import type { Report } from '../../model/report.js';
import { SAMPLING_RULES } from '../../model/sampling.js';
import { connectIfAble } from '../connect.js';
import { EventSubscription } from '../session/event-subscription.js';
import { samplePeaks } from '../session/peak-sampling.js';
import { jobStartOn, Session } from '../session/session.js';
import type { RunOptions } from './options.js';
import { findOrphans } from './orphans.js';

const CALLBACK_FAILED = 'callback-failed';

/** What the command line and `fit` want to know while a job runs. */
export interface ObserverHooks {
  /** The job will run with no card measured. */
  onUnmeasured?: (warning: Note) => void;
  onBatch?: (batch: Batch) => void;
  /** Before the first batch. */
  onState?: (run: RunState) => void;
}

/** Sets a `Session` up for a wrapped job. Once that has started, whatever goes wrong becomes a warning in the report. */
export class JobObserver {
  readonly #options: RunOptions;
  readonly #hooks: ObserverHooks;
  readonly #session: Session;
  readonly #warnings: Note[] = [];
  readonly #events = new EventsFile();
  readonly #agentEvents = new AgentEventsFile();
  /** How severe each open finding was when `onFinding` last had it. */
  readonly #toldRanks = new Map<string, number>();
  #connection: Connection | undefined;
  #writer: RecordingWriter | undefined;
  #source: EventSubscription | undefined;
  #stopPeaks: (() => void) | undefined;
  #agentWarning: Note | undefined;
  #startMs = 0;
  #endMs = 0;

  constructor(options: RunOptions, hooks: ObserverHooks) {
    this.#options = options;
    this.#hooks = hooks;
    this.#session = new Session(options, { onBatch: hooks.onBatch, onFinding: this.#tellFinding });
    hooks.onState?.(this.#session.analysis.run);
  }

  /** Runs one of the caller's functions, whose failure must not cost the job or its report. */
  callBack(name: string, call: () => unknown): void {
    void (async () => {
      try {
        await call();
      } catch (error) {
        if (this.#warnings.some(({ code }) => code === CALLBACK_FAILED)) return;
        this.#warnings.push(
          note(CALLBACK_FAILED, `${name} failed, and the job went on: ${messageOf(error)}`),
        );
      }
    })();
  }

  readonly #tellFinding = ({ type, finding }: FindingEvent): void => {
    const rank = SEVERITY_RANK[finding.severity];
    const isNews = type !== 'withdrawn' && rank > (this.#toldRanks.get(finding.id) ?? -1);
    if (type === 'closed' || type === 'withdrawn') this.#toldRanks.delete(finding.id);
    else if (isNews) this.#toldRanks.set(finding.id, rank);
    if (isNews) this.callBack('onFinding', () => this.#options.onFinding?.(finding));
  };

  /** Makes the job's GPUSCOPE_EVENTS and GPUSCOPE_AGENT_EVENTS, if it can, and gives their paths. */
  createEvents(): { events?: string; agentEvents?: string } {
    try {
      this.#events.create();
      if (this.#options.agent === false) return { events: this.#events.path };
      this.#agentEvents.create();
      return { events: this.#events.path, agentEvents: this.#agentEvents.path };
    } catch (error) {
      const message = `GPUSCOPE_EVENTS was not set (${messageOf(error)}). Point TMPDIR at a writable folder.`;
      this.#warnings.push(note('events-unavailable', message));
      this.#events.remove();
      return {};
    }
  }

  /** Reads the baseline. Throws only for a mistake in the options, which is better known before the job starts. */
  async start(inputs: (string | number)[]): Promise<void> {
    const {
      env = process.env,
      recordTo,
      overwrite,
      pids = [],
      gates,
      devices,
      driverTimeoutMs,
    } = this.#options;
    const library = this.#options.library ?? env.GPUSCOPE_NVML;
    // With no driver, agents still see a CPU back end.
    const opening = { library, devices, timeoutMs: driverTimeoutMs };
    const connection = (this.#connection = await connectIfAble(opening, env));
    if (connection.handle.noDriver) this.#hooks.onUnmeasured?.(connection.handle.noDriver);
    if (recordTo !== undefined) {
      this.#session.store = this.#writer = await RecordingWriter.reserve(recordTo, { overwrite, inputs });
    }
    const sampling = { ...pickOptions(this.#options, SAMPLING_RULES), signal: undefined };
    const jobStart = {
      ...jobStartOn(connection, pids.length === 0),
      agent: this.#options.agent !== false,
      ...(this.#options.batchSize !== undefined && { batchSize: this.#options.batchSize }),
    };
    this.#source = new EventSubscription(
      connection,
      sampling,
      { jobStart },
      { events: this.#events, agentEvents: this.#agentEvents },
      this.#session.push,
    );
    await this.#session.follow(this.#source);
    const isGated = (gates?.maxMemoryBytes ?? gates?.maxIncreasePercent?.peak) !== undefined;
    if (isGated || sampling.intervalMs === undefined) this.#stopPeaks = samplePeaks(connection, isGated);
  }

  follow(jobPid: number): void {
    this.#writer?.begin();
    this.#startMs = Date.now();
    this.#source?.addJobRoots([jobPid]);
  }

  /** Takes the last reading. Call it as soon as the job has ended. */
  async stopSampling(): Promise<void> {
    this.#endMs = Date.now();
    await this.#source?.stop();
    this.#stopPeaks?.();
  }

  /** Adds a warning to the report, unless an agent is heard from after all. */
  warnUnlessAgentHeard(warning: Note | undefined): void {
    this.#agentWarning = warning;
  }

  async report(ending: Pick<JobEnd, 'exitCode' | 'signal' | 'oom'>, notes: readonly Note[]): Promise<Report> {
    const warnings = [...this.#warnings, ...notes];
    if (this.#agentWarning && this.#session.analysis.run.allocators.size === 0)
      warnings.push(this.#agentWarning);
    let orphans: JobEnd['orphans'] = [];
    try {
      if (this.#connection) orphans = await findOrphans(this.#connection, this.#session.analysis.run.job);
    } catch (error) {
      warnings.push(note(NOT_MEASURED, `The end of the job could not be examined: ${messageOf(error)}`));
    }
    return this.#session.finish({ startMs: this.#startMs, endMs: this.#endMs, ...ending, orphans }, warnings);
  }

  /** Call once, however the run went. */
  async close(): Promise<void> {
    this.#stopPeaks?.();
    this.#source?.abandon();
    this.#events.remove();
    this.#agentEvents.remove();
    await Promise.allSettled([this.#writer?.close(), this.#connection?.close()]);
  }
}
