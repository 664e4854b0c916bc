// What a snapshot cannot show, so that its report claims no more than it holds.
import { LOG_CUT, note, type Note, SNAPSHOT, SNAPSHOT_RAN_OUT } from '../../model/note.js';
import { formatBytes } from '../../model/units.js';
import { NO_STACK } from './stacks.js';
import type { Trace } from './trace.js';

const RECORD = 'Call torch.cuda.memory._record_memory_history() at the start of the job';

export const ABORTED = note(LOG_CUT, 'The snapshot was not read to its end, so nothing is known of it.');
export const HAS_MORE = note(
  'snapshot-followed',
  'The file goes on after the snapshot, and the rest was not read. Give each snapshot a file of its own.',
);
export const IS_SNAPSHOT = note(
  SNAPSHOT,
  "A snapshot shows only PyTorch's allocator in one process, so it cannot clear a job, and its cards are numbered as CUDA does. For the whole card and the whole job, use `gpuscope run`.",
);

function failureNote({ failure, failures }: Trace): string | undefined {
  if (!failure) return undefined;
  const { requestedBytes, freeBytes } = failure;
  return [
    failures > 1 ? `PyTorch ran out of memory ${failures} times, last` : 'PyTorch ran out of memory',
    requestedBytes === null ? '' : ` on a request for ${formatBytes(requestedBytes)}`,
    freeBytes === null ? '' : `, with ${formatBytes(freeBytes)} free on the card`,
    '. For the cause, give the text of the error to `gpuscope explain`.',
  ].join('');
}

/** A snapshot that was told to keep no history still has its latest event. */
export function historyNotes(traces: readonly Trace[]): Note[] {
  if (traces.length === 0 || traces.some(({ length }) => length > 1)) return [];
  const message = `The snapshot has no history, so the true peak and what grew are unknown. ${RECORD}.`;
  return [note('snapshot-no-history', message)];
}

/** `trace` is that of CUDA's card `device`. */
export function cardNotes(device: number, trace: Trace): Note[] {
  const { length, hasClock, agreesWithEnd, atEnd } = trace;
  const unplacedBytes = atEnd.byStack.get(NO_STACK)?.bytes ?? 0;
  const messages = {
    [SNAPSHOT_RAN_OUT]: failureNote(trace),
    'snapshot-no-clock':
      length > 0 &&
      !hasClock &&
      "The snapshot's history has no clock, as before PyTorch 2.2, so there are no rates or charts.",
    'snapshot-inconsistent':
      !agreesWithEnd &&
      "The snapshot's history does not lead to the blocks that it shows, so its peak and its growth may be wrong. Dump it again while the history is being recorded, with no action skipped.",
    'snapshot-no-stacks':
      length > 1 &&
      unplacedBytes > atEnd.bytes / 2 &&
      `${formatBytes(unplacedBytes)} of the ${formatBytes(atEnd.bytes)} that is live has no stack. ${RECORD}, before the model is made; gradients have a stack only with stacks="all".`,
  };
  return Object.entries(messages).flatMap(([code, message]) =>
    message ? note(code, message, [device]) : [],
  );
}
