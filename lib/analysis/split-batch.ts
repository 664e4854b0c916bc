import { GpuscopeError } from '../model/errors.js';
import {
  anObject,
  arrayOf,
  checkOptions,
  checkValue,
  integerBetween,
  numberBetween,
} from '../model/options.js';
import { formatBytes } from '../model/units.js';

export interface SplitBatchOptions {
  batchSize: number;
  /** What one more sample costs on the card that takes it. */
  bytesPerSample: number;
  /** `fixedBytes` is what a card holds whatever its share: on the first, gathered outputs and optimiser state too. */
  cards: readonly { capacityBytes: number; fixedBytes: number }[];
}

const RULES = {
  batchSize: integerBetween(1, 2 ** 32),
  bytesPerSample: numberBetween(1),
  cards: arrayOf(anObject, { nonEmpty: true }),
};

function roomOnEachCard({ cards }: SplitBatchOptions): number[] {
  return cards.map(({ capacityBytes, fixedBytes }, place) => {
    checkValue(`capacityBytes of card ${place}`, capacityBytes, numberBetween(1, Number.MAX_SAFE_INTEGER));
    checkValue(`fixedBytes of card ${place}`, fixedBytes, numberBetween(0));
    if (fixedBytes <= capacityBytes) return capacityBytes - fixedBytes;
    throw modelTooLarge(
      `card ${place} needs ${formatBytes(fixedBytes)} of its ${formatBytes(capacityBytes)} before any sample`,
    );
  });
}

function modelTooLarge(why: string): GpuscopeError {
  return new GpuscopeError(
    'TOO_LARGE',
    `No split fits, because the model itself is too large: ${why}. Shard the model, or use a smaller one.`,
  );
}

/** Shares in proportion to the rooms, which are in samples and add up to `most`. */
function proportionalSplit(batchSize: number, rooms: readonly number[], most: number): number[] {
  const cards = rooms.map((room) => ({ room, share: Math.floor((batchSize * room) / most) }));
  const fullnessWithOneMore = ({ room, share }: (typeof cards)[number]): number => (share + 1) / room;
  // What rounding leaves over goes where it fills a card least; on a tie, to the first card last.
  const inTurn = [...cards.slice(1), ...cards.slice(0, 1)];
  for (let left = cards.reduce((rest, { share }) => rest - share, batchSize); left > 0; left--) {
    inTurn.reduce((best, card) => (fullnessWithOneMore(card) < fullnessWithOneMore(best) ? card : best))
      .share++;
  }
  return cards.map(({ share }) => share);
}

/**
 * What BalancedDataParallel makes of `gpu0_bsz`. It splits the rest evenly, and unless the first share is the
 * smallest, it falls back to DataParallel's chunks, which round up.
 */
function balancedSplit(batchSize: number, first: number, cardCount: number): number[] {
  const others = cardCount - 1;
  const each = Math.floor((batchSize - first) / others);
  const chunk = Math.ceil(batchSize / cardCount);
  return Array.from({ length: cardCount }, (_, place) => {
    if (first >= each) return Math.max(0, Math.min(chunk, batchSize - place * chunk));
    return place === 0 ? first : each + (place <= (batchSize - first) % others ? 1 : 0);
  });
}

/**
 * Each card's share of a batch, in proportion to the room that it has for samples. The first share is
 * `gpu0_bsz` for BalancedDataParallel, and is one with which that class fits, if there is any. Throws `TOO_LARGE`, saying why, when no split fits.
 */
export function splitBatch(options: SplitBatchOptions): number[] {
  checkOptions('splitBatch', options, RULES, ['batchSize', 'bytesPerSample', 'cards']);
  const { batchSize, bytesPerSample } = options;
  const rooms = roomOnEachCard(options).map((roomBytes) => Math.floor(roomBytes / bytesPerSample));
  const most = rooms.reduce((sum, room) => sum + room, 0);
  if (most === 0) throw modelTooLarge(`no card has ${formatBytes(bytesPerSample)} left for one sample`);
  if (batchSize > most) {
    throw new GpuscopeError(
      'TOO_LARGE',
      `No split of ${batchSize} samples fits: these cards hold at most ${most}. Use that batch size, and accumulate gradients.`,
    );
  }

  const shares = proportionalSplit(batchSize, rooms, most);
  if (rooms.length === 1) return shares;
  const fits = (split: number[]): boolean => split.every((share, place) => share <= (rooms[place] ?? 0));
  if (fits(balancedSplit(batchSize, shares[0] ?? 0, rooms.length))) return shares;
  // The largest first share that the class honours leaves the least to the others.
  const honoured = Math.max(0, Math.floor((batchSize + 1) / rooms.length) - 1);
  const firsts = [Math.min(honoured, rooms[0] ?? 0), batchSize];
  return firsts.map((first) => balancedSplit(batchSize, first, rooms.length)).find(fits) ?? shares;
}
