import { type Note, note } from '../../../model/note.js';
import { cardList } from '../../../wording/cards.js';

/** Completes a sentence about some cards, such as `GPUs 0 and 1`: what cannot be told, and what to measure. */
export type Doubt = (cards: string) => string;

/** One note for each doubt, naming every card that it concerns. */
export function doubtNotes(code: string, cards: { index: number; doubt(): Doubt | undefined }[]): Note[] {
  const devicesByDoubt = new Map<Doubt, number[]>();
  for (const card of cards.toSorted((a, b) => a.index - b.index)) {
    const doubt = card.doubt();
    if (doubt) devicesByDoubt.set(doubt, [...(devicesByDoubt.get(doubt) ?? []), card.index]);
  }
  return [...devicesByDoubt].map(([doubt, devices]) => note(code, doubt(cardList(devices)), devices));
}
