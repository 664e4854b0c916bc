import type { Card } from '../../state/card.js';
import type { RunState } from '../../state/run-state.js';

/** These are about the hardware, which a card's MIG instances share. */
export const BOARD_CODES: readonly string[] = ['power-limit', 'thermal-limit', 'device-fault'];

/** The devices on which a detector owes a verdict. */
export function judgedBy(code: string, run: RunState): readonly Card[] {
  return BOARD_CODES.includes(code) ? run.boards : run.cards;
}
