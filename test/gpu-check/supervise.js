import { fork } from 'node:child_process';

/** @import { Entry } from './judge.js' */

const HAS_GROUPS = process.platform !== 'win32';
/** A process that is stuck in the driver cannot be killed, and must not be waited for. */
const DYING_MS = 3000;
const KEPT_CHARACTERS = 2000;

/**
 * Runs a step in a process group of its own, until it ends, its deadline passes or the signal aborts. Only that
 * group is ever killed. Resolves with what went wrong, or null.
 * @param {import('./rig.js').Order} order
 * @param {{ env: NodeJS.ProcessEnv, signal: AbortSignal, onEntry: (entry: Entry) => void }} options
 * @returns {Promise<string | null>}
 */
export function supervise(order, { env, signal, onEntry }) {
  const limitMs = order.deadlineMs - Date.now();
  const child = fork(new URL('step-process.js', import.meta.url), [JSON.stringify(order)], {
    env,
    detached: HAS_GROUPS,
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  let stderr = '';
  child.stderr?.on('data', (text) => (stderr = (stderr + String(text)).slice(-KEPT_CHARACTERS)));
  child.on('message', (entry) => onEntry(/** @type {Entry} */ (entry)));

  const kill = () => {
    try {
      if (HAS_GROUPS && child.pid) process.kill(-child.pid, 'SIGKILL');
      else child.kill('SIGKILL');
    } catch {
      // The group has already gone.
    }
  };

  return new Promise((resolve) => {
    /** @type {string | undefined} */
    let stopped;
    /** @param {string | null} problem */
    const finish = (problem) => {
      clearTimeout(timer);
      signal.removeEventListener('abort', interrupt);
      resolve(problem);
    };
    /** @param {string} why */
    const stop = (why) => {
      stopped = why;
      kill();
      clearTimeout(timer);
      timer = setTimeout(() => finish(`${why}, and could not be killed`), DYING_MS);
    };
    const interrupt = () => stop('it was interrupted');
    let timer = setTimeout(() => stop(`it passed its limit of ${Math.round(limitMs / 1000)} s`), limitMs);
    signal.addEventListener('abort', interrupt);
    child.on('error', (error) => finish(error.message));
    child.on('exit', kill);
    child.on('close', (code, killedBy) => {
      finish(
        stopped ?? (code === 0 ? null : `its process died (${killedBy ?? code ?? ''}) ${stderr}`.trim()),
      );
    });
  });
}
