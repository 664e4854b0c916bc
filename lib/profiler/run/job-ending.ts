import { explainOom } from '../../analysis/detectors/out-of-memory/explain.js';
import { survivedUpTo } from '../../analysis/detectors/out-of-memory/survival.js';
import { messageOf } from '../../model/errors.js';
import { NOT_MEASURED, type Note, note } from '../../model/note.js';
import type { ExplainOomOptions, OomExplanation } from '../../model/oom.js';
import { formatBytes } from '../../model/units.js';
import type { JobExit, JobProcess, JobTail } from './job-process.js';

/** Whoever sent one of these ended the job, whatever errors it had survived. */
const STOP_SIGNALS: readonly (string | null)[] = ['SIGINT', 'SIGTERM', 'SIGHUP'];
const LIKELY_ERROR = /out.?of.?(?:\w{1,8}.?)?memory|to allocate|alloc(?:ation)?.failed|resource.?exhausted/gi;
const LEAD_CHARACTERS = 2 ** 20;

/** How a job ended, as plain data. */
export interface JobEnding extends JobExit {
  /** The error that ended it, explained from its text alone. */
  oom: OomExplanation | null;
  notes: Note[];
}

/** Reading a whole tail closely takes seconds, so it starts a little before the end, or before the last likely error. */
function worthReading(text: string): string {
  let end = text.length;
  for (const { index } of text.matchAll(LIKELY_ERROR)) end = index;
  return text.slice(Math.max(end - LEAD_CHARACTERS, 0));
}

function survivalNote({ requestedBytes }: OomExplanation): Note {
  const request = requestedBytes === null ? '' : ` (it asked for ${formatBytes(requestedBytes)})`;
  return note(
    'oom-survived',
    `The job ran out of GPU memory earlier${request} and went on. Something else ended it.`,
  );
}

function readErrors(
  wasStopped: boolean,
  tail: JobTail,
  options: ExplainOomOptions,
): Pick<JobEnding, 'oom' | 'notes'> {
  const text = worthReading(tail.stderr?.toString() ?? '');
  const anywhere = explainOom(text, options);
  if (!anywhere) return { oom: null, notes: [] };
  const from = wasStopped ? text.length : survivedUpTo(text, tail.mixesBufferedOutput);
  const oom = from === 0 ? anywhere : explainOom(text.slice(from), options);
  return { oom, notes: oom ? [] : [survivalNote(anywhere)] };
}

/** Says what ended a job that has exited. It never rejects. */
export async function endingOf(
  job: JobProcess,
  tail: JobTail,
  options: ExplainOomOptions,
  stoppedByUs: boolean,
): Promise<JobEnding> {
  const exit = await job.exited;
  const wasStopped = stoppedByUs || STOP_SIGNALS.includes(exit.signal);
  try {
    const { oom, notes } =
      exit.exitCode === 0 ? { oom: null, notes: [] } : readErrors(wasStopped, tail, options);
    return { ...exit, oom, notes: [...job.notes, ...notes] };
  } catch (error) {
    const unread = note(NOT_MEASURED, `The job's standard error could not be read: ${messageOf(error)}`);
    return { ...exit, oom: null, notes: [...job.notes, unread] };
  }
}
