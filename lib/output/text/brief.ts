// The default report: the answer on one screen.
import { isAlarm } from '../../model/finding.js';
import { ENERGY_UNCERTAIN, NOT_MEASURED, SHORT_WINDOW } from '../../model/note.js';
import type { Report } from '../../model/report.js';
import { joinList, sentences } from '../../wording/phrasing.js';
import { cardsOf, type Trouble } from '../troubles.js';
import { withoutRepeatedSteps } from './advice.js';
import { peakSection } from './allocations.js';
import { batchLines } from './batch.js';
import { cardLines } from './cards.js';
import { type NoteSection, noteSections, UNDECIDED_TITLE } from './notes.js';
import { oomSites } from './oom.js';
import { sectionLines } from './section.js';
import { counterSection, phaseSection } from './sections.js';
import type { Style } from './style.js';
import { describeRepeats, troubleLines } from './trouble.js';
import { joinBlocks, listLines, splitSentences, wrap } from './wrap.js';

/** One screen, with a second alarm taking a few lines more. */
const MOST_LINES = 30;
const LINES_PER_FURTHER_ALARM = 5;
/** `run` adds a blank line above the report, and may add a failed gate below. */
const SPARE_LINES = 2;
const MOST_TABLE_ROWS = 5;
const MORE = 'Add --verbose for every figure and step.';

type NoteLength = 'whole' | 'sentence' | 'line';

interface Detail {
  /** What was live at the peak, the phases and the counters. */
  tables: boolean;
  undecided: NoteLength;
  /** Warnings and disturbances. */
  warnings: NoteLength;
  /** Findings for information, after the first trouble. */
  information: 'whole' | 'codes';
  /** For the first trouble, where it is only for information. */
  informationSteps: number;
  mostRepeats: number;
  otherSites: number;
  cardGroups: number;
  ledgers: boolean;
}

const FULLEST: Detail = {
  tables: true,
  undecided: 'whole',
  warnings: 'whole',
  information: 'whole',
  informationSteps: 2,
  mostRepeats: 3,
  otherSites: 2,
  cardGroups: 8,
  ledgers: true,
};

/** What is given up, in this order, until the report fits. No alarm, open question or warning loses its last line. */
const CUTS: Partial<Detail>[] = [
  { cardGroups: 4 },
  { informationSteps: 1 },
  { information: 'codes' },
  { undecided: 'sentence' },
  { mostRepeats: 1, otherSites: 1 },
  { informationSteps: 0 },
  { tables: false },
  { cardGroups: 2, mostRepeats: 0 },
  { warnings: 'sentence' },
  { otherSites: 0, ledgers: false },
  { cardGroups: 1 },
  { undecided: 'line' },
  { warnings: 'line' },
];

function shorten(text: string, length: NoteLength, { width }: Style): string {
  if (length === 'whole') return text;
  const [sentence = text] = splitSentences(text);
  if (length === 'sentence') return sentence;
  const [line = '', more] = wrap(sentence, width - '  - …'.length);
  return more === undefined ? line : `${line}…`;
}

/** What a report has to say, which is the same in any detail. */
interface Content {
  report: Report;
  troubles: readonly Trouble[];
  sections: readonly NoteSection[];
}

function noteBlock({ report, troubles, sections }: Content, style: Style, detail: Detail): string[] {
  // Of these tables, only the phases' gives energy.
  const givesEnergy = detail.tables && report.phases.length > 0;
  const hasAlarm = troubles.some(isAlarm);
  return sections.flatMap(({ title, notes }) => {
    const isOpen = title === UNDECIDED_TITLE;
    const length = isOpen ? detail.undecided : detail.warnings;
    const items = notes
      .filter(({ code }) => givesEnergy || (code !== SHORT_WINDOW && code !== ENERGY_UNCERTAIN))
      .map(({ code, text, lacksData, stranger }) => {
        if (isOpen && stranger) return `${code}: Not ruled out in a process outside the job.`;
        // Beside an alarm, how to measure more is not the next step.
        const isAside = (isOpen && lacksData) || (hasAlarm && (isOpen || code === NOT_MEASURED));
        return shorten(`${code}: ${text}`, isAside && length === 'whole' ? 'sentence' : length, style);
      });
    return listLines(title, [...new Set(items)], style);
  });
}

function informationBlock(troubles: readonly Trouble[], style: Style, { information }: Detail): string[] {
  const findings = troubles.flatMap((trouble) => (trouble.finding ? trouble : []));
  // Growth that has stopped is for information, but too near a leak to pass over.
  const mayBeNamed = findings.length > 0 && findings.every(({ finding }) => finding.code !== 'leak');
  if (information === 'codes' && mayBeNamed) {
    const codes = new Set(findings.map(({ finding }) => finding.code));
    return wrap(`For information: ${joinList([...codes])}.`, style.width);
  }
  const items = findings.map(({ finding, repeats }) =>
    sentences(`${finding.code}: ${finding.summary}`, describeRepeats(repeats)).join(' '),
  );
  return listLines('For information', items, style);
}

/** Whether it would help to see what was live at the peak. A trouble that names lines has said that. */
function wantsPeak(troubles: readonly Trouble[]): boolean {
  return troubles.every((trouble) => {
    if (trouble.oom) return oomSites(trouble.oom).length === 0;
    return !isAlarm(trouble) || trouble.finding.code.startsWith('memory-');
  });
}

/** What the user asked to have measured, by taking stacks, marking phases or reporting counters. */
function tableBlocks(report: Report, troubles: readonly Trouble[], style: Style): string[][] {
  const peak = wantsPeak(troubles) ? [peakSection(report, MOST_TABLE_ROWS)] : [];
  const counters = troubles.some(isAlarm) ? [] : [counterSection(report, MOST_TABLE_ROWS)];
  return [...peak, phaseSection(report, MOST_TABLE_ROWS), ...counters].map((section) =>
    sectionLines(section, style, false),
  );
}

function blocksOf(content: Content, style: Style, detail: Detail): string[][] {
  const { report, troubles } = content;
  const { otherSites, mostRepeats, ledgers, cardGroups: mostGroups } = detail;
  const firstSteps = troubles.some(isAlarm) ? 2 : detail.informationSteps;
  const told = withoutRepeatedSteps(
    troubles.filter((trouble, at) => at === 0 || isAlarm(trouble)),
    (at) => (at === 0 ? firstSteps : 1),
  );
  const first = told.flatMap(cardsOf);
  const telling = { verbose: false, mostRepeats, otherSites, originMs: report.startMs };
  return [
    ...told.map((trouble) => troubleLines(trouble, style, telling)),
    batchLines(report, style),
    ...(detail.tables ? tableBlocks(report, troubles, style) : []),
    cardLines(report, style, { mostGroups, ledgers, first }),
    [
      ...informationBlock(troubles.slice(told.length), style, detail),
      ...noteBlock(content, style, detail),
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
  const content = { report, troubles, sections: noteSections(report, troubles) };
  const further = Math.max(0, troubles.filter(isAlarm).length - 1);
  // A narrower terminal takes more lines to say the same.
  const mostLines =
    (MOST_LINES - SPARE_LINES + further * LINES_PER_FURTHER_ALARM) * Math.max(1, 80 / style.width);
  let detail = FULLEST;
  let blocks = blocksOf(content, style, detail);
  for (const cut of CUTS) {
    if (joinBlocks([header, ...blocks]).split('\n').length <= mostLines) break;
    detail = { ...detail, ...cut };
    blocks = blocksOf(content, style, detail);
  }
  return blocks;
}
