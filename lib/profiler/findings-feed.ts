import { Analysis, type AnalysisOptions } from '../analysis/analysis.js';
import { BatchFeed } from '../live/batch-feed.js';
import type { Connection } from '../live/connection.js';
import type { Feed } from '../live/live-stream.js';
import type { FindingEvent } from '../model/finding.js';
import type { StreamOptions } from '../model/sampling.js';

export interface FindingsOptions<Code extends string = string> extends StreamOptions, AnalysisOptions<Code> {}

// Detectors judge by the second, so smaller batches would only cost more.
const DELIVER_EVERY_MS = 1000;
const DEFAULT_SPACING = {
  // A real driver's budget gives eight cards one a second.
  listSpacingMs: 500,
  // Power, the costly sensor, then goes with utilisation, and every frame still has a reading.
  sensorSpacingMs: 200,
};

/** Runs the detectors whether or not anyone reads, so that a slow consumer misses no open or close. */
export class FindingsFeed implements Feed<FindingEvent> {
  readonly #analysis: Analysis;
  readonly #batches: BatchFeed;
  readonly #stopPump: () => void;
  #unread: FindingEvent[] = [];
  #failure: { error: unknown } | undefined;

  constructor(connection: Connection, options: FindingsOptions) {
    this.#analysis = new Analysis(options, {
      figures: false,
      // A stream has no report to note it in, and the other detectors' findings must keep coming.
      onDetectorFailure: ({ message }) => process.emitWarning(message, 'GpuscopeWarning'),
    });
    this.#batches = new BatchFeed(
      connection,
      { ...options, metrics: options.metrics ?? this.#analysis.metrics },
      {
        faults: true,
        ...(options.intervalMs === undefined && DEFAULT_SPACING),
        deliverEveryMs: DELIVER_EVERY_MS,
        patienceMs: 2 * DELIVER_EVERY_MS,
      },
    );
    this.#stopPump = this.#batches.pump(
      (batch) => this.#queue(this.#analysis.push(batch)),
      (error) => (this.#failure ??= { error }),
    );
  }

  take(): FindingEvent | undefined {
    if (this.#unread.length === 0 && this.#failure) throw this.#failure.error;
    return this.#unread.shift();
  }

  end(): FindingEvent[] {
    this.#stopPump();
    const last = this.#batches.end();
    if (last) this.#queue(this.#analysis.push(last));
    return this.#unread;
  }

  // An unread update is outdated by any later event about the same finding.
  #queue(events: FindingEvent[]): void {
    for (const event of events) {
      this.#unread = this.#unread.filter(
        ({ type, finding }) => type !== 'updated' || finding.id !== event.finding.id,
      );
      this.#unread.push(event);
    }
  }
}
