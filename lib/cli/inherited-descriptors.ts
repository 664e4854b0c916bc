import { lstatSync, readdirSync, readlinkSync } from 'node:fs';

/** What each of a process's descriptors above 2 leads to, as far as Linux will say. */
function descriptorsOf(pid: number | 'self'): [descriptor: number, target: string][] {
  const attempt = <Result>(read: () => Result[]) => {
    try {
      return read();
    } catch {
      return [];
    }
  };
  return attempt(() => readdirSync(`/proc/${pid}/fd`)).flatMap((name) =>
    attempt<[number, string]>(() =>
      Number(name) > 2 ? [[Number(name), readlinkSync(`/proc/${pid}/fd/${name}`)]] : [],
    ),
  );
}

/**
 * The descriptors above 2 that this process was started with. Call it before anything is opened.
 *
 * Node marks them close-on-exec like its own, so they are told apart by kind. Its own are event queues, and pipes
 * of which it has both ends. Make's job server is such a pipe too, but the parent has that one as well.
 */
export function inheritedDescriptors(): number[] {
  const open = descriptorsOf('self');
  const parents = new Set(descriptorsOf(process.ppid).map(([, target]) => target));
  const isWritten = (descriptor: number) => (lstatSync(`/proc/self/fd/${descriptor}`).mode & 0o200) !== 0;
  const isNodes = ([descriptor, target]: [number, string]) =>
    target.startsWith('anon_inode:') ||
    (target.startsWith('pipe:') &&
      !parents.has(target) &&
      open.some(([other, same]) => same === target && isWritten(other) !== isWritten(descriptor)));
  return open.filter((entry) => !isNodes(entry)).map(([descriptor]) => descriptor);
}
