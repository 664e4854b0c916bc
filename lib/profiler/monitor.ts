import { Agent } from '../agents/agent.js';
import { ANALYSIS_RULES } from '../analysis/analysis.js';
import { explainOom } from '../analysis/detectors/out-of-memory/explain.js';
import { EXPLAIN_OOM_RULES } from '../analysis/detectors/out-of-memory/scanner.js';
import { BatchFeed } from '../live/batch-feed.js';
import type { Connection } from '../live/connection.js';
import { LiveStream } from '../live/live-stream.js';
import {
  aMarkName,
  counterMark,
  type CounterOptions,
  EVERY_STREAM,
  phaseMark,
  stepMark,
} from '../live/marks.js';
import { freshSnapshot, SnapshotFeed } from '../live/snapshot-feed.js';
import type { Batch } from '../model/batch.js';
import type { DeviceInfo, Snapshot } from '../model/device.js';
import type { FindingCode, FindingEvent } from '../model/finding.js';
import type { LeakCheck } from '../model/leak-check.js';
import type { Note } from '../model/note.js';
import type { OomExplanation } from '../model/oom.js';
import { aFunction, aString, checkOptions, checkValue, pidList } from '../model/options.js';
import { type LiveSource, STREAM_RULES, type StreamOptions } from '../model/sampling.js';
import { FindingsFeed, type FindingsOptions } from './findings-feed.js';
import { markEdge, markJob } from './job-marks.js';
import { checkLeak, type CheckLeakOptions } from './leak-check/check-leak.js';
import { RECORD_RULES, type Recorder, type RecordOptions, startRecorder } from './recorder.js';
import type { Lease } from './reserve/lease-queue.js';
import { reserve, type ReserveOptions } from './reserve/reserve.js';
import {
  LiveScope,
  type Profile,
  PROFILE_RULES,
  type ProfileOptions,
  type RunningScope,
  type Scope,
} from './scope.js';
import { type Tracker, Trackers, type TrackOptions } from './trackers.js';
import { waitForMemory, type WaitForMemoryOptions } from './wait-for-memory.js';
import { type MonitorOomOptions, Watch } from './watch.js';

/** The machine's cards, ready to be sampled. `open` makes one. Its streams share one sampler. */
export class Monitor implements LiveSource, AsyncDisposable {
  readonly #connection: Connection;
  readonly #watch: Watch | undefined;
  readonly #trackers: Trackers;
  readonly #recordings = new Set<Promise<void>>();

  /** @internal */
  constructor(connection: Connection, watch?: Watch) {
    this.#connection = connection;
    this.#watch = watch;
    this.#trackers = new Trackers(connection);
  }

  /** The cards that it samples, failed ones included. */
  get devices(): DeviceInfo[] {
    return this.#connection.cards.map(({ info }) => ({ ...info }));
  }

  /** Whether the readings come from the simulator. */
  get simulated(): boolean {
    return this.#connection.opening.simulated;
  }

  /** After `open({ optional: true })`, why there are no cards. Otherwise empty. */
  get warnings(): Note[] {
    return [structuredClone(this.#connection.handle.noDriver) ?? []].flat();
  }

  /** Reads every field of every card afresh. */
  snapshot(): Promise<Snapshot> {
    return freshSnapshot(this.#connection);
  }

  /** A snapshot on every tick. A slow consumer gets the latest, with the peak of those that it missed. */
  snapshots(options: StreamOptions = {}): AsyncIterableIterator<Snapshot> {
    checkOptions('snapshots', options, STREAM_RULES);
    return new LiveStream(this.#connection, new SnapshotFeed(this.#connection, options), options);
  }

  /** Every tick, in columns, about four times a second. Sampling starts with this call, not with the first read. */
  batches(options: StreamOptions = {}): AsyncIterableIterator<Batch> {
    checkOptions('batches', options, STREAM_RULES);
    return new LiveStream(this.#connection, new BatchFeed(this.#connection, options), options);
  }

  /** Findings as they open, change and end. A slow consumer misses only updates. */
  findings<Code extends string = FindingCode>(
    options: FindingsOptions<Code> = {},
  ): AsyncIterableIterator<FindingEvent<Code | FindingCode>> {
    checkOptions('findings', options, { ...STREAM_RULES, ...ANALYSIS_RULES });
    return new LiveStream<FindingEvent<string>>(
      this.#connection,
      new FindingsFeed(this.#connection, options),
      options,
    );
  }

  /** Marks every open stream with a value of the job's own. `liveBytes` lets detectors see inside a pool. */
  counter(name: string, value: number, options: CounterOptions = {}): void {
    this.#connection.assertOpen();
    markJob(this.#connection, EVERY_STREAM, counterMark(name, value, options));
  }

  /** Marks every open stream with the end of one step of the job. */
  step(): void {
    this.#connection.assertOpen();
    markJob(this.#connection, EVERY_STREAM, stepMark());
  }

  /** Starts a phase in every open stream, at a fresh reading. It is stamped even if not awaited. */
  phase(name: string): Promise<void> {
    this.#connection.assertOpen();
    return markEdge(this.#connection, EVERY_STREAM, [phaseMark(name, null)]);
  }

  /**
   * Follows what a framework has live, on a CPU back end too, and tells every open stream. It takes the module of
   * TensorFlow.js, onnxruntime-node or Transformers.js, or node-llama-cpp's `Llama`.
   */
  track(framework: object, options: TrackOptions = {}): Tracker {
    return this.#trackers.track(framework, options);
  }

  /** Calls a function, and counts what it allocates to a name, through asynchronous work too. It calls no driver. */
  tag<Result>(name: string, work: () => Result): Result {
    checkValue("A tag's name", name, aMarkName);
    checkValue('The second argument of tag', work, aFunction);
    return Agent.shared.tags.run(name, work);
  }

  /** Records to a file, off the main thread, until stopped. Resolves once the first reading is in it. */
  async record(path: string, options: RecordOptions = {}): Promise<Recorder> {
    checkValue('The path of record', path, aString);
    checkOptions('record', options, RECORD_RULES);
    const recorder = startRecorder(this.#connection, path, options);
    this.#awaitAtClose(recorder.done);
    await recorder.started;
    Agent.existing?.readAtStart();
    return recorder;
  }

  /**
   * Measures a function, through synchronous code too, as a whole and by phase. Calls may nest and overlap.
   * If it throws, its error comes out unchanged, and `onReport` still gets the report.
   */
  async profile<Result, Code extends string = FindingCode>(
    work: (scope: Scope) => Result,
    options: ProfileOptions<Code> = {},
  ): Promise<Profile<Awaited<Result>, Code | FindingCode>> {
    checkValue('The first argument of profile', work, aFunction);
    const scope = await this.#startScope('profile', options);
    let result: Awaited<Result>;
    try {
      result = await work(scope);
    } catch (error) {
      await scope.fail(error);
      throw error;
    }
    return { result, report: await scope.stop() };
  }

  /** `profile` without a callback. Resolves once the baseline is read; `stop()` gives the report. */
  start<Code extends string = FindingCode>(
    options: ProfileOptions<Code> = {},
  ): Promise<RunningScope<Code | FindingCode>> {
    return this.#startScope('start', options);
  }

  /** Warms a function up, repeats it, and judges whether the job's memory grows with each call. */
  checkLeak(work: () => unknown, options: CheckLeakOptions = {}): Promise<LeakCheck> {
    return checkLeak(this.#connection, work, options);
  }

  /** `explainOom`, joined to what the cards hold and, after `open({ watch: true })`, to what they held before. */
  async explainOom(errorOrText: unknown, options: MonitorOomOptions = {}): Promise<OomExplanation | null> {
    checkOptions('explainOom', options, { ...EXPLAIN_OOM_RULES, pids: pidList });
    this.#connection.assertOpen();
    const { pids = [], ...fromText } = options;
    const explanation = explainOom(errorOrText, fromText);
    if (!explanation) return null;
    const watch = this.#watch ?? new Watch(this.#connection);
    try {
      return await watch.explain(explanation, pids);
    } finally {
      if (watch !== this.#watch) watch.stop();
    }
  }

  /**
   * Resolves with the UUIDs of `count` cards that have room, the roomiest first, for `CUDA_VISIBLE_DEVICES`.
   * It reserves nothing: `reserve` does. Rejects at once with `BAD_OPTION` if the cards are too small or too few.
   */
  waitForMemory(options: WaitForMemoryOptions): Promise<string[]> {
    return waitForMemory(this.#connection, options);
  }

  /**
   * Waits its turn for room on `count` cards, and keeps that from other leases until it is released. Leases bind only
   * this process's monitors, on this thread. Rejects at once with `BAD_OPTION` if the cards are too small or too few.
   */
  reserve(options: ReserveOptions): Promise<Lease> {
    return reserve(this.#connection, options);
  }

  /** Ends every stream, tracker and recording. It may be called again, and never waits for a stuck driver. */
  async close(): Promise<void> {
    this.#trackers.stopAll();
    await Promise.all([this.#connection.close(), ...this.#recordings]);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #startScope(caller: string, options: ProfileOptions): Promise<LiveScope> {
    checkOptions(caller, options, PROFILE_RULES);
    return LiveScope.start(this.#connection, options, (recorded) => this.#awaitAtClose(recorded));
  }

  #awaitAtClose(recorded: Promise<void>): void {
    const forget = () => void this.#recordings.delete(ended);
    const ended: Promise<void> = recorded.then(forget, forget);
    this.#recordings.add(ended);
  }
}
