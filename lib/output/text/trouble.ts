// One trouble, in a few lines or in full.
import { type FindingOf, isAlarm, isBuiltIn } from '../../model/finding.js';
import { cardList } from '../../wording/cards.js';
import { pidNames } from '../../wording/holders.js';
import { joinList, sentences } from '../../wording/phrasing.js';
import { cardsOf, type FindingTrouble, type OomTrouble, type Trouble } from '../troubles.js';
import { adviceLines, chosenLines } from './advice.js';
import { sitesOf } from './evidence.js';
import { evidenceLines, headingLines, headingOf } from './finding.js';
import { oomEvidenceLines, oomSiteLines, sitesMatter } from './oom.js';
import { siteLines } from './sites.js';
import type { Style } from './style.js';
import { wrap, wrapItems } from './wrap.js';

/** How much of a trouble is told. */
export interface Telling {
  /** Every figure, and the figures of its symptoms and repeats. */
  verbose: boolean;
  /** Up to this many repeats of an alarm have a sentence each. More are counted. */
  mostRepeats: number;
  /** How many lines of code, beyond the first. */
  otherSites: number;
  /** The start of the run, from which moments are counted. */
  originMs: number;
}

/** The fields of a user's own evidence may say what its summary does not. */
const MOST_OWN_EVIDENCE_LINES = 3;

/** `memory-pressure`, for each code, with its cards where they are not among the trouble's `own`. */
function listByCode(findings: readonly FindingOf[], own: readonly number[]): string {
  const codes = [...new Set(findings.map(({ code }) => code))];
  return joinList(
    codes.map((code) => {
      const cards = findings.flatMap((finding) => (finding.code === code ? finding.devices : []));
      return cards.every((card) => own.includes(card)) ? code : `${code} on ${cardList(cards)}`;
    }),
  );
}

/** `Also seen as memory-pressure.` */
export function describeSymptoms(symptoms: readonly FindingOf[], own: readonly number[]): string | false {
  return symptoms.length > 0 && `Also seen as ${listByCode(symptoms, own)}.`;
}

/** `3 more like this, on GPUs 1-3.` */
export function describeRepeats(repeats: readonly FindingOf[]): string | false {
  const cards = repeats.flatMap(({ devices }) => devices);
  const pids = [...new Set(repeats.filter(isAlarm).flatMap((repeat) => repeat.pids))];
  const where = `${cards.length > 0 ? `, on ${cardList(cards)}` : ''}${pids.length > 0 ? ` (${pidNames(pids)})` : ''}`;
  return repeats.length > 0 && `${repeats.length} more like this${where}.`;
}

function repeatLines({ finding, repeats }: FindingTrouble, style: Style, telling: Telling): string[] {
  const { verbose, mostRepeats, originMs } = telling;
  const alarms = repeats.filter(isAlarm);
  // Only its author knows what the findings of a user's own detector have in common.
  const shown = alarms.length <= mostRepeats || !isBuiltIn(finding.code) ? alarms : [];
  const rest = describeRepeats(repeats.filter((repeat) => !shown.includes(repeat)));
  return [
    ...shown.flatMap((repeat) => [
      ...wrap(repeat.summary, style.width, '  Also: '),
      ...(verbose ? figureLines(repeat, style, originMs) : []),
    ]),
    ...(rest ? wrap(rest, style.width, '  ') : []),
  ];
}

/** A finding's heading and evidence, without its advice. */
function figureLines(
  finding: FindingOf,
  style: Style,
  originMs: number,
  lead = '  ',
  summary = '',
): string[] {
  const inner = { ...style, width: style.width - 2 };
  return [
    ...wrapItems(headingOf({ ...finding, summary: '' }, originMs), inner.width, lead),
    ...(summary === '' ? [] : wrap(summary, inner.width, '  ')),
    ...evidenceLines(finding, inner, originMs),
  ].map((line) => `  ${line}`);
}

/** An alarm keeps a line, since a gate may name its code. Its own advice would treat only the symptom. */
function symptomLines(trouble: Trouble, style: Style, { verbose, originMs }: Telling): string[] {
  const { oom, finding, symptoms } = trouble;
  const { width, paint } = style;
  if (verbose) {
    return symptoms.flatMap((each) =>
      figureLines(each, style, originMs, 'Also seen as ', isAlarm(each) ? each.summary : ''),
    );
  }
  const own = cardsOf(trouble);
  const isNew = ({ code, devices }: FindingOf) =>
    code !== oom?.cause || devices.some((card) => !own.includes(card));
  const alarms = symptoms.filter(isAlarm).filter(isNew);
  // Its code alone would not tell a neighbour's leak from the job's, or a second fault from the first.
  const spelt = alarms.find(({ code }) =>
    oom ? code === 'leak' && oom.cause !== 'leak' : code === finding.code,
  );
  const others = alarms.filter((each) => each !== spelt);
  const named = describeSymptoms(others, own);
  return [
    ...(spelt ? wrap(spelt.summary, width, '  Also: ') : []),
    ...(named ? wrap(named, width, '  ').map(paint.dim) : []),
  ];
}

function oomTroubleLines({ oom, advice }: OomTrouble, style: Style, telling: Telling): string[] {
  const showsSites = telling.verbose || sitesMatter(oom);
  return [
    ...headingLines('critical', [`out of memory (${oom.cause})`], style),
    ...wrap(oom.summary, style.width, '  '),
    ...(showsSites ? oomSiteLines(oom, style, telling.otherSites) : []),
    ...(telling.verbose ? oomEvidenceLines(oom, style) : []),
    ...adviceLines(advice, style),
  ];
}

function findingTroubleLines(trouble: FindingTrouble, style: Style, telling: Telling): string[] {
  const { finding, severity, stranger } = trouble;
  const { verbose, originMs } = telling;
  const isOwn = !isBuiltIn(finding.code);
  const evidence = verbose || isOwn ? evidenceLines(finding, style, originMs) : [];
  const heading = [...headingOf(finding, originMs), ...sentences(stranger && "not the job's")];
  return [
    ...headingLines(severity, heading, style),
    ...wrap(finding.summary, style.width, '  '),
    ...siteLines(sitesOf(finding), style, telling.otherSites),
    ...(verbose || evidence.length <= MOST_OWN_EVIDENCE_LINES ? evidence : []),
    ...repeatLines(trouble, style, telling),
    ...chosenLines(finding.code, trouble, style),
  ];
}

export function troubleLines(trouble: Trouble, style: Style, telling: Telling): string[] {
  return [
    ...(trouble.oom
      ? oomTroubleLines(trouble, style, telling)
      : findingTroubleLines(trouble, style, telling)),
    ...symptomLines(trouble, style, telling),
  ];
}
