import type { Job } from './job.js';
import { ASPECTS, GRADES, type Score } from './score.js';

export interface ScoredJob {
  job: Job;
  score: Score;
}

const GRADE_WIDTH = 'undecided'.length;
const NAME_WIDTH = 46;

export function formatLine(grade: string, { name, backend }: Job, text: string): string {
  const label = backend === 'cpu' ? `${name} (CPU)` : name;
  return `${grade.padEnd(GRADE_WIDTH)}  ${label.padEnd(NAME_WIDTH)} ${text}`;
}

/** The verdict's grade and reason, then the grades of the other aspects. */
export function formatScore({ job, score }: ScoredJob): string {
  const details = ASPECTS.filter((aspect) => aspect !== 'verdict').flatMap((aspect) => {
    const mark = score[aspect];
    return mark ? `${aspect} ${mark.grade}${mark.grade === 'wrong' ? `: ${mark.reason}` : ''}` : [];
  });
  const { grade, reason } = score.verdict;
  return formatLine(grade, job, details.length > 0 ? `${reason} [${details.join(', ')}]` : reason);
}

/** A Markdown table of counts, by framework and aspect. */
export function formatTotals(scored: ScoredJob[]): string {
  const frameworkOf = ({ job }: ScoredJob) => job.name.replace(/\/.*/, '');
  const frameworks = [...new Set(scored.map(frameworkOf))].sort();
  const row = (label: string, jobs: ScoredJob[], aspect: (typeof ASPECTS)[number]) => {
    const marks = jobs.flatMap(({ score }) => score[aspect] ?? []);
    const counts = GRADES.map((grade) => marks.filter((mark) => mark.grade === grade).length);
    return marks.length > 0 ? `| ${[label, marks.length, ...counts].join(' | ')} |` : [];
  };
  return [
    '| Aspect | Runs | Right | Undecided | Wrong |',
    '| --- | --- | --- | --- | --- |',
    ...frameworks.map((name) =>
      row(
        `verdict, ${name}`,
        scored.filter((entry) => frameworkOf(entry) === name),
        'verdict',
      ),
    ),
    ...ASPECTS.map((aspect) => row(`${aspect}, all`, scored, aspect)),
  ]
    .flat()
    .join('\n');
}
