import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { GpuscopeError } from '../../model/errors.js';
import { Destination, type DestinationOptions, writeFailed } from './destination.js';

interface Draft {
  path: string;
  descriptor: number;
}

/**
 * A file that a command produces. It is claimed early, so that a bad path is known before the work is done, and
 * takes its place only once it is whole, so that a failure leaves an earlier file as it was.
 */
export class OutputFile {
  readonly #destination: Destination;
  /** Made at the first write, so that being killed before then leaves nothing behind. */
  #draft: Draft | undefined;

  private constructor(destination: Destination) {
    this.#destination = destination;
  }

  static async open(path: string, options: DestinationOptions): Promise<OutputFile> {
    const output = new OutputFile(await Destination.claim(path, options));
    try {
      // Proves that the folder takes a new file.
      output.#openDraft();
      output.#removeDraft();
      return output;
    } catch (error) {
      output.close();
      throw writeFailed(path, error);
    }
  }

  write(content: string | Uint8Array): void {
    if (content.length === 0) return;
    try {
      const draft = this.#openDraft();
      if (draft) fs.writeFileSync(draft.descriptor, content);
      else this.#destination.write(Buffer.from(content));
    } catch (error) {
      throw writeFailed(this.#destination.path, error);
    }
  }

  /** Puts what was written in its place. If that fails, it is kept under another name, which the error gives. */
  commit(): void {
    const [draft, destination] = [this.#draft, this.#destination];
    if (!draft || destination.file === undefined) return;
    this.#draft = undefined;
    try {
      fs.closeSync(draft.descriptor);
      // Asked again, since the job may have put a file of its own there.
      destination.assertReplaceable();
      destination.release(); // Windows replaces no open file.
      fs.renameSync(draft.path, destination.file);
    } catch (cause) {
      const { message } = writeFailed(destination.path, cause);
      throw new GpuscopeError('WRITE_FAILED', `${message} The new output is in ${draft.path}.`, { cause });
    }
  }

  /** Discards what was not committed. */
  close(): void {
    this.#removeDraft();
    this.#destination.release();
  }

  #openDraft(): Draft | undefined {
    const { file } = this.#destination;
    if (this.#draft || file === undefined) return this.#draft;
    const earlier = fs.statSync(file, { throwIfNoEntry: false });
    const path = join(dirname(file), `gpuscope-${randomUUID()}.partial`);
    const descriptor = fs.openSync(path, 'wx', earlier ? 0o600 : 0o666);
    try {
      if (earlier) fs.fchmodSync(descriptor, earlier.mode & 0o777);
      if (earlier) fs.fchownSync(descriptor, process.getuid?.() === 0 ? earlier.uid : -1, earlier.gid);
    } catch {
      // Some file systems have no modes, and we may not be in the file's group.
    }
    return (this.#draft = { path, descriptor });
  }

  #removeDraft(): void {
    const draft = this.#draft;
    if (!draft) return;
    this.#draft = undefined;
    fs.closeSync(draft.descriptor);
    fs.rmSync(draft.path, { force: true });
  }
}
