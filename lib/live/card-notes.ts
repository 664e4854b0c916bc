import { IMPOSSIBLE_POWER_READ, type Note, note } from '../model/note.js';
import type { CardView } from './card-view.js';

const NOTES: [code: string, applies: (card: CardView) => boolean, message: string][] = [
  [
    'memory-includes-reservation',
    (card) => card.countsReservation,
    "This driver refuses the newer memory call, so used memory includes the driver's own reservation and reads some hundreds of MiB above nvidia-smi. Changes and free memory are right.",
  ],
  [
    'memory-from-system',
    (card) => card.info.unifiedMemory === 'system',
    "This GPU has unified memory, which it shares with the system. Its total and free memory are the system's, so other programs lower its headroom too. Only its processes have a figure for memory in use.",
  ],
  [
    IMPOSSIBLE_POWER_READ,
    (card) => card.gaveImpossiblePower,
    "The power sensor gave readings that are impossible, such as zero or far above the card's limit, and those are left out. Distrust power and energy until the machine has been powered off and on.",
  ],
];

/** Warns of the cards whose readings do not mean what they usually do. */
export function cardNotes(cards: CardView[]): Note[] {
  return NOTES.flatMap(([code, applies, message]) => {
    const devices = cards.filter(applies).map(({ info }) => info.index);
    return devices.length > 0 ? note(code, message, devices) : [];
  });
}
