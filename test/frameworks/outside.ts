// Judges each job again from its recording, as if it had run with `--no-agent`. That takes no second round of jobs.
import { analyze, type Batch, replay, type Report } from '../../lib/index.js';
import { isAlarm } from '../../lib/model/finding.js';
import type { Job } from './job.js';

/** What the driver's figures alone say of a leak. */
export type OutsideAnswer = 'leak' | 'undecided' | 'clear';

export interface OutsideScore {
  job: Job;
  answer: OutsideAnswer;
  /** Wrong all-clears, and confirmed alarms on a healthy job. Any of them fails the suite. */
  faults: string[];
}

async function* withoutAgent(recording: string): AsyncGenerator<Batch> {
  for await (const batch of replay(recording)) {
    const { jobStart } = batch;
    yield { ...batch, allocations: [], ...(jobStart && { jobStart: { ...jobStart, agent: false } }) };
  }
}

function answerOf({ findings, oom, coverage }: Report): OutsideAnswer {
  if (oom?.cause === 'leak' || findings.some((finding) => finding.code === 'leak' && isAlarm(finding)))
    return 'leak';
  return coverage.detectors.some(({ code, verdict }) => code === 'leak' && verdict === 'clear')
    ? 'clear'
    : 'undecided';
}

export function scoreFromOutside(job: Job, report: Report): OutsideScore {
  const { leak, oomCause, alarms = [], optionalAlarms = [] } = job.truth;
  const { findings, undecided } = report;
  const answer = answerOf(report);
  const faults: string[] = [];
  if (leak && answer === 'clear') faults.push('an all-clear, though it leaks');
  // Beside a rank that leaks, another may be cleared.
  const doubted = [...findings, ...undecided].flatMap(({ code, pids }) => (code === 'leak' ? pids : []));
  const isOther = (pids: number[]) => doubted.length > 0 && !pids.some((pid) => doubted.includes(pid));
  if (leak && findings.some(({ code, pids }) => code === 'memory-cached' && !isOther(pids)))
    faults.push('its leak is called a cache');
  for (const code of alarms)
    if (![...findings, ...undecided].some((said) => said.code === code)) faults.push(`silence about ${code}`);
  // These may be true of a healthy job. That its cache fills the card cannot be confirmed as a risk from outside.
  const facts = optionalAlarms.filter((code) => code !== 'memory-pressure');
  const isHealthy = !leak && !oomCause && alarms.length === 0;
  for (const finding of isHealthy ? findings.filter(isAlarm) : [])
    if (finding.confidence === 'confirmed' && !facts.includes(finding.code))
      faults.push(`a confirmed alarm of ${finding.code} on a healthy job`);
  return { job, answer, faults };
}

export async function scoreRecording(job: Job, recording: string): Promise<OutsideScore> {
  return scoreFromOutside(job, await analyze(withoutAgent(recording)));
}

export function formatOutside(scores: readonly OutsideScore[]): string {
  const rowOf = (title: string, leaks: boolean): string => {
    const some = scores.filter(({ job }) => job.truth.leak === leaks);
    const count = (answer: OutsideAnswer) => some.filter((score) => score.answer === answer).length;
    return `| ${[title, some.length, count('leak'), count('undecided'), count('clear')].join(' | ')} |`;
  };
  return [
    '| With no agent | Runs | Leak | Undecided | Clear |',
    '| --- | --- | --- | --- | --- |',
    rowOf('Jobs that leak', true),
    rowOf('Jobs that do not', false),
  ].join('\n');
}
