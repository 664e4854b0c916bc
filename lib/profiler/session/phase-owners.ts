import { MOST_OPEN_PHASES } from '../../analysis/state/phases.js';
import type { JobEvent, JobMessage } from '../../files/events/event-line.js';
import { isRunning } from '../../live/process-status.js';

/** The processes that have a phase open, so that the phase can end when its process does. */
export class PhaseOwners {
  /** Whether each is known to be a real process: a job may give any number as its `pid`, such as its rank. */
  readonly #isReal = new Map<number, boolean>();

  follow(events: readonly JobMessage[]): void {
    for (const event of events) {
      if (event.kind !== 'phase' || event.pid === null || event.value !== null) continue;
      if (event.name === '') this.#isReal.delete(event.pid);
      else if (!this.#isReal.has(event.pid) && this.#isReal.size < MOST_OPEN_PHASES)
        this.#isReal.set(event.pid, isRunning(event.pid));
    }
  }

  /** The events that end the phases of those that have ended. `jobPids` are known to be real. */
  takeEnded(jobPids: readonly number[]): JobEvent[] {
    const ended = [...this.#isReal].filter(
      ([pid, isReal]) => (isReal || jobPids.includes(pid)) && !isRunning(pid),
    );
    return ended.map(([pid]) => {
      this.#isReal.delete(pid);
      return { kind: 'phase', name: '', value: null, pid, timeMs: Date.now(), uuid: null, cudaIndex: null };
    });
  }
}
