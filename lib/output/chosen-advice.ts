// A finding's advice has a step for each framework that may apply. A reader needs only the one for theirs.
import { type FindingOf, isBuiltIn } from '../model/finding.js';
import { includesJob, type Report } from '../model/report.js';
import { frameworkOfStep } from '../wording/frameworks.js';
import { programOf } from '../wording/out-of-memory-advice.js';
import { allocatorKind } from '../wording/sites.js';

export interface ChosenAdvice {
  /** The steps that hold in any framework, and those for the one that was seen. The most useful come first. */
  advice: string[];
  /** The steps for frameworks that were not seen. */
  otherAdvice: string[];
  /** There are steps for frameworks, and none was chosen. */
  needsManual: boolean;
}

/** The frameworks that agents, or the job's last error, show in the processes that a finding is about. */
export function frameworksSeen(
  { allocations, job, oom, processes = [] }: Partial<Report>,
  { pids, devices }: Pick<FindingOf, 'pids' | 'devices'>,
): string[] {
  const allocators = (allocations?.allocators ?? []).filter(({ pid, device }) =>
    pid !== null && pids.length > 0 ? pids.includes(pid) : device === null || devices.includes(device),
  );
  if (allocators.length > 0) return allocators.map(({ name }) => allocatorKind(name));
  const isJobs = pids.length === 0 || includesJob(processes, pids);
  const program = oom ? programOf(oom) : undefined;
  return isJobs ? [...(job?.frameworks ?? []), ...(program ? [program] : [])] : [];
}

/** Advice that names one framework alone was written for it: a process's name, or the pattern, told which. */
export function chooseAdvice(
  { code, advice: steps }: Pick<FindingOf, 'code' | 'advice'>,
  seen: readonly string[] = [],
): ChosenAdvice {
  if (!isBuiltIn(code)) return { advice: steps, otherAdvice: [], needsManual: false };
  const named = new Set(steps.flatMap((step) => frameworkOfStep(step) ?? []));
  const applies = (step: string) => {
    const framework = frameworkOfStep(step);
    return framework === undefined || named.size === 1 || seen.includes(framework);
  };
  const advice = steps.filter(applies);
  const needsManual = named.size > 0 && !advice.some(frameworkOfStep);
  return { advice, otherAdvice: steps.filter((step) => !applies(step)), needsManual };
}
