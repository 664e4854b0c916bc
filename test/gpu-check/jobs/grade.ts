import type { Report } from 'gpuscope';
import type { Job } from '../../frameworks/job.js';
import { differencesOf, isWorse, type KnownFailures } from '../../frameworks/known-failures.js';
import { ASPECTS, type Score } from '../../frameworks/score.js';
import type { Check } from '../judge.js';
import type { Card, Plan } from './plan.js';

/** The job, with the alarms that would be true of this machine, or of how it was run, made optional. */
export function withFairAlarms({ job, pauseMs }: Plan, hasCompany: boolean): Job {
  const optionalAlarms = [
    ...(job.truth.optionalAlarms ?? []),
    ...['power-limit', 'thermal-limit', 'device-fault'],
    ...(hasCompany ? ['other-process', 'memory-pressure'] : []),
    ...(pauseMs > 0 ? ['starvation'] : []),
  ];
  return { ...job, truth: { ...job.truth, optionalAlarms } };
}

/** A report also speaks of other jobs on the card. Their leaks must neither accuse this one nor pass for its own. */
export function aboutJobAlone(report: Report): Report {
  const own = new Set(report.processes.filter(({ subject }) => subject).map(({ pid }) => pid));
  const isOwn = ({ pids }: { pids: number[] }) => pids.length === 0 || pids.some((pid) => own.has(pid));
  return { ...report, findings: report.findings.filter(isOwn), undecided: report.undecided.filter(isOwn) };
}

/** Why gpuscope may fairly leave open here what it settles in the suite. */
export function reasonForDoubt({ job: { truth } }: Plan, card: Card): string | undefined {
  if (!card.listsOurPids) return 'here the driver hides its PID';
  const hitsLimit = truth.oomCause !== undefined && truth.oomCause !== 'other-process';
  return hitsLimit ? 'here a limit stops it, and not a full card' : undefined;
}

/** A score fails the check only where the card makes it worse than the suite's list of known failures has it. */
export function checkOf(name: string, score: Score, known: KnownFailures, doubt?: string): Check {
  const said = ASPECTS.flatMap((aspect) => {
    const mark = score[aspect];
    return mark ? `${aspect} ${mark.grade} (${mark.reason})` : [];
  }).join(', ');
  const worse = differencesOf(known, name, score).filter(isWorse);
  if (worse.length === 0) {
    const isRight = Object.values(score).every(({ grade }) => grade === 'right');
    return { name, outcome: isRight ? 'passed' : 'known', detail: said };
  }
  const detail = `${said}. In the suite, ${worse.map(({ aspect, listed }) => `its ${aspect} is ${listed}`).join(' and ')}`;
  if (doubt !== undefined && worse.every(({ found }) => found === 'undecided')) {
    return { name, outcome: 'not-shown', detail: `${detail}, but ${doubt}` };
  }
  return { name, outcome: 'failed', detail };
}
