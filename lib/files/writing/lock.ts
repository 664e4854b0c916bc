import { createHash } from 'node:crypto';
import { createServer } from 'node:net';

// Versions of Node pad a shorter abstract name differently, and would not see each other's locks.
// Bun refuses a name of the full length.
const SOCKET_NAME_BYTES = process.versions.bun ? 107 : 108;

const heldHere = new Set<string>();

/** Takes a lock within this thread. Gives the function that releases it, or null if it is held. */
export function lockLocally(key: string): (() => void) | null {
  if (heldHere.has(key)) return null;
  heldHere.add(key);
  return () => void heldHere.delete(key);
}

/**
 * Takes a lock among the processes of this machine. Node has no `flock`, and a lock file would outlive SIGKILL, so
 * the lock is the name of an abstract socket or a named pipe. Where neither can be made, it holds only locally.
 */
export async function lock(key: string): Promise<(() => void) | null> {
  const unlockLocally = lockLocally(key);
  if (!unlockLocally) return null;
  const name = `gpuscope-${createHash('sha256').update(key).digest('hex')}`;
  const path =
    process.platform === 'win32' ? `\\\\.\\pipe\\${name}` : `\0${name}`.padEnd(SOCKET_NAME_BYTES, '-');
  const server = createServer((socket) => socket.destroy()).unref();
  const error = await new Promise<unknown>((resolve) => {
    server.on('error', resolve).listen({ path, exclusive: true }, () => resolve(undefined));
  }).catch((thrown: unknown) => thrown);
  const unlock = () => {
    unlockLocally();
    if (!error) server.close();
  };
  if ((error as NodeJS.ErrnoException | undefined)?.code !== 'EADDRINUSE') return unlock;
  unlock();
  return null;
}
