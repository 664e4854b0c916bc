import { execFile } from 'node:child_process';
import { readdir, readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { readProcessStatus, type SystemProcess } from '../../live/process-status.js';

/** How long a job has to end by itself once it is asked to. */
const GRACE_MS = 5000;
/** A process that is stuck in the driver outlives SIGKILL. */
const LONGEST_KILL_MS = 2000;
const LOOK_EVERY_MS = 50;

const execute = promisify(execFile);

async function listProcesses(): Promise<SystemProcess[]> {
  if (process.platform === 'linux')
    return (await readdir('/proc')).flatMap(
      (name) => (/^\d+$/.test(name) && readProcessStatus(Number(name))) || [],
    );
  const { stdout } = await execute('ps', ['-A', '-o', 'pid=,ppid=,stat=,lstart=']);
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +[^Z ]\S* +(.*)$/gm)].map(
    ([, pid, parentPid, started = '']) => ({
      pid: Number(pid),
      parentPid: Number(parentPid),
      started,
    }),
  );
}

/** A job's processes: its descendants, and on Linux those that have lost their parent but still carry its variable. */
class ProcessTree {
  readonly #rootPid: number;
  readonly #variable: string | undefined;
  /** Whether each process that was seen is the job's, by its PID and start, since PIDs are reused. */
  readonly #isMember = new Map<string, boolean>();

  constructor(rootPid: number, variable: string | undefined) {
    this.#rootPid = rootPid;
    this.#variable = variable;
  }

  async living(): Promise<number[]> {
    const isFirstLook = this.#isMember.size === 0;
    const keyOf = ({ pid, started }: SystemProcess) => `${pid} ${started}`;
    const all = await listProcesses();
    for (const listed of all.filter((each) => !this.#isMember.has(keyOf(each)))) {
      const isRoot = isFirstLook && listed.pid === this.#rootPid;
      this.#isMember.set(keyOf(listed), isRoot || (await this.#carriesVariable(listed.pid)));
    }
    const members = new Set(all.filter((listed) => this.#isMember.get(keyOf(listed))));
    // A set's loop also visits what is added during it.
    for (const member of members) {
      this.#isMember.set(keyOf(member), true);
      for (const listed of all) if (listed.parentPid === member.pid) members.add(listed);
    }
    return [...members].map(({ pid }) => pid);
  }

  async #carriesVariable(pid: number): Promise<boolean> {
    const environment = await readFile(`/proc/${pid}/environ`, 'utf8').catch(() => '');
    return this.#variable !== undefined && environment.split('\0').includes(this.#variable);
  }
}

function signalAll(pids: readonly number[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch {
      // It has just ended, or is another user's.
    }
  }
}

/** Ends a job and all that it started: by SIGTERM and, `GRACE_MS` later, SIGKILL. `variable` is an entry of its environment that no other job has. */
export async function endProcessTree(rootPid: number, variable: string | undefined): Promise<void> {
  // Windows has no way to ask a console program to end.
  if (process.platform === 'win32') {
    await execute('taskkill', ['/pid', String(rootPid), '/t', '/f']);
    return;
  }
  const tree = new ProcessTree(rootPid, variable);
  let pids = await tree.living();
  signalAll(pids, 'SIGTERM');
  // A stopped process acts on it only once it runs again.
  signalAll(pids, 'SIGCONT');
  const killAtMs = performance.now() + GRACE_MS;
  while (pids.length > 0 && performance.now() < killAtMs + LONGEST_KILL_MS) {
    await sleep(LOOK_EVERY_MS);
    pids = await tree.living();
    if (performance.now() >= killAtMs) signalAll(pids, 'SIGKILL');
  }
}
