import type { Note } from '../../model/note.js';
import { includesJob, type Report } from '../../model/report.js';
import { cardList } from '../../wording/cards.js';
import { chooseAdvice, frameworksSeen } from '../chosen-advice.js';
import { findingsOf, type Trouble } from '../troubles.js';

export const UNDECIDED_TITLE = 'Undecided';

/** The findings that say what a disturbance of each code does. */
const TOLD_BY = new Map([
  ['other-process', ['other-process']],
  ['throttling', ['power-limit', 'thermal-limit']],
  ['device-fault', ['device-fault']],
]);

export interface NoteSection {
  title: string;
  notes: {
    code: string;
    text: string;
    /** The source has no readings for this question, and so leaves it open on every run. */
    lacksData: boolean;
    /** It is only about processes that are known not to be the job's. */
    stranger: boolean;
  }[];
}

/** A message, split where it names its one card. */
function aroundCard({ message, devices }: Note): string[] {
  return devices.length === 1 ? message.split(new RegExp(`\\b${cardList(devices)}\\b(?!:\\d)`)) : [message];
}

/** A note, with the setting that would settle it in the framework that was seen. */
function withAdvice(note: Note, report: Report): Note {
  const { code, message, advice = [] } = note;
  const chosen = advice.length > 0 ? chooseAdvice({ code, advice }, frameworksSeen(report, note)).advice : [];
  return { ...note, message: [message, ...chosen].join(' ') };
}

/** Notes that differ only in their card become one. */
function mergeNotes(notes: readonly Note[], report: Report): NoteSection['notes'] {
  const { coverage, processes = [] } = report as Partial<Report>;
  const merged = new Map<string, { code: string; parts: string[]; cards: Set<number>; stranger: boolean }>();
  const ofJob = new Set(
    coverage?.detectors.flatMap(({ undecided }) => undecided.map(({ message }) => message)),
  );
  const isStrangers = ({ pids, message }: Note) =>
    !!coverage && !ofJob.has(message) && pids.length > 0 && !includesJob(processes, pids);
  for (const note of notes) {
    const parts = aroundCard(withAdvice(note, report));
    const key = JSON.stringify([note.code, parts]);
    const entry = merged.get(key) ?? {
      code: note.code,
      parts,
      cards: new Set(),
      stranger: isStrangers(note),
    };
    for (const device of note.devices) entry.cards.add(device);
    merged.set(key, entry);
  }
  return [...merged.values()].map(({ code, parts, cards, stranger }) => {
    const list = cardList([...cards]);
    const text = parts
      .join(cards.size > 1 ? `each of ${list}` : list)
      .replace(/(^|\. )each of/g, '$1Each of');
    const judged = coverage?.detectors.find((detector) => detector.code === code)?.devices;
    const lacksData = cards.size > 0 && judged?.every((device) => !cards.has(device)) === true;
    return {
      code,
      text: cards.size > 0 && !/\bGPUs? \d/.test(text) ? `${text} (${list})` : text,
      lacksData,
      stranger,
    };
  });
}

/** The disturbances that none of these troubles has told of. */
export function untoldDisturbances({ disturbances }: Report, troubles: readonly Trouble[]): Note[] {
  const findings = troubles.flatMap(findingsOf);
  return disturbances.filter(
    ({ code, devices }) =>
      !findings.some(
        (finding) =>
          TOLD_BY.get(code)?.includes(finding.code) &&
          devices.every((card) => finding.devices.includes(card)),
      ),
  );
}

/** The report's lists of notes, leaving out the empty ones, warnings that repeat a disturbance, and what is `told`. */
export function noteSections(report: Report, told: readonly Trouble[] = []): NoteSection[] {
  const { undecided, disturbances, warnings } = report;
  // A gap with one of these codes is told as the error, or as a disturbance.
  const gaps = ((report as Partial<Report>).coverage?.gaps ?? []).filter(
    ({ code, message }) =>
      code !== 'out-of-memory' && code !== 'gap' && !warnings.some((each) => each.message === message),
  );
  const isNew = (warning: Note) => !disturbances.some(({ message }) => message === warning.message);
  return Object.entries({
    [UNDECIDED_TITLE]: undecided,
    Disturbances: untoldDisturbances(report, told),
    Warnings: [...gaps, ...warnings.filter(isNew)],
  })
    .filter(([, notes]) => notes.length > 0)
    .map(([title, notes]) => ({ title, notes: mergeNotes(notes, report) }));
}
