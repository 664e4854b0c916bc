import type { Maybe } from '../../model/metrics.js';
import { type Note, note } from '../../model/note.js';
import type { JobReport } from '../../model/report.js';
import { highestKnown } from '../../model/totals.js';
import * as words from '../../wording/report-notes.js';
import { allocatorKind } from '../../wording/sites.js';
import { type Allocator, MOST_ALLOCATORS } from '../state/allocators.js';
import type { CardProcess } from '../state/process.js';
import type { RunState } from '../state/run-state.js';

const PYTHON_PROGRAM = /(^|[\\/])(python[\w.]*|pt_main_thread|torchrun)(\s|$)/i;

/** Between its first reading and its last, which leaves out starting up. */
function dataWaitPercentOf({ first, usage }: Allocator): Maybe {
  if (!first || !usage || usage.dataWaitMs === null || usage.timeMs <= first.timeMs) return null;
  return Math.min(100, (100 * (usage.dataWaitMs - (first.dataWaitMs ?? 0))) / (usage.timeMs - first.timeMs));
}

/** Null when the data says nothing of a job. */
export function jobFigures({ jobStart, jobEnd, steps, allocators }: RunState): JobReport | null {
  if (!jobEnd && steps === 0 && allocators.size + allocators.agents.size === 0) return null;
  const all = allocators.all();
  const frameworks = [
    ...[...allocators.agents.values()].flatMap(({ framework }) => framework ?? []),
    ...all.map(({ name }) => allocatorKind(name)),
  ];
  return {
    exitCode: jobEnd?.exitCode ?? null,
    signal: jobEnd?.signal ?? null,
    frameworks: [...new Set(frameworks)].sort(),
    steps: steps || highestKnown(all.map((allocator) => allocator.change('steps'))) || null,
    dataWaitPercent: highestKnown(all.map(dataWaitPercentOf)),
    batchSize: jobStart?.batchSize ?? null,
    largestBatchSize: null,
    gpu0BatchSize: null,
  };
}

/** Says where an agent failed, and which of the job's Python processes used a card with none heard. */
export function agentWarnings({ allocators, jobStart }: RunState, listed: readonly CardProcess[]): Note[] {
  const agents = [...allocators.agents.values()];
  const pidsOf = (items: readonly { pid: Maybe }[]) => [...new Set(items.flatMap(({ pid }) => pid ?? []))];
  const warnings = [...new Set(agents.flatMap(({ problem }) => problem ?? []))].map((problem) => {
    const pids = pidsOf(agents.filter((agent) => agent.problem === problem));
    return note('agent-failed', words.agentFailed(pids, problem), [], pids);
  });
  const heard = new Set(pidsOf([...agents, ...allocators.all()]));
  const silent = pidsOf(
    listed.filter(({ inJob, pid, name }) => inJob && !heard.has(pid) && PYTHON_PROGRAM.test(name ?? '')),
  );
  if (jobStart?.agent && silent.length > 0)
    warnings.push(note('agent-not-attached', words.agentNotAttached(silent), [], silent));
  if (allocators.overflowed)
    warnings.push(note('allocators-left-out', words.allocatorsLeftOut(MOST_ALLOCATORS)));
  return warnings;
}
