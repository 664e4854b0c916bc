import type { Batch } from '../../model/batch.js';
import type { FindingOf, Severity } from '../../model/finding.js';
import type { Measurement } from '../../model/metrics.js';
import type { Note } from '../../model/note.js';
import type { Card } from '../state/card.js';
import type { RunState } from '../state/run-state.js';
import type { Thresholds } from './thresholds.js';

/** What a detector says about a finding. gpuscope adds the id, the code and the cards' UUIDs. */
export interface FindingDraft<Evidence extends object = object> {
  severity: Severity;
  /** Default `confirmed`. */
  confidence?: 'suspected' | 'confirmed';
  devices?: readonly number[];
  pids?: readonly number[];
  /** Default: the time of the data at which it was first reported. */
  startMs?: number;
  /** One plain sentence, with the numbers. */
  summary: string;
  /** Plain JSON. NaN and infinities become null. */
  evidence?: Evidence;
  advice?: readonly string[];
}

/** How a detector emits findings. A key is any name that it chooses for one of them, such as `gpu0`. */
export interface DetectorContext<Evidence extends object = object> {
  /** Opens the finding with this key, or updates it while it is open. */
  report(key: string, finding: FindingDraft<Evidence>): void;
  /** It is over, and stays in the report. Does nothing unless it is open. */
  close(key: string, endMs?: number): void;
  /** It was wrong, and leaves the report. Does nothing unless it is open. */
  withdraw(key: string): void;
  /** Whether a PID belongs to the job being profiled, as far as is known. */
  isJob(pid: number): boolean;
}

/** What gpuscope gives to `Detector.start`. */
export interface RunContext<Evidence extends object = object> extends DetectorContext<Evidence> {
  /** What is known of the run so far. Every detector reads the same one, so leave it unchanged. */
  readonly run: RunState;
  /** The defaults, with the caller's laid over them. */
  readonly thresholds: Readonly<Thresholds>;
  /** The detector that it was made for. */
  readonly detector: Detector;
  /** Takes findings that have closed out of the report, where later data has shown them to be wrong. */
  withdrawClosed(isWrong: (finding: FindingOf) => boolean): void;
}

/** A detector at work on one stream or file. */
export interface DetectorRun {
  /** Called with each batch, in order, once `run` has taken it in. The batch is shared, so leave it unchanged. */
  push(batch: Batch): void;
  /** Called at the end of each of `run`'s frames. That is every row of a slow log, so it should not allocate. */
  frame?(): void;
  /** Called once, after the last batch. */
  finish?(): void;
  /** What the data so far cannot settle, with what to measure. May be called at any time. */
  undecided?(): Note[];
  /** What a card's data lacks for any verdict, such as `utilisation`. Default: all of `metrics`, if none was read. */
  lacks?(card: Card): string | undefined;
  /** Whether the job's own figures are enough to judge it by, so that no card need show it. */
  seesJob?(): boolean;
}

/** Turns batches into findings under one code. It holds no state itself, so streams can share it. */
export interface Detector<Code extends string = string> {
  readonly code: Code;
  /** What a live stream must read for it. A file may lack any of them. */
  readonly metrics: readonly Measurement[];
  /**
   * Which of its findings bear on the job's gates. `process`, the default: all but those about strangers' processes.
   * `card`: all on the job's cards, whoever causes them. `machine`: all, even if the job was never seen.
   */
  readonly scope?: 'process' | 'card' | 'machine' | undefined;
  /** gpuscope always gives a whole `RunContext`, so the parameter may be declared as one. A wrapper may give less. */
  start(context: DetectorContext & Partial<RunContext>): DetectorRun;
}
