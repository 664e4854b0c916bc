import type { Note } from '../../model/note.js';
import type { Report } from '../../model/report.js';
import { cardList } from '../../wording/cards.js';

export interface NoteSection {
  title: string;
  notes: { code: string; text: string }[];
}

/** A message, split where it names its one card. */
function aroundCard({ message, devices }: Note): string[] {
  return devices.length === 1 ? message.split(new RegExp(`\\b${cardList(devices)}\\b(?!:\\d)`)) : [message];
}

/** Notes that differ only in their card become one. */
function mergeNotes(notes: readonly Note[]): NoteSection['notes'] {
  const merged = new Map<string, { code: string; parts: string[]; cards: Set<number> }>();
  for (const note of notes) {
    const parts = aroundCard(note);
    const key = JSON.stringify([note.code, parts]);
    const entry = merged.get(key) ?? { code: note.code, parts, cards: new Set() };
    for (const device of note.devices) entry.cards.add(device);
    merged.set(key, entry);
  }
  return [...merged.values()].map(({ code, parts, cards }) => {
    const list = cardList([...cards]);
    const text = parts
      .join(cards.size > 1 ? `each of ${list}` : list)
      .replace(/(^|\. )each of/g, '$1Each of');
    return { code, text: cards.size > 0 && !/\bGPUs? \d/.test(text) ? `${text} (${list})` : text };
  });
}

/** The report's lists of notes, leaving out the empty ones, and warnings that repeat a disturbance. */
export function noteSections({ undecided, disturbances, warnings }: Report): NoteSection[] {
  const isNew = (warning: Note) => !disturbances.some(({ message }) => message === warning.message);
  return Object.entries({
    Undecided: undecided,
    Disturbances: disturbances,
    Warnings: warnings.filter(isNew),
  })
    .filter(([, notes]) => notes.length > 0)
    .map(([title, notes]) => ({ title, notes: mergeNotes(notes) }));
}
