import { readFileSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import type { Report } from '../../lib/index.js';
import type { Job, Truth } from './job.js';
import type { Ending } from './run-job.js';

/** From best to worst. */
export const GRADES = ['right', 'undecided', 'wrong'] as const;
export type Grade = (typeof GRADES)[number];

export interface Mark {
  grade: Grade;
  reason: string;
}

export const ASPECTS = ['verdict', 'line', 'holder', 'largestBatchSize'] as const;
export type Aspect = (typeof ASPECTS)[number];

/** A mark for the verdict, and for each other aspect that the job's truth gives. */
export type Score = { verdict: Mark } & Partial<Record<Aspect, Mark>>;

/** What is scored of a place that allocates. */
interface Site {
  frame: { file: string; line: number } | null;
  heldBy: string | null;
}

/** An estimate of the largest batch may keep this much in hand. */
const LOWEST_USEFUL_SHARE = 0.75;

const right = (reason: string): Mark => ({ grade: 'right', reason });
const undecided = (reason: string): Mark => ({ grade: 'undecided', reason });
const wrong = (reason: string): Mark => ({ grade: 'wrong', reason });

function alarmsOf(report: Report): string[] {
  return [...new Set(report.findings.filter(({ severity }) => severity !== 'info').map(({ code }) => code))];
}

const leavesOpen = (report: Report, code: string) => report.undecided.some((note) => note.code === code);

/** Beside a leak that is found, those words are fair about another process, such as a healthy rank. */
function isCalledNoLeak({ findings }: Report): boolean {
  const leakingPids = findings.filter(({ code }) => code === 'leak').flatMap(({ pids }) => pids);
  const isAboutAnother = (pids: number[]) =>
    leakingPids.length > 0 && !pids.some((pid) => leakingPids.includes(pid));
  return findings.some(({ summary, pids }) => /not a leak/i.test(summary) && !isAboutAnother(pids));
}

function markLeak(truth: Truth, report: Report): Mark {
  const { oom } = report;
  const blamed = alarmsOf(report).includes('leak') || oom?.cause === 'leak';
  const open = leavesOpen(report, 'leak') || (oom?.cause === 'unknown' && oom.likelyCauses.includes('leak'));
  if (!truth.leak) {
    if (blamed) return wrong('a false alarm of a leak');
    if (!open) return right('no leak');
    return (truth.undecidable ? right : undecided)('a leak is left open');
  }
  if (isCalledNoLeak(report)) return wrong('called "not a leak"');
  if (blamed) return right('a leak');
  if (!open) return wrong('an all-clear, though it leaks');
  return (truth.undecidable ? right : undecided)('the leak is left open');
}

function markAlarms({ alarms = [], optionalAlarms = [], oomCause }: Truth, report: Report): Mark[] {
  const raised = alarmsOf(report);
  // Leaks have their own mark, and a job that runs out of memory is certainly short of it.
  const allowed = ['leak', ...alarms, ...optionalAlarms, ...(oomCause ? ['memory-pressure'] : [])];
  return [
    ...raised.filter((code) => !allowed.includes(code)).map((code) => wrong(`a false alarm of ${code}`)),
    ...alarms.map((code) => {
      if (raised.includes(code)) return right(code);
      return leavesOpen(report, code) ? undecided(`${code} is left open`) : wrong(`${code} is missed`);
    }),
  ];
}

function markIdleCache({ holdsIdleCache }: Truth, { findings }: Report): Mark[] {
  if (!holdsIdleCache) return [];
  const isTold = findings.some(({ evidence }) => {
    const { liveBytes, heldBytes = 0 } = evidence as { liveBytes?: number | null; heldBytes?: number };
    return typeof liveBytes === 'number' && liveBytes < heldBytes / 10;
  });
  return [isTold ? right('an idle cache') : undecided('the idle cache is not told from live memory')];
}

function markCause({ oomCause }: Truth, { oom }: Report): Mark[] {
  if (!oomCause) return oom ? [wrong('said to have run out of memory')] : [];
  if (!oom) return [wrong('running out of memory is missed')];
  if (oom.cause === oomCause) return [right(`cause ${oomCause}`)];
  return [(oom.cause === 'unknown' ? undecided : wrong)(`cause ${oom.cause}, not ${oomCause}`)];
}

function markAdvisedBatch({ largestBatchSize: largest, oomCause }: Truth, { oom }: Report): Mark[] {
  if (!oom || largest === undefined) return [];
  const advised = oom.nextBatchSize;
  if (advised === null) {
    return largest > 0 && oomCause === 'workload-too-large' ? [undecided('no batch size is advised')] : [];
  }
  if (advised <= largest) return [right(`batch ${advised} fits`)];
  return [
    wrong(`advises batch ${advised}, but ${largest > 0 ? `${largest} is the most that` : 'none'} fits`),
  ];
}

function markVerdict(truth: Truth, report: Report): Mark {
  const marks = [markLeak, markAlarms, markIdleCache, markCause, markAdvisedBatch].flatMap((mark) =>
    mark(truth, report),
  );
  const grade = GRADES.findLast((worst) => marks.some((mark) => mark.grade === worst)) ?? 'right';
  const reasons = marks.filter((mark) => mark.grade === grade).map(({ reason }) => reason);
  return { grade, reason: reasons.join('; ') };
}

/** The site that a report puts first for a leak: the one that a user would go and look at. */
function blamedSite({ findings, oom }: Report): Site | undefined {
  const accounts: unknown[] = findings.filter(({ code }) => code === 'leak').map(({ evidence }) => evidence);
  if (oom?.cause === 'leak') accounts.push(oom);
  return (accounts as { sites?: Site[] }[]).flatMap(({ sites }) => sites ?? [])[0];
}

/** The numbers of a program's lines that end in a `LEAK` comment. */
export function leakingLinesOf(source: string): number[] {
  return source.split('\n').flatMap((text, index) => (/(#|\/\/|\/\*) LEAK\b/.test(text) ? index + 1 : []));
}

function markLine(file: string, lines: number[], site?: Site): Mark {
  if (!site?.frame) return undecided('no line is named');
  const named = `${basename(site.frame.file)}:${site.frame.line}`;
  const expected = lines.map((line) => `${basename(file)}:${line}`);
  return expected.includes(named) ? right(named) : wrong(`${named}, not ${expected.join(' or ')}`);
}

function markHolder(holder: string, site?: Site): Mark {
  if (!site?.heldBy) return undecided('no holder is named');
  // As in "meter.outputs, a list of 212 tensors". The path may be longer at either end.
  const [path = ''] = site.heldBy.split(', ');
  const names = (text: string) => ` ${text.split(/\W+/).join(' ')} `;
  return names(path).includes(names(holder)) ? right(path) : wrong(`${path}, not ${holder}`);
}

function markLargestBatch(largest: number, report: Report): Mark {
  const estimate = (report as { job?: { largestBatchSize?: number | null } | null }).job?.largestBatchSize;
  if (typeof estimate !== 'number') return undecided('no largest batch is given');
  const isUseful = estimate <= largest && estimate >= Math.floor(LOWEST_USEFUL_SHARE * largest);
  return (isUseful ? right : wrong)(`${estimate}, where ${largest} is the largest batch`);
}

/** Marks a report against its job's truth. `root` is the folder that the job's file is named from. */
export function scoreReport({ file, truth }: Job, report: Report, root: string): Score {
  const lines = truth.leak ? leakingLinesOf(readFileSync(resolve(root, file), 'utf8')) : [];
  const site = blamedSite(report);
  const { holder, largestBatchSize: largest } = truth;
  return {
    verdict: markVerdict(truth, report),
    ...(lines.length > 0 && { line: markLine(file, lines, site) }),
    ...(holder !== undefined && { holder: markHolder(holder, site) }),
    ...(largest !== undefined && largest > 0 && { largestBatchSize: markLargestBatch(largest, report) }),
  };
}

export function ranOutOfMemory({ exitCode, output }: Ending): boolean {
  return exitCode !== 0 && /out of memory|OutOfMemory|InsufficientMemory|failed to allocate/i.test(output);
}

/** How a job's end differs from its truth, if it does. Its report then proves nothing about gpuscope. */
export function unexpectedEnding({ oomCause }: Truth, ending: Ending): string | undefined {
  if (oomCause ? ranOutOfMemory(ending) : ending.exitCode === 0) return undefined;
  const expected = oomCause ? 'run out of memory' : 'succeed';
  return `it should ${expected}, but ${ending.exitCode === null ? 'was killed' : `exited with ${ending.exitCode}`}`;
}
