import { Analysis, type AnalysisOptions, type AnalysisTuning } from '../../analysis/analysis.js';
import type { Connection } from '../../live/connection.js';
import { type Batch, closingBatch, type JobEnd, type JobStart } from '../../model/batch.js';
import { messageOf } from '../../model/errors.js';
import type { FindingEvent } from '../../model/finding.js';
import { type Note, note, RECORDING_FAILED } from '../../model/note.js';
import type { Report } from '../../model/report.js';

/** Where a live session's batches come from. Whatever goes wrong in it becomes its `interruption`. */
export interface BatchSource {
  /** Why it ended before it was stopped; null if it did not. */
  readonly interruption: Note | null;
  /** Resolves once the session has the first reading, which is the baseline. */
  started(): Promise<void>;
  /** Gives the session what it still holds. It may be called again. */
  stop(): unknown;
}

/** Keeps a session's batches. A failure to write comes out of `close`. */
export interface BatchStore {
  write(batch: Batch): Promise<void>;
  close(): Promise<void>;
}

/** What one profile measures with. */
export interface ProfileSession {
  /** Where its marks go and, if others' go there too, what tells them apart. */
  readonly channel: number;
  readonly scope?: number;
  /** Settles once its recording has been closed. */
  readonly recorded?: Promise<void> | undefined;
  readonly interruption: Note | null;
  /** Resolves once the baseline has been read. */
  started(): Promise<void>;
  finish(jobEnd: JobEnd): Promise<Report>;
}

export interface SessionSetup extends AnalysisTuning {
  /** Sees each batch of readings, once it has been analysed. */
  onBatch?: ((batch: Batch) => void) | undefined;
  onFinding?: ((event: FindingEvent) => void) | undefined;
}

/** What gpuscope knows as it starts to measure a job on a connection. */
export function jobStartOn({ cards, opening }: Connection, spawned: boolean): JobStart {
  return { spawned, unwatchedCards: opening.state.cards.length - cards.length };
}

/**
 * One run, from its first batch to its report. All that is known of it passes through `push`, how it ended too,
 * so its recording gives the same report, and nothing is added to a report afterwards.
 */
export class Session {
  readonly analysis: Analysis;
  /** Set it before the first batch, to have the run recorded. */
  store: BatchStore | undefined;
  readonly #setup: SessionSetup;
  #source: BatchSource | undefined;

  constructor(options: AnalysisOptions, setup: SessionSetup = {}) {
    this.analysis = new Analysis(options, setup);
    this.#setup = setup;
  }

  readonly push = (batch: Batch): void => {
    this.#keep(batch);
    this.#setup.onBatch?.(batch);
  };

  /** Takes its batches from a source that was made with `push`. Resolves once the baseline has been read. */
  async follow(source: BatchSource): Promise<void> {
    this.#source = source;
    await source.started();
  }

  /** Stops the source, records how the run ended, and reports. */
  async finish(jobEnd?: JobEnd, warnings: readonly Note[] = []): Promise<Report> {
    await this.#source?.stop();
    const { simulated } = this.analysis.run;
    const lastWarnings = [this.#source?.interruption ?? [], warnings].flat();
    if (jobEnd || lastWarnings.length > 0) this.#keep(closingBatch(simulated, lastWarnings, jobEnd));
    await this.store?.close().catch((error: unknown) => {
      this.analysis.push(closingBatch(simulated, [note(RECORDING_FAILED, messageOf(error))]));
    });
    this.#tell(this.analysis.finish());
    return this.analysis.report();
  }

  #keep(batch: Batch): void {
    this.store?.write(batch).catch(() => undefined);
    this.#tell(this.analysis.push(batch));
  }

  #tell(events: readonly FindingEvent[]): void {
    for (const event of events) this.#setup.onFinding?.(event);
  }
}
