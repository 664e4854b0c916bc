import type { Batch } from '../../model/batch.js';
import { messageOf } from '../../model/errors.js';
import { type Finding, type FindingEvent, SEVERITY_RANK } from '../../model/finding.js';
import { note, type Note } from '../../model/note.js';
import { forSource } from '../../wording/coverage.js';
import type { Card } from '../state/card.js';
import type { RunState } from '../state/run-state.js';
import type { Detector, DetectorRun } from './detector.js';
import { FindingLog } from './finding-log.js';
import { judgedBy } from './shared/boards.js';
import type { Thresholds } from './thresholds.js';

/** What one detector made of the run so far. */
export interface DetectorOutcome {
  code: string;
  scope: Detector['scope'];
  seesJob: boolean;
  findings: Finding[];
  undecided: Note[];
  /** Remarks on findings that were left out. */
  omissions: Note[];
  /** What each card lacked for a verdict, if anything. */
  lacking: Map<number, string>;
}

export interface RunnerListeners {
  onFinding(event: FindingEvent): void;
  /** A detector threw, and was stopped. */
  onFailure?: ((failure: Note) => void) | undefined;
}

interface Running {
  detector: Detector;
  log: FindingLog;
  /** Unset once it has thrown. */
  judge?: DetectorRun | undefined;
  failure?: Note;
}

/** Runs detectors on a `RunState`. One that throws is stopped, and the others go on. */
export class DetectorRunner {
  readonly #run: RunState;
  readonly #listeners: RunnerListeners;
  readonly #running: Running[];

  constructor(
    run: RunState,
    detectors: readonly Detector[],
    thresholds: Thresholds,
    listeners: RunnerListeners,
  ) {
    this.#run = run;
    this.#listeners = listeners;
    this.#running = detectors.map((detector, place) => {
      const { code } = detector;
      const twins = detectors.slice(0, place).filter((other) => other.code === code).length;
      const idPrefix = twins ? `${code}.${twins}` : code;
      const log = new FindingLog(code, idPrefix, run, thresholds, (event) => listeners.onFinding(event));
      const running: Running = { detector, log };
      const { report, close, withdraw, withdrawClosed } = log;
      const isJob = (pid: number) => run.job.has(pid);
      this.#guard(running, () => {
        running.judge = detector.start({
          report,
          close,
          withdraw,
          withdrawClosed,
          isJob,
          run,
          thresholds,
          detector,
        });
      });
      return running;
    });
    run.observe({ frame: () => this.#frame() });
  }

  /** Call once the state has taken the batch in. */
  push(batch: Batch): void {
    for (const running of this.#running) this.#guard(running, () => running.judge?.push(batch));
  }

  /** A finding that still lasts stays open, with a null `endMs`. */
  finish(): void {
    for (const running of this.#running) {
      this.#guard(running, () => running.judge?.finish?.());
      running.log.flush();
    }
  }

  outcomes(): DetectorOutcome[] {
    return this.#running.map((running) => {
      const { detector, log } = running;
      const undecided: Note[] = [];
      const lacking = new Map<number, string>();
      let seesJob = false;
      this.#guard(running, () => {
        const { judge } = running;
        seesJob = judge?.seesJob?.() === true;
        undecided.push(...(judge?.undecided?.() ?? []).map((open) => this.#forItsSource(open)));
        for (const card of judgedBy(detector.code, this.#run)) {
          const missing = judge?.lacks ? judge.lacks(card) : lacksAll(detector, card);
          if (missing !== undefined) lacking.set(card.index, missing);
        }
      });
      if (running.failure) undecided.push(running.failure);
      return {
        code: detector.code,
        scope: detector.scope,
        seesJob,
        findings: log.findings(),
        undecided,
        omissions: log.omissions(),
        lacking,
      };
    });
  }

  #forItsSource(open: Note): Note {
    return {
      ...open,
      message: forSource(
        open.message,
        open.devices.map((index) => this.#run.card(index)),
      ),
    };
  }

  // No closure here, as `#guard` would need: this runs for every row of a slow log.
  #frame(): void {
    for (const running of this.#running) {
      try {
        this.#watch(running, running.judge?.frame?.());
      } catch (error) {
        this.#stop(running, error);
      }
    }
  }

  #guard(running: Running, call: () => unknown): void {
    try {
      this.#watch(running, call());
    } catch (error) {
      this.#stop(running, error);
    }
  }

  /** An async detector's rejection would otherwise end the whole process. */
  #watch(running: Running, result: unknown): void {
    if (result instanceof Promise) result.catch((error: unknown) => this.#stop(running, error));
  }

  #stop(running: Running, error: unknown): void {
    running.judge = undefined;
    if (running.failure) return;
    const { code } = running.detector;
    running.failure = note(
      code,
      `The ${code} detector threw and was stopped, so it judged nothing after that: ${messageOf(error)}`,
    );
    this.#listeners.onFailure?.(running.failure);
  }
}

function lacksAll({ metrics }: Detector, card: Card): string | undefined {
  return metrics.length > 0 && metrics.every((name) => card.readCount(name) === 0)
    ? metrics.join(' or ')
    : undefined;
}

/** The most severe first, then the earliest. */
export function bySeverity(findings: readonly Finding[]): Finding[] {
  const rank = ({ severity, confidence }: Finding): number =>
    2 * SEVERITY_RANK[severity] + (confidence === 'confirmed' ? 1 : 0);
  return findings.toSorted((a, b) => rank(b) - rank(a) || a.startMs - b.startMs);
}
