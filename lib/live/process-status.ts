import { readFileSync } from 'node:fs';

export interface SystemProcess {
  pid: number;
  parentPid: number;
  /** When it started, in the system's own terms. With the PID, it tells one process from the next. */
  started: string;
}

/** Where the start time is among the fields that follow the name in /proc/PID/stat. */
const START_FIELD = 19;
const THREADS_FIELD = 17;

/** On Linux: a process that has not ended, or else undefined. */
export function readProcessStatus(pid: number): SystemProcess | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    // A process whose first thread has ended shows as a zombie while its others still run.
    if (fields[0] === 'Z' && Number(fields[THREADS_FIELD]) <= 1) return undefined;
    return { pid, parentPid: Number(fields[1]), started: fields[START_FIELD] ?? '' };
  } catch {
    return undefined;
  }
}

export function isRunning(pid: number): boolean {
  if (process.platform === 'linux') return readProcessStatus(pid) !== undefined;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
