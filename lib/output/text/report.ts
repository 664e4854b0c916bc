import { checkValue, satisfying } from '../../model/options.js';
import type { Report } from '../../model/report.js';
import { troublesOf } from '../troubles.js';
import { briefBlocks } from './brief.js';
import { styleOf, type TextOptions } from './style.js';
import { verboseBlocks } from './verbose.js';
import { SIMULATED_NOTICE, verdictOf } from './verdict.js';
import { joinBlocks, wrap, wrapSentences } from './wrap.js';

const REPORT_LISTS = ['devices', 'processes', 'phases', 'findings', 'undecided', 'disturbances', 'warnings'];
const aReport = satisfying(
  'a Report, such as `await analyze(file)` gives',
  (value) =>
    typeof value === 'object' &&
    value !== null &&
    REPORT_LISTS.every((list) => Array.isArray(Reflect.get(value, list))),
);

/** A report for a terminal: the verdict, its evidence, what to do next, and a line or two for each card. */
export function toText(report: Report, options: TextOptions = {}): string {
  checkValue('The first argument of toText', report, aReport);
  const style = styleOf('toText', options);
  const { width, paint } = style;
  const troubles = troublesOf(report);
  const { severity, headline, detail } = verdictOf(report, troubles);
  const header = [
    ...wrap(`${headline}.`, width).map(paint[severity ?? 'bold']),
    ...wrapSentences(detail, width).map(paint.dim),
    ...(report.simulated ? wrap(SIMULATED_NOTICE, width).map(paint.info) : []),
  ];
  const blocks = options.verbose
    ? verboseBlocks(report, troubles, style)
    : briefBlocks(report, troubles, header, style);
  return joinBlocks([header, ...blocks]);
}
