import type { FindingOf, Severity } from '../../model/finding.js';
import { cardList } from '../../wording/cards.js';
import { pidNames } from '../../wording/holders.js';
import { chooseAdvice } from '../chosen-advice.js';
import { chosenLines } from './advice.js';
import { sitesOf, viewFinding } from './evidence.js';
import { moment } from './figures.js';
import { siteLines } from './sites.js';
import { type Style, styleOf, type TextOptions } from './style.js';
import { table } from './table.js';
import { wrap, wrapItems } from './wrap.js';

const MOST_PIDS = 4;

function whenOf({ startMs, endMs }: FindingOf, originMs?: number): string {
  const [start, end] = [moment(startMs, originMs), endMs === null ? null : moment(endMs, originMs)];
  return end === null ? `from ${start}` : end === start ? `at ${start}` : `${start} to ${end}`;
}

/** Where and when a finding applies: `GPU 0`, `PID 41`, `from 12 s`. */
export function findingScope(finding: FindingOf, originMs?: number): string[] {
  const { devices, pids } = finding;
  return [
    ...(devices.length > 0 ? [cardList(devices)] : []),
    ...(pids.length > 0 ? [pidNames(pids, MOST_PIDS)] : []),
    whenOf(finding, originMs),
  ];
}

/** `WARNING leak (suspected); GPU 0; from 12 s`. */
export function headingLines(severity: Severity, parts: string[], { width, paint }: Style): string[] {
  return wrapItems(parts, width, `${severity.toUpperCase()} `).map(paint[severity]);
}

/** A finding's code, confidence and scope. A process that its summary names is not named again. */
export function headingOf(finding: FindingOf, originMs?: number): string[] {
  const isNamed = finding.pids.some((pid) => new RegExp(`\\bPIDs? ${pid}\\b`).test(finding.summary));
  const scope = findingScope(isNamed ? { ...finding, pids: [] } : finding, originMs);
  return [`${finding.code} (${finding.confidence})`, ...scope];
}

/** Every field of a finding's evidence. */
export function evidenceLines(finding: FindingOf, style: Style, originMs?: number): string[] {
  const { width, paint } = style;
  const { facts, tables } = viewFinding(finding, originMs);
  const pairs = facts.map(({ label, value }) => `${label}: ${value}`);
  return [
    ...wrapItems(pairs, width, '  ').map(paint.dim),
    ...tables.flatMap(({ label, columns, omittedRows }) => [
      ...wrap(`${label}${omittedRows > 0 ? ` (${omittedRows} more not shown)` : ''}:`, width, '  ').map(
        paint.dim,
      ),
      ...table(columns, style, '    '),
    ]),
  ];
}

/** One finding, with its evidence and next steps. */
export function findingText(finding: FindingOf, options: TextOptions = {}): string {
  const style = styleOf('findingText', options);
  return [
    ...headingLines(finding.severity, headingOf(finding), style),
    ...wrap(finding.summary, style.width, '  '),
    ...siteLines(sitesOf(finding), style),
    ...evidenceLines(finding, style),
    ...chosenLines(finding.code, chooseAdvice(finding), style),
  ].join('\n');
}
