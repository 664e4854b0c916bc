import { randomUUID } from 'node:crypto';
import { closeSync, fstatSync, type FSWatcher, openSync, readSync, rmSync, watch, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { type Note, note } from '../../model/note.js';
import { KIB } from '../../model/units.js';
import { EventDecoder } from './event-decoder.js';
import type { JobMessage } from './event-line.js';

const PIECE_BYTES = 64 * KIB;
/** So much of what was last read is read again, to see that it is still there. */
const OVERLAP_BYTES = 256;
/** The file starts with this, so that even a first writer who empties it is noticed. JSON ignores it. */
const FIRST_BYTES = Buffer.from(' \t');

const OVERWRITTEN = note(
  'events-overwritten',
  'The job emptied or replaced GPUSCOPE_EVENTS, so phases, steps and counters may be missing. Append to it: >> in a shell, mode "a" in Python.',
);

/** The next piece of the file. */
export interface EventsPiece {
  events: JobMessage[];
  /** When the file was last written to, by the system's clock. */
  writtenMs: number;
  readBytes: number;
  /** How much more there is to read. */
  unreadBytes: number;
}

export function removeEventsFile(path: string): void {
  try {
    rmSync(path, { force: true });
  } catch {
    // Windows refuses while a descendant has it open.
  }
}

/** A job's GPUSCOPE_EVENTS: a private temporary file, which is followed as it grows. */
export class EventsFile {
  readonly path = resolve(tmpdir(), `gpuscope-events-${randomUUID()}.jsonl`);
  readonly #decoder = new EventDecoder();
  readonly #buffer = Buffer.alloc(OVERLAP_BYTES + PIECE_BYTES);
  #descriptor: number | undefined;
  #watcher: FSWatcher | undefined;
  #onChange: (() => void) | undefined;
  #offset = FIRST_BYTES.length;
  /** What stood just before `#offset`. */
  #lastRead = FIRST_BYTES;
  #overwritten = false;

  /** Call just before the job starts, so that being killed earlier leaves nothing behind. */
  create(): void {
    this.#descriptor = openSync(this.path, 'wx+', 0o600);
    try {
      writeSync(this.#descriptor, FIRST_BYTES);
    } catch (error) {
      this.remove();
      throw error;
    }
    try {
      this.#watcher = watch(this.path, { persistent: false }, this.#onChange).on('error', () => undefined);
    } catch {
      // The system is out of watches.
    }
  }

  /** Calls back soon after a write, where the system can tell. Call it before `create`, and read on a timer too. */
  onChange(listener: () => void): void {
    this.#onChange = listener;
  }

  /** Gives nothing while there is no file. */
  read(): EventsPiece | undefined {
    if (this.#descriptor === undefined) return undefined;
    const overlap = this.#lastRead.length;
    const filled = readSync(this.#descriptor, this.#buffer, 0, overlap + PIECE_BYTES, this.#offset - overlap);
    const bytes = this.#buffer.subarray(0, filled);
    if (!bytes.subarray(0, overlap).equals(this.#lastRead)) return this.#startOver();
    const { size, mtimeMs, nlink } = fstatSync(this.#descriptor);
    this.#overwritten ||= nlink === 0;
    this.#lastRead = Buffer.from(bytes.subarray(-OVERLAP_BYTES));
    const readBytes = filled - overlap;
    this.#offset += readBytes;
    return {
      events: this.#decoder.push(bytes.subarray(overlap)),
      writtenMs: mtimeMs,
      readBytes,
      unreadBytes: readBytes > 0 ? Math.max(size - this.#offset, 0) : 0,
    };
  }

  #startOver(): EventsPiece | undefined {
    this.#overwritten = true;
    this.#offset = 0;
    this.#lastRead = Buffer.alloc(0);
    const unfinished = this.#decoder.end();
    const piece = this.read();
    return piece && { ...piece, events: [...unfinished, ...piece.events] };
  }

  /** What is left once the job has ended: an unfinished last line, and the warnings. */
  rest(): { events: JobMessage[]; warnings: Note[] } {
    const events = this.#decoder.end();
    return { events, warnings: [...this.#decoder.warnings(), ...(this.#overwritten ? [OVERWRITTEN] : [])] };
  }

  remove(): void {
    if (this.#descriptor === undefined) return;
    this.#watcher?.close();
    closeSync(this.#descriptor);
    this.#descriptor = undefined;
    removeEventsFile(this.path);
  }
}
