import type { FindingOf } from '../../model/finding.js';
import { cardList } from '../../wording/cards.js';
import { sitesOf, viewFinding } from './evidence.js';
import { moment } from './figures.js';
import { siteLines } from './sites.js';
import { type Style, styleOf, type TextOptions } from './style.js';
import { table } from './table.js';
import { wrap, wrapItems } from './wrap.js';

const MOST_PIDS = 8;

/** Where and when a finding applies: `GPU 0`, `PID 41`, `from 12 s`. */
export function findingScope(finding: FindingOf, originMs?: number): string[] {
  const { devices, pids, startMs, endMs } = finding;
  const morePids = pids.length > MOST_PIDS ? ` and ${pids.length - MOST_PIDS} more` : '';
  const [start, end] = [moment(startMs, originMs), endMs === null ? null : moment(endMs, originMs)];
  return [
    ...(devices.length > 0 ? [cardList(devices)] : []),
    ...(pids.length > 0 ? [`PID ${pids.slice(0, MOST_PIDS).join(', ')}${morePids}`] : []),
    end === null ? `from ${start}` : end === start ? `at ${start}` : `${start} to ${end}`,
  ];
}

export function adviceLines(advice: readonly string[], width: number): string[] {
  return advice.flatMap((step, at) => wrap(step, width, at === 0 ? '  Next: - ' : '        - '));
}

export function findingLines(finding: FindingOf, style: Style, originMs?: number): string[] {
  const { width, paint } = style;
  const { facts, tables } = viewFinding(finding, originMs);
  const heading = [`${finding.code} (${finding.confidence})`, ...findingScope(finding, originMs)];
  const pairs = facts.map(({ label, value }) => `${label}: ${value}`);
  return [
    ...wrapItems(heading, width, `${finding.severity.toUpperCase()} `).map(paint[finding.severity]),
    ...wrap(finding.summary, width, '  '),
    ...siteLines(sitesOf(finding), style),
    ...wrapItems(pairs, width, '  ').map(paint.dim),
    ...tables.flatMap(({ label, columns, omittedRows }) => [
      ...wrap(`${label}${omittedRows > 0 ? ` (${omittedRows} more not shown)` : ''}:`, width, '  ').map(
        paint.dim,
      ),
      ...table(columns, style, '    '),
    ]),
    ...adviceLines(finding.advice, width),
  ];
}

/** One finding, with its evidence and next steps. */
export function findingText(finding: FindingOf, options: TextOptions = {}): string {
  return findingLines(finding, styleOf('findingText', options)).join('\n');
}
