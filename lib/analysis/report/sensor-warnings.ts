import { ENERGY_UNCERTAIN, IMPOSSIBLE_POWER_READ, type Note, note } from '../../model/note.js';
import * as words from '../../wording/report-notes.js';
import type { Card } from '../state/card.js';
import { STUCK_AFTER_MS } from '../state/stuck-utilization.js';

/** Collects the cards whose sensors said what cannot be taken at its word. */
export class SensorWarnings {
  readonly #doubts = new Map<words.EnergyDoubt, Set<number>>();

  addDoubt(index: number, doubt: words.EnergyDoubt | undefined): void {
    if (doubt) this.#doubts.set(doubt, (this.#doubts.get(doubt) ?? new Set<number>()).add(index));
  }

  notes(cards: readonly Card[]): Note[] {
    const about = (code: string, word: (devices: number[]) => string, applies: (card: Card) => boolean) => {
      const devices = cards.filter(applies).map(({ index }) => index);
      return devices.length > 0 ? [note(code, word(devices), devices)] : [];
    };
    return [
      ...about('utilization-stuck', words.utilizationStuck, ({ stuck }) => stuck.totalMs >= STUCK_AFTER_MS),
      ...about(IMPOSSIBLE_POWER_READ, words.impossiblePower, (card) => card.hadImpossiblePower),
      ...[...this.#doubts].flatMap(([doubt, indices]) =>
        about(
          ENERGY_UNCERTAIN,
          (devices) => words.energyUncertain(doubt, devices),
          ({ index }) => indices.has(index),
        ),
      ),
    ];
  }
}
