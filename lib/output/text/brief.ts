// The default report: the answer on one screen.
import { ENERGY_UNCERTAIN, SHORT_WINDOW } from '../../model/note.js';
import type { Report } from '../../model/report.js';
import { sentences } from '../../wording/phrasing.js';
import type { Trouble } from '../troubles.js';
import { peakSection } from './allocations.js';
import { batchLines } from './batch.js';
import { cardLines } from './cards.js';
import { sitesOf } from './evidence.js';
import { noteSections, UNDECIDED_TITLE } from './notes.js';
import { oomSites } from './oom.js';
import { sectionLines } from './section.js';
import { phaseSection } from './sections.js';
import type { Style } from './style.js';
import { describeRepeats, troubleLines } from './trouble.js';
import { truncate } from './width.js';
import { joinBlocks, listLines, wrap } from './wrap.js';

/** Of 30, `run` needs one for a blank line and one for a failed gate. */
const MOST_LINES = 28;
const MOST_STEPS = 2;
const MOST_TABLE_ROWS = 5;
const MORE = 'For every figure and step, add --verbose, or { verbose: true } in toText.';

type NoteLength = 'whole' | 'sentence' | 'line';

interface Detail {
  /** The phases, and what was live at the peak. */
  tables: boolean;
  undecided: NoteLength;
  /** Warnings, disturbances, and findings for information. */
  remarks: NoteLength;
  /** For each alarm after the first. */
  furtherSteps: number;
  otherSites: number;
  cardGroups: number;
  ledgers: boolean;
}

const FULLEST: Detail = {
  tables: true,
  undecided: 'whole',
  remarks: 'whole',
  furtherSteps: 1,
  otherSites: 2,
  cardGroups: 8,
  ledgers: true,
};

/** What is given up, in this order, until the report fits. No alarm, open question or warning loses its last line. */
const CUTS: Partial<Detail>[] = [
  { cardGroups: 4 },
  { undecided: 'sentence' },
  { remarks: 'sentence' },
  { tables: false },
  { otherSites: 1, cardGroups: 3 },
  { remarks: 'line' },
  { undecided: 'line' },
  { furtherSteps: 0 },
  { ledgers: false, cardGroups: 2 },
  { otherSites: 0, cardGroups: 1 },
];

function shorten(text: string, length: NoteLength, { width }: Style): string {
  if (length === 'whole') return text;
  const [sentence = text] = text.split(/(?<=\.) (?=[A-Z])/, 1);
  if (length === 'sentence') return sentence;
  const [line = '', more] = wrap(sentence, width - '  - '.length);
  return more === undefined ? line : truncate(`${line}…`, width - '  - '.length);
}

function noteBlock(report: Report, troubles: readonly Trouble[], style: Style, detail: Detail): string[] {
  // Of these tables, only the phases' gives energy.
  const givesEnergy = detail.tables && report.phases.length > 0;
  const hasAlarm = troubles.some(({ severity }) => severity !== 'info');
  return noteSections(report, troubles).flatMap(({ title, notes }) => {
    const isOpen = title === UNDECIDED_TITLE;
    // Beside an alarm, what else to measure is not the next step.
    const wanted = isOpen ? detail.undecided : detail.remarks;
    const length = isOpen && hasAlarm && wanted === 'whole' ? 'sentence' : wanted;
    const items = notes
      .filter(({ code }) => givesEnergy || (code !== SHORT_WINDOW && code !== ENERGY_UNCERTAIN))
      .map(({ code, text, lacksData }) =>
        shorten(`${code}: ${text}`, lacksData && length === 'whole' ? 'sentence' : length, style),
      );
    return listLines(title, [...new Set(items)], style);
  });
}

function informationBlock(troubles: readonly Trouble[], style: Style, { remarks }: Detail): string[] {
  const items = troubles.flatMap((trouble) => {
    if (!trouble.finding) return [];
    const { code, summary } = trouble.finding;
    const text = sentences(`${code}: ${summary}`, describeRepeats(trouble.repeats)).join(' ');
    return shorten(text, remarks, style);
  });
  return listLines('For information', items, style);
}

/** What the user asked to have measured. A trouble that names lines has said where the memory went. */
function tableBlocks(report: Report, troubles: readonly Trouble[], style: Style): string[][] {
  const namesLines = troubles.some(({ oom, finding }) => (oom ? oomSites(oom) : sitesOf(finding)).length > 0);
  const sections = [
    ...(namesLines ? [] : [peakSection(report, MOST_TABLE_ROWS)]),
    phaseSection(report, MOST_TABLE_ROWS),
  ];
  return sections.map((section) => sectionLines(section, style, false));
}

function blocksOf(report: Report, troubles: readonly Trouble[], style: Style, detail: Detail): string[][] {
  const isTold = ({ severity }: Trouble, at: number) => at === 0 || severity !== 'info';
  const told = troubles.filter(isTold);
  const first = told.flatMap(({ oom, finding }) => (oom ? (oom.device ?? []) : finding.devices));
  const { otherSites, ledgers, cardGroups: mostGroups } = detail;
  return [
    ...told.map((trouble, at) => {
      const mostSteps = at === 0 ? MOST_STEPS : detail.furtherSteps;
      return troubleLines(trouble, style, { verbose: false, mostSteps, otherSites, originMs: report.startMs });
    }),
    batchLines(report, style),
    ...(detail.tables ? tableBlocks(report, troubles, style) : []),
    cardLines(report, style, { mostGroups, ledgers, first }),
    [
      ...informationBlock(troubles.slice(told.length), style, detail),
      ...noteBlock(report, troubles, style, detail),
      ...wrap(MORE, style.width).map(style.paint.dim),
    ],
  ];
}

/** Everything under the report's `header`, in as much detail as fits with it on one screen. */
export function briefBlocks(
  report: Report,
  troubles: readonly Trouble[],
  header: readonly string[],
  style: Style,
): string[][] {
  // A narrower terminal takes more lines to say the same.
  const mostLines = MOST_LINES * Math.max(1, 80 / style.width);
  let detail = FULLEST;
  let blocks = blocksOf(report, troubles, style, detail);
  for (const cut of CUTS) {
    if (joinBlocks([header, ...blocks]).split('\n').length <= mostLines) break;
    detail = { ...detail, ...cut };
    blocks = blocksOf(report, troubles, style, detail);
  }
  return blocks;
}
