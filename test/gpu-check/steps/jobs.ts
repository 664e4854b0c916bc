// The framework suite's own jobs, on the card, under the suite's own runner and scorer.
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { FAMILIES } from '../../frameworks/families.js';
import type { Job } from '../../frameworks/job.js';
import { readKnownFailures } from '../../frameworks/known-failures.js';
import { areNodeFrameworksInstalled, installNodeFrameworks } from '../../frameworks/node/install.js';
import { runJob } from '../../frameworks/run-job.js';
import { GRADES, type Score, scoreReport, unexpectedEnding } from '../../frameworks/score.js';
import { aboutJobAlone, checkOf, reasonForDoubt, withFairAlarms } from '../jobs/grade.js';
import { type Card, inOrderOfValue, jobsAtOnce, type Plan, planJob, runInTurn } from '../jobs/plan.js';
import type { Judge } from '../judge.js';
import { messageOf, pythonScript } from '../programs.js';
import { CLI, type Rig, type Step } from '../rig.js';

const ROOT = join(import.meta.dirname, '../../frameworks');
const JOBS = FAMILIES.flatMap((family) => family.jobs);
/** Most jobs take less, so one is not started with less left. */
const USUAL_JOB_MS = 35_000;
/** Only ever ends a hang. */
const LONGEST_JOB_MS = 240_000;
/** For a job that is cut short to end, and leave its recording whole. */
const WIND_UP_MS = 6000;
const NO_TIME = 'no time was left';
/** A rehearsal's kernels are ten times as fast as the suite's, as a real card's are faster. */
const REHEARSAL_ENV = { STANDIN_KERNEL_US: '50' };

const isPython = ({ file }: Job) => file.endsWith('.py');

/** The jobs that have this name, or this framework. */
export function jobsNamed(name: string): Job[] {
  return JOBS.filter((job) => job.name === name || job.name.startsWith(`${name}/`));
}

async function runOnCard(rig: Rig, { job, poolBytes, pauseMs, neighbour }: Plan, endMs: number) {
  const { python, folder, simulated } = rig.order;
  const { uuid, index } = rig.machine.card;
  const launcher = [pythonScript('confine.py'), String(Math.floor(poolBytes)), String(pauseMs)];
  const stranger = neighbour && (await rig.workload());
  try {
    if (neighbour && 'holdsBytes' in neighbour)
      await stranger?.call('hold', { size_bytes: neighbour.holdsBytes });
    else if (neighbour) await stranger?.call('hold_all_but', { free_bytes: neighbour.leavesBytes });
    return await runJob(
      isPython(job) ? { ...job, launcher } : job,
      { CUDA_VISIBLE_DEVICES: uuid ?? '', ...(simulated && REHEARSAL_ENV) },
      { root: ROOT, python, cli: CLI },
      {
        outputFolder: folder,
        flags: ['--devices', String(index)],
        timeoutMs: Math.max(1, Math.min(LONGEST_JOB_MS, endMs - Date.now())),
      },
    );
  } finally {
    await stranger?.close();
  }
}

function summarise(judge: Judge, scores: Record<string, Score>, leftOut: Record<string, string[]>): void {
  for (const [reason, names] of Object.entries(leftOut)) {
    judge.figure(`${names.length} left out, as ${reason}`, names.join(', '));
  }
  const grades = Object.values(scores).map(({ verdict }) => verdict.grade);
  const counts = GRADES.map((grade) => `${grades.filter((each) => each === grade).length} ${grade}`);
  if (grades.length === 0) judge.notShown('verdicts', 'no job was scored');
  else judge.figure('verdicts', `${counts.join(', ')}, of ${grades.length} scored`);
}

async function run(rig: Rig, judge: Judge): Promise<void> {
  const { card: device, listsOurPids, exclusive } = rig.machine;
  const isInUse = (device.processes ?? []).length > 0;
  const card: Card = { freeBytes: device.memoryFreeBytes ?? 0, isInUse, listsOurPids, exclusive };
  const most = jobsAtOnce(card, availableParallelism());
  const endMs = rig.order.deadlineMs - WIND_UP_MS;
  const lists = FAMILIES.flatMap(({ folder }) =>
    Object.entries(readKnownFailures(join(ROOT, folder, 'known-failures.json'))),
  );
  const known = Object.fromEntries(lists);
  const scores: Record<string, Score> = {};
  const leftOut: Record<string, string[]> = {};
  const leaveOut = ({ name }: Job, reason: string) => {
    (leftOut[reason] ??= []).push(name);
    judge.keep({ leftOut });
  };

  const plans: Plan[] = [];
  for (const job of new Set(rig.order.jobs?.flatMap(jobsNamed) ?? JOBS)) {
    const plan = planJob(job, card);
    if ('reason' in plan) leaveOut(job, plan.reason);
    else if (isPython(job) || areNodeFrameworksInstalled()) plans.push(plan);
    else leaveOut(job, 'the Node frameworks are not installed');
  }
  // With the packages there, this only makes the models.
  if (plans.some(({ job }) => !isPython(job))) installNodeFrameworks();

  async function runAndJudge(plan: Plan): Promise<void> {
    const { job } = plan;
    if (Date.now() + USUAL_JOB_MS > endMs) return leaveOut(job, NO_TIME);
    const { report, ...ending } = await runOnCard(rig, plan, endMs);
    if (Date.now() >= endMs) return leaveOut(job, NO_TIME);
    const lastWords = ending.output.trim().slice(-600);
    if (!report) return judge.expect(job.name, false, `gpuscope left no report. ${lastWords}`);
    const problem = unexpectedEnding(job.truth, ending);
    if (problem)
      return judge.notShown(job.name, `${problem}, so its truth does not hold here. See its output`);

    const hasCompany = isInUse || (most > 1 && !plan.needsCardAlone);
    const scored = hasCompany && listsOurPids ? aboutJobAlone(report) : report;
    const score = (scores[job.name] = scoreReport(withFairAlarms(plan, hasCompany), scored, ROOT));
    judge.add(checkOf(job.name, score, known, reasonForDoubt(plan, card)));
    judge.keep({ scores });
  }

  judge.figure('jobs at once', `up to ${most}`);
  await runInTurn(inOrderOfValue(plans), most, (plan) =>
    runAndJudge(plan).catch((error: unknown) => judge.expect(plan.job.name, false, messageOf(error))),
  );
  summarise(judge, scores, leftOut);
}

/** It takes whatever time the other steps have left. */
export const jobs: Step = { name: 'jobs', limitSeconds: Infinity, run };
