import * as fs from 'node:fs';
import { basename, dirname, isAbsolute, join, sep } from 'node:path';
import { GpuscopeError, messageOf } from '../../model/errors.js';
import { lock, lockLocally } from './lock.js';

export interface DestinationOptions {
  /** Allows replacing a file with other contents. */
  overwrite?: boolean;
  /** Paths and descriptors of what the work reads. These are never written. */
  inputs?: Iterable<string | URL | number>;
  /** Whether a file is an earlier output of the same kind, which needs no `overwrite`. */
  isEarlierOutput?: (path: string) => boolean;
}

const CURES: Record<string, string> = {
  ENOENT: 'Create its folder first.',
  EISDIR: 'Name a file, not a folder.',
  ENOSPC: 'Free some space, or use another disk.',
  EDQUOT: 'Free some of your quota, or use another disk.',
};
const OWN_DESCRIPTOR = new RegExp(`^/(?:dev|proc/${process.pid}(?:/task/\\d+)?)/fd/(\\d+)$`);
const RETRY_MS = 2;

/** The error for a failed write. `kept` is a sentence that says what survives. */
export function writeFailed(path: string, cause: unknown, kept = ''): GpuscopeError {
  if (cause instanceof GpuscopeError) return cause;
  const cure = CURES[(cause as NodeJS.ErrnoException).code ?? ''] ?? 'Choose a path that you can write to.';
  return new GpuscopeError('WRITE_FAILED', `Cannot write ${path} (${messageOf(cause)}). ${kept}${cure}`, {
    cause,
  });
}

function keyOf({ dev, ino }: fs.BigIntStats): string {
  return `${dev}:${ino}`;
}

function isSameFile(stats: fs.BigIntStats, other: string | URL | number): boolean {
  try {
    const options = { bigint: true } as const;
    return (
      keyOf(stats) ===
      keyOf(typeof other === 'number' ? fs.fstatSync(other, options) : fs.statSync(other, options))
    );
  } catch {
    return false; // It names no file.
  }
}

/** Like `realpath`, but the last link may dangle, and a name for one of our descriptors is left as that. */
function followLinks(path: string): string {
  const real = join(fs.realpathSync.native(dirname(path)), basename(path));
  if (OWN_DESCRIPTOR.test(real) || !fs.lstatSync(real, { throwIfNoEntry: false })?.isSymbolicLink())
    return real;
  const link = fs.readlinkSync(real);
  // Not `join`, which would cancel a `..` against a link before it.
  return followLinks(isAbsolute(link) ? link : dirname(real) + sep + link);
}

/** Where an output goes: checked so that no file is lost, and held against other writers until it is released. */
export class Destination {
  readonly path: string;
  /** The regular file that the path leads to. Undefined for a pipe, a device or a descriptor. */
  file: string | undefined;
  /** Undefined while `file` does not exist. Nothing has been truncated. */
  descriptor: number | undefined;
  readonly #options: DestinationOptions;
  readonly #unlocks: (() => void)[] = [];
  #borrowed = false;

  private constructor(path: string, options: DestinationOptions) {
    this.path = path;
    this.#options = options;
  }

  /** Rejects with `BAD_OPTION` for an input, and with `WRITE_FAILED` for whatever else forbids writing. */
  static async claim(path: string, options: DestinationOptions): Promise<Destination> {
    const destination = new Destination(path, options);
    try {
      await destination.#claim();
      return destination;
    } catch (error) {
      destination.release();
      throw writeFailed(path, error);
    }
  }

  /** Opens `file` to write it in place. From then on the file is held and its name is not, so it may be moved. */
  async openInPlace(): Promise<void> {
    if (this.file === undefined) return;
    if (this.descriptor === undefined) {
      this.descriptor = fs.openSync(this.file, 'wx');
      this.#hold(await lock(keyOf(fs.fstatSync(this.descriptor, { bigint: true }))));
    }
    this.#unlocks.shift()?.();
  }

  /** Throws unless what is now at the path may be replaced, and gives its attributes. */
  assertReplaceable(): fs.Stats | undefined {
    const { overwrite, isEarlierOutput } = this.#options;
    const path = this.file ?? this.path;
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    if (!stats) return undefined;
    // Checked by hand, since root could write it.
    if ((stats.mode & 0o222) === 0) this.#refuse('is read-only. Choose another path, or make it writable.');
    if (overwrite || (stats.isFile() && (stats.size === 0 || isEarlierOutput?.(path)))) return stats;
    const holds = isEarlierOutput ? 'holds something other than an earlier output of this kind' : 'exists';
    this.#refuse(`${holds}. Choose another path, or have it overwritten with --overwrite (overwrite: true).`);
  }

  /** Writes all of the bytes to the descriptor. */
  write(bytes: Uint8Array): void {
    for (let written = 0; written < bytes.length;) {
      try {
        written += fs.writeSync(this.descriptor ?? -1, bytes, written);
      } catch (error) {
        // A socket that we inherited may be non-blocking.
        if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') throw error;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MS);
      }
    }
  }

  /** Closes the descriptor and drops the locks. It may be called again. */
  release(): void {
    const { descriptor } = this;
    this.descriptor = undefined;
    for (const unlock of this.#unlocks.splice(0)) unlock();
    if (descriptor !== undefined && !this.#borrowed) fs.closeSync(descriptor);
  }

  async #claim(): Promise<void> {
    const { path } = this;
    if (path.endsWith('/') || path.endsWith(sep)) this.#refuse('is a folder. Name a file in it.');
    const stats = fs.statSync(path, { bigint: true, throwIfNoEntry: false });
    // Terminals and /dev/null can be shared, and a socket's two directions are separate.
    if (stats && !stats.isCharacterDevice() && !stats.isSocket()) this.#assertNotInput(stats);
    const real = !stats || stats.isFile() || stats.isSocket() ? followLinks(path) : undefined;
    const inherited = OWN_DESCRIPTOR.exec(real ?? '')?.[1];
    if (inherited === undefined && real !== undefined && !stats?.isSocket()) return this.#claimFile(real);

    if (stats?.isBlockDevice()) this.assertReplaceable();
    if (stats && !stats.isCharacterDevice()) this.#hold(lockLocally(keyOf(stats)));
    // Opening /dev/stdout again would write over what a redirection's file already holds.
    this.#borrowed = inherited !== undefined;
    this.descriptor = this.#borrowed ? Number(inherited) : fs.openSync(path, fs.constants.O_WRONLY);
    if (this.#borrowed) fs.writeSync(this.descriptor, ''); // Fails now if it is not open for writing.
  }

  async #claimFile(file: string): Promise<void> {
    this.file = file;
    const name = process.platform === 'linux' ? basename(file) : basename(file).toLowerCase();
    this.#hold(await lock(`${keyOf(fs.statSync(dirname(file), { bigint: true }))}/${name}`));
    if (!fs.existsSync(file)) return;
    this.descriptor = fs.openSync(file, fs.constants.O_WRONLY);
    const stats = fs.fstatSync(this.descriptor, { bigint: true });
    if ([1, 2].some((stream) => isSameFile(stats, stream)))
      this.#refuse('is also where standard output or error goes. Give each its own file.');
    this.#hold(await lock(keyOf(stats)));
    this.assertReplaceable();
  }

  #assertNotInput(stats: fs.BigIntStats): void {
    for (const input of this.#options.inputs ?? []) {
      if (!isSameFile(stats, input)) continue;
      throw new GpuscopeError(
        'BAD_OPTION',
        `${this.path} is also an input. Choose another name for the output.`,
      );
    }
  }

  #hold(unlock: (() => void) | null): void {
    if (!unlock)
      this.#refuse('is already being written, by this or another gpuscope. Give each output its own file.');
    this.#unlocks.push(unlock);
  }

  #refuse(reason: string): never {
    throw new GpuscopeError('WRITE_FAILED', `${this.path} ${reason}`);
  }
}
