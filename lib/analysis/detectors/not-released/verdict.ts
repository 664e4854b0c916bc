import type { NotReleasedEvidence } from '../../../model/memory-evidence.js';
import type { Holder } from '../../state/holder.js';
import type { CardProcess } from '../../state/process.js';
import type { RunState } from '../../state/run-state.js';
import { measuredMemory } from '../shared/measured-memory.js';
import { LEAST_READINGS } from '../shared/needs.js';
import type { Thresholds } from '../thresholds.js';
import type { Idleness } from './idleness.js';

/** Programs that hold memory in order to wait: model servers. */
const WAITS_BY_DESIGN = /serve|vllm|llama|triton|sglang|uvicorn|gunicorn|text-gen|comfy/i;
/** Processes that only ever run under a parent of their own program. */
const NEEDS_A_PARENT = /enginecor|worker|^pt_|^ray::/i;

/** The shares of `notReleasedIdleMs` that it takes where a process was seen to lose its parent, and where one is missing. */
const SEEN_SHARE = 1 / 6;
const INFERRED_SHARE = 1 / 3;
/** A process that has worked is taken to have finished after this many times `notReleasedIdleMs`. */
const FINISHED_FACTOR = 2;
/** Idleness must be this many times the longest pause so far, or it may only be the next. */
const PAUSE_FACTOR = 3;

/** Memory is all but freed when under this share of it is live. */
const LIVE_SHARE = 0.1;

export interface IdleVerdict {
  kind: NotReleasedEvidence['holder'];
  severity: 'info' | 'warning';
  confidence: 'suspected' | 'confirmed';
}

const SEEN_ORPHANED: IdleVerdict = { kind: 'orphan', severity: 'warning', confidence: 'confirmed' };
const LIKELY_ORPHAN: IdleVerdict = { kind: 'orphan', severity: 'warning', confidence: 'suspected' };
/** Ranks that wait for a dead peer read as busy, but so does a job that was detached on purpose. */
export const BUSY_ORPHAN: IdleVerdict = { kind: 'orphan', severity: 'info', confidence: 'suspected' };
const FINISHED: IdleVerdict = { kind: 'idle', severity: 'warning', confidence: 'suspected' };
const WAITING: IdleVerdict = { kind: 'idle', severity: 'info', confidence: 'suspected' };
/** Nearly all of it is cache, with the model gone or still loaded. */
const ONLY_CACHE: IdleVerdict = { kind: 'idle', severity: 'warning', confidence: 'confirmed' };
const MOSTLY_CACHE: IdleVerdict = { kind: 'idle', severity: 'info', confidence: 'confirmed' };
const LEFT_BEHIND: IdleVerdict = { kind: 'unlisted', severity: 'warning', confidence: 'suspected' };
const UNACCOUNTED: IdleVerdict = { kind: 'unlisted', severity: 'info', confidence: 'suspected' };

/** What an idle holder's idleness means, if anything yet. */
export function judge(
  holder: Holder,
  idleness: Idleness,
  run: RunState,
  thresholds: Thresholds,
): IdleVerdict | null {
  const { idleMs, longestPauseMs, readings } = idleness;
  const waitMs = thresholds.notReleasedIdleMs;
  const { process, card } = holder;
  if (readings < LEAST_READINGS || idleMs < SEEN_SHARE * waitMs) {
    const reparented = process && process.parentPid !== process.firstParentPid;
    return reparented && orphanVerdict(process, run) ? BUSY_ORPHAN : null;
  }
  // A server's worker waits for requests too, but none can reach it once its parent has gone.
  if (process && (!idleness.serves || NEEDS_A_PARENT.test(process.name ?? ''))) {
    const orphan = orphanVerdict(process, run);
    if (
      orphan &&
      idleMs >=
        Math.max(
          waitMs * (orphan === SEEN_ORPHANED ? SEEN_SHARE : INFERRED_SHARE),
          FINISHED_FACTOR * longestPauseMs,
        )
    )
      return orphan;
  }
  if (!process && card.attributed) {
    if (run.job.pidsHidden || idleMs < INFERRED_SHARE * waitMs) return null;
    // Beside a listed process it may be that process's managed memory, which the driver does not count.
    return card.holders.some(({ bytes }) => bytes > thresholds.contextMaxBytes) ? UNACCOUNTED : LEFT_BEHIND;
  }
  // What an allocator says needs no long wait.
  const measured = idleMs >= PAUSE_FACTOR * longestPauseMs && !idleness.serves && measuredMemory(run, holder);
  if (measured && measured.liveBytes < LIVE_SHARE * holder.bytes) {
    const { liveBytes, cachedBytes, parameterBytes } = measured;
    if (Number(cachedBytes) >= thresholds.notReleasedMinBytes && liveBytes < (parameterBytes ?? 0))
      return ONLY_CACHE;
    if (idleMs < FINISHED_FACTOR * waitMs) return MOSTLY_CACHE;
  }
  // The idleness must outlast the job's earlier pauses, and span enough readings not to have missed its work by chance.
  if (idleMs < Math.max(waitMs, PAUSE_FACTOR * longestPauseMs) || readings <= LEAST_READINGS + 1) return null;
  const finished =
    idleness.workMs >= SEEN_SHARE * waitMs && !idleness.serves && idleMs >= FINISHED_FACTOR * waitMs;
  return process && finished && !WAITS_BY_DESIGN.test(process.name ?? '') ? FINISHED : WAITING;
}

function orphanVerdict({ name, parentPid, firstParentPid }: CardProcess, run: RunState): IdleVerdict | null {
  const worker = NEEDS_A_PARENT.test(name ?? '');
  // A server that was started with nohup loses its parent on purpose.
  if (!worker && WAITS_BY_DESIGN.test(name ?? '')) return null;
  if (parentPid !== firstParentPid) return SEEN_ORPHANED;
  // In a container, PID 1 is the program itself.
  return parentPid === 1 && !run.job.pidsHidden ? LIKELY_ORPHAN : null;
}
