// One trouble, in a few lines or in full.
import { FINDING_CODES, type FindingOf, isAlarm } from '../../model/finding.js';
import { cardList } from '../../wording/cards.js';
import { counted, joinList, sentences } from '../../wording/phrasing.js';
import type { FindingTrouble, OomTrouble, Trouble } from '../troubles.js';
import { adviceLines, chosenLines } from './advice.js';
import { sitesOf } from './evidence.js';
import { evidenceLines, headingLines, headingOf } from './finding.js';
import { oomEvidenceLines, oomSites } from './oom.js';
import { siteLines } from './sites.js';
import type { Style } from './style.js';
import { wrap, wrapItems } from './wrap.js';

/** How much of a trouble is told. */
export interface Telling {
  /** Every figure, and the figures of its symptoms and repeats. */
  verbose: boolean;
  mostSteps: number;
  /** How many lines of code, beyond the first. */
  otherSites: number;
  /** The start of the run, from which moments are counted. */
  originMs: number;
}

/** The fields of a user's own evidence may say what its summary does not. */
const MOST_OWN_EVIDENCE_LINES = 3;

/** `memory-pressure on GPUs 0 and 1`, for each code. */
function listByCode(findings: readonly FindingOf[]): string {
  const codes = [...new Set(findings.map(({ code }) => code))];
  return joinList(
    codes.map((code) => {
      const cards = findings.flatMap((finding) => (finding.code === code ? finding.devices : []));
      return cards.length > 0 ? `${code} on ${cardList(cards)}` : code;
    }),
  );
}

/** `3 more like this, on GPUs 1-3.` */
export function describeRepeats(repeats: readonly FindingOf[]): string | false {
  const cards = repeats.flatMap(({ devices }) => devices);
  const where = cards.length > 0 ? `, on ${cardList(cards)}` : '';
  return repeats.length > 0 && `${counted(repeats.length, 'more finding')} like this${where}.`;
}

/** Alarms keep a line, since a gate may name their code. Symptoms give only figures: their own advice would mislead. */
function gatheredLines(trouble: Trouble, style: Style, { verbose, originMs }: Telling): string[] {
  const { width, paint } = style;
  const repeats = trouble.finding ? trouble.repeats : [];
  const shown = verbose ? [...repeats.filter(isAlarm), ...trouble.symptoms] : [];
  const symptoms = verbose ? [] : trouble.symptoms.filter(isAlarm);
  const counts = sentences(
    describeRepeats(repeats.filter((repeat) => !shown.includes(repeat))),
    symptoms.length > 0 && `Also seen as ${listByCode(symptoms)}.`,
  );
  return [
    ...(counts.length > 0 ? wrap(counts.join(' '), width, '  ').map(paint.dim) : []),
    ...shown.flatMap((finding) => [
      ...wrapItems(headingOf({ ...finding, summary: '' }, originMs), width, '  Also seen as '),
      ...evidenceLines(finding, { ...style, width: width - 2 }, originMs).map((line) => `  ${line}`),
    ]),
  ];
}

function oomTroubleLines({ oom, advice }: OomTrouble, style: Style, telling: Telling): string[] {
  return [
    ...headingLines('critical', [`out of memory (${oom.cause})`], style),
    ...wrap(oom.summary, style.width, '  '),
    ...siteLines(oomSites(oom), style, telling.otherSites),
    ...(telling.verbose ? oomEvidenceLines(oom, style) : []),
    ...adviceLines(advice.slice(0, telling.mostSteps), style),
  ];
}

function findingTroubleLines(trouble: FindingTrouble, style: Style, telling: Telling): string[] {
  const { finding, severity, stranger } = trouble;
  const { verbose, originMs } = telling;
  const isOwn = !FINDING_CODES.some((code) => code === finding.code);
  const evidence = verbose || isOwn ? evidenceLines(finding, style, originMs) : [];
  const heading = [...headingOf(finding, originMs), ...sentences(stranger && "not the job's")];
  return [
    ...headingLines(severity, heading, style),
    ...wrap(finding.summary, style.width, '  '),
    ...siteLines(sitesOf(finding), style, telling.otherSites),
    ...(verbose || evidence.length <= MOST_OWN_EVIDENCE_LINES ? evidence : []),
    ...chosenLines(finding.code, trouble, style, telling.mostSteps),
  ];
}

export function troubleLines(trouble: Trouble, style: Style, telling: Telling): string[] {
  return [
    ...(trouble.oom ? oomTroubleLines(trouble, style, telling) : findingTroubleLines(trouble, style, telling)),
    ...gatheredLines(trouble, style, telling),
  ];
}
