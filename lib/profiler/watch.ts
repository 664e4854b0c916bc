import { MEMORY_METRICS } from '../analysis/detectors/frame-detector.js';
import type { Connection } from '../live/connection.js';
import type { ExplainOomOptions, OomExplanation } from '../model/oom.js';
import { jobStartOn, Session } from './session/session.js';
import { Subscription } from './session/subscription.js';

export interface MonitorOomOptions extends ExplainOomOptions {
  /** More processes that belong to the job, besides this one and its descendants. */
  pids?: readonly number[];
}

// Nobody reads it until something fails, and then it is brought up to date.
const DELIVER_EVERY_MS = 1000;

/** Remembers what the cards held and whether anything leaked, in bounded memory, to explain a later failure. */
export class Watch {
  readonly #session = new Session({ detectors: [] }, { figures: false });
  readonly #subscription: Subscription;

  constructor(connection: Connection) {
    const sampling = { pids: [process.pid], metrics: MEMORY_METRICS };
    const tuning = { deliverEveryMs: DELIVER_EVERY_MS, jobStart: jobStartOn(connection, false) };
    this.#subscription = new Subscription(connection, sampling, tuning, this.#session.push);
  }

  /** Resolves once it knows what the cards held at the start. */
  started(): Promise<void> {
    return this.#session.follow(this.#subscription);
  }

  /** Joins what the text of an error says to what the cards hold and held. */
  async explain(explanation: OomExplanation, jobPids: readonly number[]): Promise<OomExplanation> {
    await this.#subscription.refresh();
    return this.#session.analysis.explain(explanation, jobPids);
  }

  stop(): void {
    this.#subscription.stop();
  }
}
