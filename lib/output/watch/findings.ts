import type { Finding } from '../../model/finding.js';
import { printable } from '../../model/printable.js';
import { cardList } from '../../wording/cards.js';
import { counted } from '../../wording/phrasing.js';
import type { Style } from '../text/style.js';
import { truncate } from '../text/width.js';
import { wrap } from '../text/wrap.js';

/** `WARNING leak (suspected) on GPU 0`. */
export function findingHeading({ severity, code, confidence, devices }: Finding): string {
  const suspected = confidence === 'suspected' ? ' (suspected)' : '';
  return printable(
    `${severity.toUpperCase()} ${code}${suspected}${devices.length > 0 ? ` on ${cardList(devices)}` : ''}`,
  );
}

/** A finding at each level of detail: one line, its whole sentence, and with its first next step. */
function renderings(finding: Finding, { width, paint }: Style): string[][] {
  const heading = findingHeading(finding);
  const painted = (line: string) =>
    paint[finding.severity](line.slice(0, heading.length)) + line.slice(heading.length);
  const whole = [painted(truncate(heading, width)), ...wrap(finding.summary, width, '  ')];
  const advice = finding.advice.slice(0, 1).flatMap((step) => wrap(step, width, '  Next: ').map(paint.dim));
  return [
    [painted(truncate(`${heading}: ${printable(finding.summary)}`, width))],
    whole,
    [...whole, ...advice],
  ];
}

/** The open findings in at most `rows` lines. Each gets a line; what is left goes to the worst. */
export function openFindingLines(findings: Finding[], style: Style, rows: number): string[] {
  if (rows < 1) return [];
  if (findings.length === 0) return [style.paint.dim('No open findings.')];
  const shown = findings.length <= rows ? findings : findings.slice(0, Math.max(1, rows - 1));
  const hidden = findings.length - shown.length;
  let spare = rows - shown.length - Math.min(hidden, 1);
  const choices = shown.map((finding) => renderings(finding, style));
  // Every sentence is made whole before any advice is added.
  for (const levelsLeft of [3, 2]) {
    for (const choice of choices) {
      const extra = (choice[1]?.length ?? 0) - (choice[0]?.length ?? 0);
      if (choice.length !== levelsLeft || extra > spare) continue;
      spare -= extra;
      choice.shift();
    }
  }
  const lines = choices.flatMap((choice) => choice[0] ?? []);
  return [...lines, ...(hidden > 0 ? [style.paint.dim(`and ${counted(hidden, 'more finding')}`)] : [])].slice(
    0,
    rows,
  );
}
