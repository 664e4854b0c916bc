import { isGrowingSites } from '../../model/allocation-schema.js';
import type { FindingOf } from '../../model/finding.js';
import type { GrowingSite } from '../../model/allocations.js';
import { cardName } from '../../wording/cards.js';
import * as figures from './figures.js';
import { LABELS, VALUES } from './phrases.js';
import { type Column, fillColumns, type FilledColumn } from './table.js';

type EvidenceFields = Record<string, unknown>;

/** A finding's evidence in words: single facts, and a table for each list of records. */
export interface EvidenceView {
  facts: { label: string; value: string }[];
  tables: { label: string; columns: FilledColumn[]; omittedRows: number }[];
}

const MOST_ITEMS = 16;
const MOST_DEPTH = 3;

const seconds: figures.Format = (value) => figures.duration(value === null ? null : value * 1000);

// The first match wins. The matched words are dropped from the label, unless the entry gives a label of its own.
const UNITS: [pattern: RegExp, format: figures.Format, label?: string][] = [
  [/^bytes per second$/, figures.byteRate, 'rate'],
  [/\bbytes per second$/, figures.byteRate],
  [/^seconds to oom$/, seconds, 'time to OOM'],
  [/\bbytes\b/, figures.bytes],
  [/\bseconds\b/, seconds],
  [/\bms\b/, figures.duration],
  [/\bpercent\b/, figures.percent],
  [/\bwatts\b/, figures.watts],
  [/\bmhz\b/, figures.megahertz],
  [/\bcelsius\b/, figures.celsius],
  [/\bjoules\b/, figures.joules],
];
const MOMENT = /^(start|end|time|onset|first|last|latest|since)( seen| time)? ms$|\b(at|since|until) ms$/;
const SPELLINGS = new Map([
  ['utilization', 'utilisation'],
  ['device', 'GPU'],
  ['devices', 'GPUs'],
  ...['oom', 'pid', 'cpu', 'gpu', 'sm', 'ecc', 'uuid'].map((word) => [word, word.toUpperCase()] as const),
  ['pids', 'PIDs'],
  ['xid', 'Xid'],
]);

function isFields(value: unknown): value is EvidenceFields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Reads a field's label and unit from its name. */
function readName(
  name: string,
  value: unknown,
  originMs?: number,
): { label: string; format: (value: number) => string } {
  const words = name
    .replace(/([a-z\d])([A-Z])|_/g, '$1 $2')
    .toLowerCase()
    .trim();
  const isFigure = typeof value !== 'boolean' && typeof value !== 'string';
  const [pattern, format, label] = UNITS.find(([unit]) => isFigure && unit.test(words)) ?? [];
  const rest = (pattern ? words.replace(pattern, '') : words).split(' ').filter(Boolean);
  return {
    label: label ?? (rest.map((word) => SPELLINGS.get(word) ?? word).join(' ') || words),
    format: (value) => {
      const isMoment = format === figures.duration && (MOMENT.test(words) || figures.isClockTime(value));
      if (isMoment)
        return `${/(at|since|until) ms$/.test(words) ? '' : 'at '}${figures.moment(value, originMs)}`;
      return format?.(value) ?? (Number.isInteger(value) ? String(value) : figures.rounded(value));
    },
  };
}

function valueText(name: string, value: unknown, originMs: number | undefined, depth = 0): string | null {
  if (typeof value === 'number')
    return Number.isFinite(value) ? readName(name, value, originMs).format(value) : null;
  if (typeof value === 'boolean') return value ? 'yes' : 'no';
  if (typeof value === 'string' || typeof value === 'bigint') return String(value);
  if (typeof value !== 'object' || value === null) return null;
  if (depth >= MOST_DEPTH) return '…';
  const inner = (key: string, item: unknown) => valueText(key, item, originMs, depth + 1) ?? 'unknown';
  const entries = Object.entries(value);
  const items = entries
    .slice(0, MOST_ITEMS)
    .map(([key, item]) =>
      isFields(value) ? `${readName(key, item).label} ${inner(key, item)}` : inner(name, item),
    );
  if (entries.length > MOST_ITEMS) items.push(`and ${entries.length - MOST_ITEMS} more`);
  const text = items.join(', ') || 'none';
  return depth > 0 ? `(${text})` : text;
}

/** Two forms of one figure, such as `peakBytes` and `peakPercent`, become one fact. */
function addFact({ facts }: EvidenceView, label: string, value: string): void {
  const sameLabel = facts.find((fact) => fact.label === label);
  if (sameLabel) sameLabel.value += ` (${value})`;
  else facts.push({ label, value });
}

function addRecord(view: EvidenceView, name: string, record: EvidenceFields, originMs?: number): void {
  for (const [key, value] of Object.entries(record)) {
    const label =
      LABELS.get(`${name}.${key}`) ?? `${readName(name, record).label} ${readName(key, value).label}`;
    const text = valueText(key, value, originMs);
    if (text !== null) addFact(view, label, text);
  }
}

/**
 * Puts any evidence into words, a user's own included, by the unit in each field's name. Moments are given
 * as the time since `originMs`.
 */
export function viewEvidence(evidence: object, originMs?: number): EvidenceView {
  const view: EvidenceView = { facts: [], tables: [] };
  for (const [name, value] of Object.entries(evidence as EvidenceFields)) {
    // Null often means "does not apply". But these two are unknown, and a reader would miss them.
    const isEmpty = value === undefined || value === null || (Array.isArray(value) && value.length === 0);
    if (isEmpty && name !== 'secondsToOom' && name !== 'filledCard') continue;
    const label = LABELS.get(name) ?? readName(name, value).label;
    if (isFields(value) && Object.keys(value).length <= MOST_ITEMS) {
      addRecord(view, name, value, originMs);
      continue;
    }
    if (!Array.isArray(value) || !value.every(isFields)) {
      const text = valueText(name, value, originMs) ?? 'unknown';
      const phrase = VALUES.get(`${name}=${typeof value === 'boolean' ? String(value) : text}`);
      if (phrase !== null) addFact(view, label, phrase ?? text);
      continue;
    }
    const rows = value.slice(0, MOST_ITEMS);
    const columns = [...new Set(rows.flatMap((row) => Object.keys(row)))].map(
      (key): Column<EvidenceFields> => ({
        title: key === 'index' ? 'GPU' : readName(key, rows[0]?.[key]).label,
        cell: (row) => valueText(key, row[key], originMs),
        align: rows.some((row) => typeof row[key] === 'string') ? 'left' : 'right',
      }),
    );
    view.tables.push({ label, columns: fillColumns(columns, rows), omittedRows: value.length - rows.length });
  }
  return view;
}

/** The lines that a leak's evidence names. A user's own detector, or an older report, may have none. */
export function sitesOf({ code, evidence }: FindingOf): GrowingSite[] {
  const { sites } = evidence as EvidenceFields;
  return code === 'leak' && isGrowingSites(sites) ? sites : [];
}

/** Without a leak's sites, which have lines of their own, and what the summary of an allocator's leak has said. */
function fieldsOf(finding: FindingOf): EvidenceFields {
  const fields = finding.evidence as EvidenceFields;
  // With no clock, these would only repeat the interval that was assumed.
  if (finding.code === 'leak' && fields.intervalAssumed === true)
    return { ...fields, bytesPerSecond: null, latestMs: null };
  const isAllocators = finding.code === 'leak' && typeof fields.allocator === 'string';
  if (!isAllocators) return fields;
  const { grownBytes, bytesPerSecond, onsetBytes, latestMs } = fields;
  return grownBytes === 0 ? { latestMs } : { grownBytes, bytesPerSecond, onsetBytes, latestMs };
}

/** A finding's evidence. Its `device` is worth naming only when the finding covers other cards too. */
export function viewFinding(finding: FindingOf, originMs?: number): EvidenceView {
  const { devices } = finding;
  const evidence = fieldsOf(finding);
  const { device, ...rest } = evidence;
  if (typeof device !== 'number' || !devices.includes(device)) return viewEvidence(evidence, originMs);
  const view = viewEvidence(rest, originMs);
  if (devices.length > 1) view.facts.unshift({ label: 'figures from', value: cardName(device) });
  return view;
}
