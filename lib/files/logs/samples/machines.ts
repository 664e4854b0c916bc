import { MAX_CARDS } from '../limits.js';
import type { LogWarnings } from '../warnings.js';
import type { CardSeries } from './card-series.js';
import { SLOT, type Label, type Row } from './row.js';
import type { Samples } from './samples.js';

/** A card's size moves by less than this share with ECC, or with the driver's version. */
const SIZE_TOLERANCE = 0.15;

interface KnownCard {
  card: CardSeries;
  labels: Row['labels'];
  totalBytes: number;
  /** One that was taken for the same card in a later run. */
  successor?: KnownCard | undefined;
}

function differs({ labels }: KnownCard, row: Row, name: Label): boolean {
  const label = row.labels[name];
  return label ? (labels[name] ??= label) !== label : false;
}

function isElsewhere(known: KnownCard, row: Row): boolean {
  const stepBytes = Math.abs((row.values[SLOT.memoryTotalBytes] || NaN) - known.totalBytes);
  return differs(known, row, 'host') || stepBytes > SIZE_TOLERANCE * known.totalBytes;
}

/** Keeps apart the cards of machines that each count from 0, by their host, UUID, model or size. */
export class Machines {
  readonly #samples: Samples;
  readonly #warnings: LogWarnings;
  readonly #byIndex = new Map<number, KnownCard[]>();
  readonly #taken = new Set<number>();

  constructor(samples: Samples, warnings: LogWarnings) {
    this.#samples = samples;
    this.#warnings = warnings;
  }

  /** A job that is run again may get another card. Unless their times overlap, or the first comes back, the two are one. */
  cardOf(row: Row, overlaps = false): CardSeries {
    const known = this.#byIndex.get(row.index) ?? [];
    for (const each of known) {
      if (differs(each, row, 'uuid') || differs(each, row, 'name') || isElsewhere(each, row)) continue;
      if (each.successor) each.successor.card = this.#newCard(row.index);
      each.successor = undefined;
      return each.card;
    }
    const last = known.at(-1);
    const earlier = last && !overlaps && !isElsewhere(last, row) ? last : undefined;
    const totalBytes = row.values[SLOT.memoryTotalBytes] || NaN;
    const added = { card: earlier?.card ?? this.#newCard(row.index), labels: { ...row.labels }, totalBytes };
    if (earlier) earlier.successor = added;
    this.#byIndex.set(row.index, [...known.slice(1 - MAX_CARDS), added]);
    return added.card;
  }

  #newCard(shownIndex: number): CardSeries {
    const isTaken = this.#taken.has(shownIndex);
    if (isTaken)
      this.#warnings.once(
        'hosts-merged',
        'The log covers several hosts. Their cards are numbered in order of appearance.',
      );
    const card = this.#samples.cardAt(isTaken ? Math.max(...this.#taken) + 1 : shownIndex);
    this.#taken.add(card.info.index);
    return card;
  }
}
