import { type FindingOf, isAlarm } from '../../model/finding.js';

/** Each alarm stands alone. Findings for information gather behind the first of their code. */
export function gatherRepeats(findings: readonly FindingOf[]): { first: FindingOf; repeats: FindingOf[] }[] {
  const groups = new Map<string | FindingOf, { first: FindingOf; repeats: FindingOf[] }>();
  for (const finding of findings) {
    const key = isAlarm(finding) ? finding : finding.code;
    const group = groups.get(key);
    if (group) group.repeats.push(finding);
    else groups.set(key, { first: finding, repeats: [] });
  }
  return [...groups.values()];
}
