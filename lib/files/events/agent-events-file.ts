import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import type { Note } from '../../model/note.js';
import { KIB, MIB } from '../../model/units.js';
import { EventDecoder } from './event-decoder.js';
import type { JobMessage } from './event-line.js';
import { removeEventsFile } from './events-file.js';

const PIECE_BYTES = 256 * KIB;
/** Agents stop writing at 16 MiB, which leaves room for gpuscope to fall behind. */
const REPLACE_AT_BYTES = 2 * MIB;

interface Generation {
  descriptor: number;
  offset: number;
  decoder: EventDecoder;
}

/** A job's GPUSCOPE_AGENT_EVENTS. Agents open it for each message, so it can be replaced by an empty file once it is read. */
export class AgentEventsFile {
  readonly path = resolve(tmpdir(), `gpuscope-agents-${randomUUID()}.jsonl`);
  readonly #buffer = Buffer.allocUnsafe(PIECE_BYTES);
  /** The file before is still read, for an agent that opened it just before it was replaced. */
  #generations: Generation[] = [];
  #warnings: Note[] = [];

  create(): void {
    this.#open(this.path);
  }

  /** The next messages, and whether more may be waiting. */
  read(): { events: JobMessage[]; more: boolean } {
    const events: JobMessage[] = [];
    for (const generation of this.#generations) {
      const readBytes = readSync(generation.descriptor, this.#buffer, 0, PIECE_BYTES, generation.offset);
      generation.offset += readBytes;
      events.push(...generation.decoder.push(this.#buffer.subarray(0, readBytes)));
      if (readBytes === PIECE_BYTES) return { events, more: true };
    }
    if ((this.#generations.at(-1)?.offset ?? 0) >= REPLACE_AT_BYTES) this.#replace();
    return { events, more: false };
  }

  /** The first complaint about its lines, if there is one. */
  warnings(): Note[] {
    return [...this.#warnings, ...this.#generations.flatMap(({ decoder }) => decoder.warnings())].slice(0, 1);
  }

  remove(): void {
    if (this.#generations.length === 0) return;
    this.#closeAllBut(0);
    removeEventsFile(this.path);
  }

  #open(path: string): void {
    const decoder = new EventDecoder('GPUSCOPE_AGENT_EVENTS');
    this.#generations.push({ descriptor: openSync(path, 'wx+', 0o600), offset: 0, decoder });
  }

  #replace(): void {
    const nextPath = `${this.path}.next`;
    this.#closeAllBut(1);
    try {
      this.#open(nextPath);
      // Windows cannot rename over a file that is open.
      if (process.platform === 'win32') rmSync(this.path, { force: true });
      renameSync(nextPath, this.path);
    } catch {
      // The next read tries again. Until then, agents write to the file that they have.
      for (const { descriptor } of this.#generations.splice(1)) closeSync(descriptor);
      rmSync(nextPath, { force: true });
    }
  }

  #closeAllBut(keptCount: number): void {
    this.#warnings = this.warnings();
    const closed = this.#generations.splice(0, this.#generations.length - keptCount);
    for (const { descriptor } of closed) closeSync(descriptor);
  }
}
