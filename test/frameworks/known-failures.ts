import { readFileSync, writeFileSync } from 'node:fs';
import { type Aspect, ASPECTS, type Grade, GRADES, type Score } from './score.js';

/** By job, the grade of each aspect that gpuscope does not get right. */
export type KnownFailures = Record<string, Partial<Record<Aspect, Grade>>>;

export interface Difference {
  job: string;
  aspect: Aspect;
  listed: Grade;
  found: Grade;
}

export function readKnownFailures(file: string): KnownFailures {
  return JSON.parse(readFileSync(file, 'utf8')) as KnownFailures;
}

/** One job a line, in order, so that changes merge well. */
export function writeKnownFailures(file: string, known: KnownFailures): void {
  const lines = Object.keys(known)
    .sort()
    .map((job) => `\n  ${JSON.stringify(job)}: ${JSON.stringify(known[job])}`);
  writeFileSync(file, `{${lines.join(',')}\n}\n`);
}

export function differencesOf(known: KnownFailures, job: string, score: Score): Difference[] {
  return ASPECTS.map((aspect) => ({
    job,
    aspect,
    listed: known[job]?.[aspect] ?? 'right',
    found: score[aspect]?.grade ?? 'right',
  })).filter(({ listed, found }) => listed !== found);
}

export function isWorse({ listed, found }: Difference): boolean {
  return GRADES.indexOf(found) > GRADES.indexOf(listed);
}

export function withDifferences(known: KnownFailures, differences: Difference[]): KnownFailures {
  const updated = new Map(Object.entries(known));
  for (const { job, aspect, found } of differences) {
    const grades = { ...updated.get(job), [aspect]: found };
    const failures = ASPECTS.map((name) => [name, grades[name] ?? 'right'] as const).filter(
      ([, grade]) => grade !== 'right',
    );
    if (failures.length > 0) updated.set(job, Object.fromEntries(failures));
    else updated.delete(job);
  }
  return Object.fromEntries(updated);
}
