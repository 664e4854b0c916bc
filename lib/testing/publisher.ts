import { rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { GpuscopeError, messageOf } from '../model/errors.js';
import { SimulatorClient } from './simulator-client.js';
import { Encoder } from './encoder.js';

const CLOSED_GENERATION = 2 ** 32 - 1;

/** Keeps a machine's clock, and hands the library a whole new description of it after each change. */
export class Publisher {
  readonly client: SimulatorClient;
  readonly startMs: number;
  readonly #library: string;
  readonly #describe: (out: Encoder, nowMs: number) => void;
  #generation = 0;
  #changeMs: number | null = null;

  constructor(library: string, describe: (out: Encoder, nowMs: number) => void) {
    this.#library = library;
    this.#describe = describe;
    this.client = new SimulatorClient(library);
    this.client.ask('elapsedMs'); // The first command is slow: it maps the state.
    this.startMs = performance.timeOrigin + performance.now();
    this.client.ask('start', this.startMs);
  }

  /** Like `change`, for the first description: its time is zero. */
  start(build: () => void): void {
    this.#changeAt(0, build);
  }

  get elapsedMs(): number {
    return this.client.askNumber('elapsedMs');
  }

  get closed(): boolean {
    return this.#generation === CLOSED_GENERATION;
  }

  checkOpen(): void {
    if (this.closed) {
      throw new GpuscopeError('CLOSED', 'This simulated machine is closed. Call simulate() for another.');
    }
  }

  /** Changes within a change share its time, and are published with it. */
  change<Result>(apply: (nowMs: number) => Result): Result {
    this.checkOpen();
    return this.#changeMs === null ? this.#changeAt(this.elapsedMs, apply) : apply(this.#changeMs);
  }

  /** From now on every call returns at once, saying that no driver is loaded. */
  close(): void {
    this.#generation = CLOSED_GENERATION;
    this.client.ask('publish', CLOSED_GENERATION);
  }

  #changeAt<Result>(nowMs: number, apply: (nowMs: number) => Result): Result {
    this.#changeMs = nowMs;
    try {
      return apply(nowMs);
    } finally {
      this.#changeMs = null;
      if (!this.closed) this.#publish(nowMs);
    }
  }

  #publish(nowMs: number): void {
    const fileOf = (generation: number) => join(dirname(this.#library), `world-${generation}`);
    const out = new Encoder();
    this.#describe(out, nowMs);
    try {
      writeFileSync(fileOf(this.#generation + 1), out.finish());
    } catch (error) {
      const message = `Cannot update the simulated machine: ${messageOf(error)}. Its folder must stay writable.`;
      throw new GpuscopeError('WRITE_FAILED', message, { cause: error });
    }
    if (this.client.askNumber('publish', ++this.#generation) !== 1) {
      throw new GpuscopeError(
        'NO_ADDON',
        "The simulator's library is from another version of gpuscope. Rebuild or reinstall the package.",
      );
    }
    rmSync(fileOf(this.#generation - 1), { force: true });
  }
}
