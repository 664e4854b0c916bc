import type { LogContext } from '../context.js';
import { MAX_CARDS } from '../limits.js';
import type { CardSeries } from './card-series.js';
import { SLOT, type Label, type Row } from './row.js';

/** A card's size moves by less than this share with ECC, or with the driver's version. */
const SIZE_TOLERANCE = 0.15;

interface KnownCard {
  card: CardSeries;
  labels: Row['labels'];
  totalBytes: number;
}

function differs({ labels }: KnownCard, row: Row, name: Label): boolean {
  const label = row.labels[name];
  return label ? (labels[name] ??= label) !== label : false;
}

function isAnother(known: KnownCard, row: Row): boolean {
  const stepBytes = Math.abs((row.values[SLOT.memoryTotalBytes] || NaN) - known.totalBytes);
  return (
    stepBytes > SIZE_TOLERANCE * known.totalBytes ||
    differs(known, row, 'host') ||
    differs(known, row, 'uuid')
  );
}

/** Keeps apart the cards of machines that each count from 0, by their host, UUID, model or size. */
export class Machines {
  readonly #context: LogContext;
  readonly #byIndex = new Map<number, KnownCard[]>();
  readonly #taken = new Set<number>();
  /** Models that have come once, under an index that has another. */
  readonly #doubted = new Set<string>();

  constructor(context: LogContext) {
    this.#context = context;
  }

  /** Null where only a model that has not come before sets the row apart, since its name may be garbled. */
  cardOf(row: Row): CardSeries | null {
    const known = this.#byIndex.get(row.index) ?? [];
    let isOnlyRenamed = false;
    for (const each of known) {
      if (isAnother(each, row)) continue;
      if (!differs(each, row, 'name')) return each.card;
      isOnlyRenamed = true;
    }
    if (isOnlyRenamed && !this.#comesAgain(`${row.index} ${row.labels.name ?? ''}`)) return null;
    const { samples, warnings } = this.#context;
    const isTaken = this.#taken.has(row.index);
    if (isTaken)
      warnings.once(
        'hosts-merged',
        'The log covers several hosts. Their cards are numbered in order of appearance.',
      );
    const card = samples.cardAt(isTaken ? Math.max(...this.#taken) + 1 : row.index);
    this.#taken.add(card.info.index);
    this.#byIndex.set(row.index, [
      ...known,
      { card, labels: { ...row.labels }, totalBytes: row.get('memoryTotalBytes') || NaN },
    ]);
    return card;
  }

  #comesAgain(model: string): boolean {
    if (this.#doubted.delete(model)) return true;
    if (this.#doubted.size >= MAX_CARDS) this.#doubted.clear();
    this.#doubted.add(model);
    return false;
  }
}
