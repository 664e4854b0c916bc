// A line or two for each card, or group of like cards.
import type { Ledger } from '../../model/allocations.js';
import type { Maybe } from '../../model/metrics.js';
import type { DeviceReport, Report } from '../../model/report.js';
import { cardList } from '../../wording/cards.js';
import { ledgerParts, namePlace } from '../../wording/ledger.js';
import { sentences } from '../../wording/phrasing.js';
import * as figures from './figures.js';
import type { Style } from './style.js';
import { displayWidth } from './width.js';
import { wrap } from './wrap.js';

/** Cards are alike when their peaks are within this share of the larger, and their utilisation within these points. */
const ALIKE_PEAK_SHARE = 0.1;
const ALIKE_POINTS = 10;
/** Where the job holds more than this of a card's peak, its own share says nothing new. */
const WHOLE_SHARE = 0.9;
/** A longer label would leave no room for the figures beside it. */
const MOST_LABEL_COLUMNS = 18;

function isNear(a: Maybe, b: Maybe, margin: number): boolean {
  return a === null || b === null ? a === b : Math.abs(a - b) <= margin;
}

function areAlike(a: DeviceReport, b: DeviceReport): boolean {
  const marginBytes = ALIKE_PEAK_SHARE * Math.max(a.peakMemoryBytes ?? 0, b.peakMemoryBytes ?? 0);
  return (
    a.memoryTotalBytes === b.memoryTotalBytes &&
    isNear(a.peakMemoryBytes, b.peakMemoryBytes, marginBytes) &&
    isNear(a.meanUtilizationPercent, b.meanUtilizationPercent, ALIKE_POINTS)
  );
}

/** Past `mostGroups`, the last group takes all the rest. Its figures are ranges, so they stay true. */
function groupsOf(
  cards: readonly DeviceReport[],
  mostGroups: number,
  first: readonly number[],
): DeviceReport[][] {
  const groups: DeviceReport[][] = [];
  const place = ({ index }: DeviceReport) => (first.includes(index) ? first.indexOf(index) : first.length);
  for (const card of cards.toSorted((a, b) => place(a) - place(b))) {
    const group = groups.find(([head]) => head && areAlike(head, card)) ?? groups[mostGroups - 1];
    if (group) group.push(card);
    else groups.push([card]);
  }
  const lowest = (group: DeviceReport[]) => Math.min(...group.map(({ index }) => index));
  return groups.sort((a, b) => lowest(a) - lowest(b));
}

/** `11.4 GiB`, or `11.2 to 11.4 GiB`. Null when no card has the figure. */
function range(
  cards: readonly DeviceReport[],
  valueOf: (card: DeviceReport) => Maybe | undefined,
  format: figures.Format,
): string | null {
  const values = cards.flatMap((card) => valueOf(card) ?? []);
  const [least, most] = [format(Math.min(...values)), format(Math.max(...values))];
  if (least === null || most === null || least === most) return most;
  const unit = most.replace(/^[\d.]+/, '');
  return `${least.endsWith(unit) ? least.slice(0, -unit.length) : least} to ${most}`;
}

function describeCards(cards: readonly DeviceReport[]): string {
  const peak = range(cards, (card) => card.peakMemoryBytes, figures.bytes);
  const capacity = range(cards, (card) => card.memoryTotalBytes, figures.bytes);
  const isShared = cards.some(
    ({ subject, peakMemoryBytes }) =>
      (subject?.peakMemoryBytes ?? NaN) < WHOLE_SHARE * Number(peakMemoryBytes),
  );
  const own = isShared && range(cards, (card) => card.subject?.peakMemoryBytes, figures.bytes);
  const isInferred = cards.some(({ subjectBasis }) => subjectBasis === 'inferred');
  const busy = range(cards, (card) => card.meanUtilizationPercent, figures.percent);
  const parts = sentences(
    peak &&
      `peak ${peak}${capacity ? ` of ${capacity}` : ''}${own ? ` (the job's: ${own}${isInferred ? ', inferred' : ''})` : ''}`,
    busy && `${busy} busy`,
    range(cards, (card) => card.meanPowerWatts, figures.watts),
  );
  return parts.join(', ') || 'no readings of memory or load';
}

/** What the first of these cards that an agent saw held at the end. */
function describeEnd(cards: readonly DeviceReport[], ledgers: readonly Ledger[]): string[] {
  const ledger = cards.flatMap(({ index }) => ledgers.find(({ device }) => device === index) ?? []).at(0);
  if (!ledger) return [];
  return [
    `${cards.length > 1 ? `${namePlace(ledger.device)} at the` : 'at the'} end: ${ledgerParts(ledger, true)}`,
  ];
}

export interface CardDetail {
  mostGroups: number;
  /** Whether to say what agents saw at the end. */
  ledgers: boolean;
  /** The cards in trouble, which are the last to be lumped together. */
  first: readonly number[];
}

export function cardLines(report: Report, { width, paint }: Style, detail: CardDetail): string[] {
  // A report that was stored before there were agents has no `allocations`.
  const ledgers = (report as Partial<Report>).allocations?.ledgers ?? [];
  const read = report.devices.filter(({ samples }) => samples > 0);
  const rows = [
    ...groupsOf(read, detail.mostGroups, detail.first).map((cards) => ({
      label: cardList(cards.map(({ index }) => index)),
      texts: [describeCards(cards), ...(detail.ledgers ? describeEnd(cards, ledgers) : [])],
    })),
    ...ledgers
      .filter(({ device }) => !read.some(({ index }) => index === device))
      .slice(0, detail.mostGroups)
      .map((ledger) => ({
        label: namePlace(ledger.device),
        texts: [`at the end: ${ledgerParts(ledger, true)}`],
      })),
  ];
  const fitting = rows.map(({ label }) => displayWidth(label)).filter((each) => each <= MOST_LABEL_COLUMNS);
  const indent = ' '.repeat(Math.max(0, ...fitting) + 2);
  return rows.flatMap(({ label, texts }) => {
    const lines = texts.flatMap((text) => wrap(text, width, indent));
    if (label.length >= indent.length) return [...wrap(label, width).map(paint.bold), ...lines];
    return lines.map((line, at) => (at === 0 ? paint.bold(label) + line.slice(label.length) : line));
  });
}
