import { type Note, note, SHORT_WINDOW } from '../../model/note.js';
import type { Usage } from '../../model/report.js';
import * as words from '../../wording/report-notes.js';
import type { CardMeter } from './card-meter.js';
import { AVERAGING_MS, type Tally } from './tally.js';

const NAMED_WINDOWS = 5;

/** Collects the runs and phases that were too short for a card's power sensor. */
export class ShortWindows {
  readonly #names = new Set<string>();
  readonly #devices = new Set<number>();
  #more = false;
  #resolutionMs = 0;

  check(name: string, durationMs: number, card: CardMeter, tally: Tally, usage: Usage): void {
    if (usage.energySource === null && tally.power.count === 0) return;
    const averagingMs = card.info.powerSource === 'average' ? AVERAGING_MS : 0;
    const resolutionMs =
      usage.energySource === 'counter'
        ? 2 * card.energyEveryMs
        : Math.max(2 * card.powerEveryMs, averagingMs);
    if (durationMs >= resolutionMs && tally.rows > 0) return;
    this.#resolutionMs = Math.max(this.#resolutionMs, resolutionMs);
    this.#devices.add(card.info.index);
    if (this.#names.size < NAMED_WINDOWS) this.#names.add(name);
    this.#more ||= !this.#names.has(name);
  }

  warnings(): Note[] {
    if (this.#names.size === 0) return [];
    const message = words.shortWindows([...this.#names], this.#more, this.#resolutionMs);
    const devices = [...this.#devices].sort((a, b) => a - b);
    return [note(SHORT_WINDOW, message, devices)];
  }
}
