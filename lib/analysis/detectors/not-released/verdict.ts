import type { NotReleasedEvidence } from '../../../model/memory-evidence.js';
import { formatBytes, formatDuration } from '../../../model/units.js';
import type { Holder } from '../../state/holder.js';
import type { CardProcess } from '../../state/process.js';
import type { RunState } from '../../state/run-state.js';
import type { Thresholds } from '../thresholds.js';
import type { FindingDraft } from '../detector.js';
import { adviseHolders, nameHolder, nameProcess } from '../../../wording/holders.js';
import type { Idleness } from './idleness.js';

/** Programs that hold memory in order to wait: model servers. */
const WAITS_BY_DESIGN = /serve|vllm|llama|triton|sglang|uvicorn|gunicorn|text-gen|comfy/i;
/** Processes that only ever run under a parent of their own program. */
const NEEDS_A_PARENT = /enginecor|worker|^pt_|^ray::/i;

export interface Verdict {
  kind: NotReleasedEvidence['holder'];
  severity: 'info' | 'warning';
  confidence: 'suspected' | 'confirmed';
}

const SEEN_ORPHANED: Verdict = { kind: 'orphan', severity: 'warning', confidence: 'confirmed' };
const LIKELY_ORPHAN: Verdict = { kind: 'orphan', severity: 'warning', confidence: 'suspected' };
/** Ranks that wait for a dead peer read as busy, but so does a job that was detached on purpose. */
export const BUSY_ORPHAN: Verdict = { kind: 'orphan', severity: 'info', confidence: 'suspected' };
const FINISHED: Verdict = { kind: 'idle', severity: 'warning', confidence: 'suspected' };
const WAITING: Verdict = { kind: 'idle', severity: 'info', confidence: 'suspected' };
const LEFT_BEHIND: Verdict = { kind: 'unlisted', severity: 'warning', confidence: 'suspected' };
const UNACCOUNTED: Verdict = { kind: 'unlisted', severity: 'info', confidence: 'suspected' };

/** What an idle holder's idleness means, if anything yet. */
export function judge(
  holder: Holder,
  idleness: Idleness,
  run: RunState,
  thresholds: Thresholds,
): Verdict | null {
  const { idleMs, longestPauseMs, readings } = idleness;
  const waitMs = thresholds.notReleasedIdleMs;
  const { process, card } = holder;
  if (readings < 3 || idleMs < waitMs / 6) {
    const reparented = process && process.parentPid !== process.firstParentPid;
    return reparented && orphanVerdict(process, run) ? BUSY_ORPHAN : null;
  }
  if (process && !idleness.serves) {
    const orphan = orphanVerdict(process, run);
    if (orphan && idleMs >= Math.max(waitMs / (orphan === SEEN_ORPHANED ? 6 : 3), 1.5 * longestPauseMs))
      return orphan;
  }
  if (!process && card.attributed) {
    if (run.job.pidsHidden || idleMs < waitMs / 3) return null;
    // Beside a listed process it may be that process's managed memory, which the driver does not count.
    return card.holders.some(({ bytes }) => bytes > thresholds.contextMaxBytes) ? UNACCOUNTED : LEFT_BEHIND;
  }
  // A job between steps pauses as it has paused before, and few readings can all miss its work.
  if (idleMs < Math.max(waitMs, 3 * longestPauseMs) || readings < 5) return null;
  const finished = idleness.workMs >= waitMs / 6 && !idleness.serves && idleMs >= 2 * waitMs;
  return process && finished && !WAITS_BY_DESIGN.test(process.name ?? '') ? FINISHED : WAITING;
}

function orphanVerdict({ name, parentPid, firstParentPid }: CardProcess, run: RunState): Verdict | null {
  const worker = NEEDS_A_PARENT.test(name ?? '');
  // A server that was started with nohup loses its parent on purpose.
  if (!worker && WAITS_BY_DESIGN.test(name ?? '')) return null;
  if (parentPid !== firstParentPid) return SEEN_ORPHANED;
  // In a container, PID 1 is the program itself.
  return parentPid === 1 && !run.job.pidsHidden ? LIKELY_ORPHAN : null;
}

function words(
  holder: Holder,
  verdict: Verdict,
  held: string,
  time: string,
): Pick<FindingDraft, 'summary' | 'advice'> {
  const { process, card } = holder;
  const who = nameHolder(holder);
  if (verdict.kind === 'unlisted') {
    return {
      summary: `${who} has held ${held} that no listed process accounts for, idle${time}.`,
      advice: [
        'Find the holder from the host with `fuser -v /dev/nvidia*`: it may be a worker that survived its job, or a process in another container.',
        'Managed (unified) memory is not listed either. If nothing has the device open, an administrator can reset the card.',
      ],
    };
  }
  if (verdict.kind === 'orphan' && process) {
    const how = verdict === LIKELY_ORPHAN ? 'seems to have outlived its parent' : 'outlived its parent';
    return {
      summary: `${who} ${how} and still holds ${held}${verdict === BUSY_ORPHAN ? '' : `, idle${time}`}.`,
      advice: [
        `Unless ${nameProcess(process)} was meant to run on, it is a leftover: end it with \`kill ${process.pid}\`. A smaller batch will not help the next job.`,
        'Start the job in a process group of its own, and stop the whole group, so that its workers go with it.',
      ],
    };
  }
  return {
    summary: `${who} holds ${held} and has been idle${time}.`,
    advice: [
      'That is as it should be for a server that waits for requests. If the work is done, end the process or restart its notebook kernel: only that frees its context too.',
      ...adviseHolders('release-model', process ? [holder] : card.holders),
    ],
  };
}

export function describeHeld(
  holder: Holder,
  idleness: Idleness,
  verdict: Verdict,
  heldBytes: number,
  run: RunState,
): FindingDraft<NotReleasedEvidence> {
  const { idleMs, readings, sinceMs, workMs } = idleness;
  const time = run.intervalAssumed ? ` for ${readings} readings` : ` for ${formatDuration(idleMs)}`;
  return {
    severity: verdict.severity,
    confidence: verdict.confidence,
    devices: [holder.card.index],
    pids: holder.process ? [holder.process.pid] : [],
    startMs: verdict === BUSY_ORPHAN ? undefined : sinceMs,
    evidence: { holder: verdict.kind, heldBytes, idleMs, worked: workMs > 0 },
    ...words(holder, verdict, formatBytes(heldBytes), time),
  };
}
