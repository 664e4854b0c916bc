import * as v from 'valibot';
import type { Batch } from '../../model/batch.js';
import { messageOf } from '../../model/errors.js';
import type { Finding, FindingEvent } from '../../model/finding.js';
import { type Measurement, MEASUREMENTS, METRICS } from '../../model/metrics.js';
import { note, type Note } from '../../model/note.js';
import {
  arrayOf,
  aString,
  checkOptions,
  optionsOf,
  pidList,
  type Rules,
  satisfying,
} from '../../model/options.js';
import { defaultDetectors } from '../default-detectors.js';
import { DEFAULT_THRESHOLDS, THRESHOLD_RULES, type Thresholds } from '../thresholds.js';
import type { Detector, DetectorRun } from './detector.js';
import { frameRunOf, type FrameRun } from './frame-detector.js';
import type { Frame } from './frame.js';
import { Framer } from './framer.js';
import { Job } from './job.js';
import { Ledger, type LedgerHost, MOST_CLOSED, SEVERITY_RANK } from './ledger.js';

/** Accepted wherever findings come out. */
export interface AnalysisOptions {
  /** Default: `defaultDetectors`. To add your own, spread those in too. */
  detectors?: readonly Detector[];
  thresholds?: Partial<Thresholds>;
  /** The job: these processes and their descendants. */
  pids?: readonly number[];
}

const detector = v.object({
  code: aString.schema,
  metrics: v.array(v.picklist(MEASUREMENTS)),
  start: v.function(),
});
const aDetector = satisfying(
  `a detector: { code, metrics, start(context) }, with metrics from ${MEASUREMENTS.join(', ')}`,
  (value) => v.is(detector, value),
);

export const ANALYSIS_RULES: Rules<AnalysisOptions> = {
  detectors: arrayOf(aDetector),
  thresholds: optionsOf(THRESHOLD_RULES),
  pids: pidList,
};

interface Running {
  code: string;
  ledger: Ledger;
  /** Both are unset once it has thrown. */
  run?: DetectorRun;
  frameRun?: FrameRun;
  failure?: Note;
}

/** Runs detectors over a stream of batches, live or from a file. */
export class DetectorEngine {
  /** What its detectors need. */
  readonly metrics: Measurement[];

  readonly #job: Job;
  readonly #framer: Framer;
  readonly #host: LedgerHost;
  readonly #running: Running[];
  #events: FindingEvent[] = [];
  #finished = false;

  constructor(options: AnalysisOptions = {}) {
    const { detectors = defaultDetectors, thresholds = {}, pids = [] } = options;
    checkOptions('analysis', { detectors, thresholds, pids }, ANALYSIS_RULES);
    const given = Object.entries<unknown>(thresholds).filter(([, value]) => value !== undefined);
    const overrides: Partial<Thresholds> = Object.fromEntries(given);
    const { frameMs, updateEveryMs } = { ...DEFAULT_THRESHOLDS, ...overrides };

    this.metrics = MEASUREMENTS.filter((name) => detectors.some(({ metrics }) => metrics.includes(name)));
    this.#job = new Job(pids);
    const columns = METRICS.filter((metric) => this.metrics.includes(metric));
    this.#framer = new Framer(frameMs, columns, this.#job, (frame) => this.#judge(frame));
    this.#host = {
      nowMs: 0,
      updateEveryMs,
      thresholds: overrides,
      uuidOf: (device) => this.#framer.uuidOf(device),
      isJob: (pid) => !this.#framer.frame.pidsForeign && this.#job.has(pid),
      emit: (event) => this.#events.push(event),
    };
    this.#running = detectors.map((detector, place) => {
      const { code } = detector;
      const twins = detectors.slice(0, place).filter((other) => other.code === code).length;
      const running: Running = {
        code,
        ledger: new Ledger(code, twins ? `${code}.${twins}` : code, this.#host),
      };
      this.#guard(running, () => {
        running.run = detector.start(running.ledger);
        running.frameRun = frameRunOf(running.run);
      });
      return running;
    });
  }

  /** Feeds the detectors, and returns what changed. */
  push(batch: Batch): FindingEvent[] {
    if (this.#finished) return [];
    this.#job.setSubjects(batch.subjectPids);
    this.#framer.push(batch);
    this.#host.nowMs = this.#framer.frame.timeMs || 0;
    for (const running of this.#running) this.#guard(running, () => running.run?.push(batch));
    return this.#takeEvents();
  }

  /** Ends the data. A finding that still lasts stays open, with a null `endMs`. */
  finish(): FindingEvent[] {
    if (this.#finished) return [];
    this.#finished = true;
    this.#framer.flush();
    for (const running of this.#running) {
      this.#guard(running, () => running.run?.finish?.());
      running.ledger.flush();
    }
    return this.#takeEvents();
  }

  /** The findings so far, the most severe first. */
  findings(): Finding[] {
    const rank = ({ severity, confidence }: Finding): number =>
      2 * SEVERITY_RANK[severity] + (confidence === 'confirmed' ? 1 : 0);
    return this.#running
      .flatMap(({ ledger }) => ledger.findings())
      .sort((a, b) => rank(b) - rank(a) || a.startMs - b.startMs);
  }

  /** What the data so far cannot settle. */
  undecided(): Note[] {
    return this.#running.flatMap((running) => {
      const notes: Note[] = [];
      this.#guard(running, () => notes.push(...(running.run?.undecided?.() ?? [])));
      if (running.failure) notes.push(running.failure);
      const { omitted, repeats } = running.ledger;
      if (repeats > 0) {
        const message = `Shorter info findings that say the same of the same cards were left out: ${repeats}. Analyse a shorter stretch to see them.`;
        notes.push(note(running.code, message));
      }
      if (omitted > 0) {
        const message = `${omitted} earlier findings were left out, to keep the latest and most severe ${MOST_CLOSED}. Analyse a shorter stretch to see them.`;
        notes.push(note(running.code, message));
      }
      return notes;
    });
  }

  #judge(frame: Frame): void {
    this.#host.nowMs = frame.timeMs;
    for (const running of this.#running) {
      try {
        running.frameRun?.frame(frame);
      } catch (error) {
        this.#stop(running, error);
      }
    }
  }

  #guard(running: Running, call: () => unknown): void {
    try {
      const result = call();
      // An async detector's rejection would otherwise end the whole process.
      if (result instanceof Promise) result.catch((error: unknown) => this.#stop(running, error));
    } catch (error) {
      this.#stop(running, error);
    }
  }

  #stop(running: Running, error: unknown): void {
    running.run = running.frameRun = undefined;
    running.failure ??= note(
      running.code,
      `The ${running.code} detector threw and was stopped, so it judged nothing after that: ${messageOf(error)}`,
    );
  }

  #takeEvents(): FindingEvent[] {
    const events = this.#events;
    this.#events = [];
    return events;
  }
}
