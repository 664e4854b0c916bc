import { type Note, note } from '../../../model/note.js';
import { cardList, type OpenQuestion } from '../../../wording/cards.js';
import type { Card } from '../../state/card.js';

/** One note for each open question, naming every card that it concerns. */
export function questionNotes(
  code: string,
  cards: readonly Card[],
  questionOn: (card: Card) => OpenQuestion | undefined,
): Note[] {
  const asked = new Map<OpenQuestion, number[]>();
  for (const card of cards.toSorted((a, b) => a.index - b.index)) {
    const question = questionOn(card);
    if (question) asked.set(question, [...(asked.get(question) ?? []), card.index]);
  }
  return [...asked].map(([question, devices]) => note(code, question(cardList(devices)), devices));
}
