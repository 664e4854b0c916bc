import { checkValue, satisfying } from '../../model/options.js';
import type { Report } from '../../model/report.js';
import { describeFit } from '../../wording/batch-size.js';
import { cardList } from '../../wording/cards.js';
import { Adviser } from './advice.js';
import { ledgerLines } from './allocations.js';
import { findingLines } from './finding.js';
import { noteSections } from './notes.js';
import { oomLines } from './oom.js';
import { gatherRepeats } from './repeats.js';
import type { Section } from './section.js';
import { reportSections } from './sections.js';
import { type Style, styleOf, type TextOptions } from './style.js';
import { table } from './table.js';
import { SIMULATED_NOTICE, verdictOf } from './verdict.js';
import { joinBlocks, listLines, wrap } from './wrap.js';

const MOST_ROWS = 24;

const REPORT_LISTS = ['devices', 'processes', 'phases', 'findings', 'undecided', 'disturbances', 'warnings'];
const aReport = satisfying(
  'a Report, such as `await analyze(file)` gives',
  (value) =>
    typeof value === 'object' &&
    value !== null &&
    REPORT_LISTS.every((list) => Array.isArray(Reflect.get(value, list))),
);

function sectionLines({ title, columns, caption }: Section, style: Style): string[] {
  return [
    style.paint.bold(title),
    ...table(columns, style, '  '),
    ...(caption === '' ? [] : wrap(caption, style.width, '  ').map(style.paint.dim)),
  ];
}

function oomBlock({ oom }: Report, adviser: Adviser, style: Style): string[] {
  if (!oom) return [];
  const advice = adviser.stepsFor('running out of memory', oom.advice);
  return oomLines({ ...oom, advice }, style, 'CRITICAL out of memory');
}

/** An error's advice has said it already. */
function batchBlock({ job, oom }: Partial<Report>, { width, paint }: Style): string[] {
  if (oom || !job?.batchSize || !job.largestBatchSize) return [];
  const lines = describeFit(job.batchSize, job.largestBatchSize, job.gpu0BatchSize);
  return [paint.bold('Batch size'), ...lines.flatMap((line) => wrap(line, width, '  '))];
}

/** Only counts the repeats of a finding for information. */
function findingBlocks({ findings, startMs }: Report, adviser: Adviser, style: Style): string[][] {
  return gatherRepeats(findings).map(({ first, repeats }) => {
    const advice = adviser.stepsFor(first.code, first.advice);
    const cards = repeats.flatMap((finding) => finding.devices);
    const more = `${repeats.length} more like this${cards.length > 0 ? `, on ${cardList(cards)},` : ''} in the JSON report.`;
    return [
      ...findingLines({ ...first, advice }, style, startMs),
      ...(repeats.length > 0 ? wrap(more, style.width, '  ').map(style.paint.dim) : []),
    ];
  });
}

/** A report for a terminal: the verdict, why the job died, each finding with its evidence and fix, then the figures. */
export function toText(report: Report, options: TextOptions = {}): string {
  checkValue('The first argument of toText', report, aReport);
  const style = styleOf('toText', options);
  const { width, paint } = style;
  const { severity, headline, detail } = verdictOf(report);
  const adviser = new Adviser();
  return joinBlocks([
    [
      ...wrap(`${headline}.`, width).map(paint[severity ?? 'bold']),
      ...wrap(detail, width).map(paint.dim),
      ...(report.simulated ? wrap(SIMULATED_NOTICE, width).map(paint.info) : []),
    ],
    oomBlock(report, adviser, style),
    ...findingBlocks(report, adviser, style),
    ...adviser.asideBlocks(style),
    batchBlock(report, style),
    ledgerLines(report, style),
    ...reportSections(report, MOST_ROWS).map((section) => sectionLines(section, style)),
    ...noteSections(report).map(({ title, notes }) =>
      listLines(
        title,
        notes.map(({ code, text }) => `${code}: ${text}`),
        style,
      ),
    ),
  ]);
}
