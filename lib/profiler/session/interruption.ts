import type { Connection } from '../../live/connection.js';
import { messageOf } from '../../model/errors.js';
import { ENDED_EARLY, type Note, note } from '../../model/note.js';

export function endedEarly(reason: string): Note {
  return note(
    ENDED_EARLY,
    `Sampling ended early, because ${reason}. The figures cover only the time before that.`,
  );
}

/** The reason for a fault in whatever handles a source's batches. */
export function failedWith(error: unknown): string {
  return `gpuscope failed (${messageOf(error)})`;
}

export const ABORTED = 'its signal aborted';

/** Calls `interrupt` when the signal aborts or the monitor closes. Returns the function that cancels that. */
export function onInterruption(
  connection: Connection,
  signal: AbortSignal | undefined,
  interrupt: (reason: string) => void,
): () => void {
  const onAbort = () => interrupt(ABORTED);
  const forgetClose = connection.onClose(() => interrupt('the monitor was closed'));
  signal?.addEventListener('abort', onAbort);
  return () => {
    forgetClose();
    signal?.removeEventListener('abort', onAbort);
  };
}
