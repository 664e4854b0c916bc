// The report in full: all evidence and advice, the tables, and every note.
import type { Report } from '../../model/report.js';
import type { Trouble } from '../troubles.js';
import { withoutRepeatedSteps } from './advice.js';
import { ledgerLines } from './allocations.js';
import { batchLines } from './batch.js';
import { noteSections } from './notes.js';
import { sectionLines } from './section.js';
import { reportSections } from './sections.js';
import { MOST_OTHER_SITES } from './sites.js';
import type { Style } from './style.js';
import { troubleLines } from './trouble.js';
import { listLines } from './wrap.js';

const MOST_ROWS = 24;

export function verboseBlocks(report: Report, troubles: readonly Trouble[], style: Style): string[][] {
  const telling = {
    verbose: true,
    mostRepeats: Infinity,
    otherSites: MOST_OTHER_SITES,
    originMs: report.startMs,
  };
  return [
    ...withoutRepeatedSteps(troubles, () => Infinity).map((trouble) => troubleLines(trouble, style, telling)),
    batchLines(report, style),
    ledgerLines(report, style),
    ...reportSections(report, MOST_ROWS).map((section) => sectionLines(section, style, true)),
    ...noteSections(report).map(({ title, notes }) =>
      listLines(
        title,
        notes.map(({ code, text }) => `${code}: ${text}`),
        style,
      ),
    ),
  ];
}
