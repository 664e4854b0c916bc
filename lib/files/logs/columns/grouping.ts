import { median } from '../../../model/median.js';
import type { Row } from '../samples/row.js';
import { countByLevels, hasOneLongStep, MOST_TURNS, stepsAt } from '../samples/turns.js';

/** Decides which sample and which card each row belongs to, and writes it there. */
export interface RowGrouper {
  /** False if the row has no place. The stamp is NaN where the row has none. */
  add(row: Row, stamp: number): boolean;
  /** A header or a date has come. */
  openBlock(opener: 'header' | 'date'): void;
  /** The same header or a date is about to come. */
  closeBlock?(): void;
  /** A torn row has come. */
  skipRow?(): void;
  /** No more rows come for now. */
  finish(): void;
}

/** What is kept of each of a log's first rows, to infer the grouping. */
export interface SniffedRow {
  stamp: number;
  /** Which card and process it is about, as far as the row says. */
  key: string;
  /** What should not change from one of a card's rows to the next: its model and its size. */
  facts: string;
  /** Its steadiest reading. */
  level: number;
  /** Whether a header or a date stands just before it. */
  opensBlock: boolean;
}

/** How rows fall into samples. */
export interface Grouping {
  /** Half the usual time from one sample to the next. */
  spanMs: number;
  /** How many cards take turns, where rows do not name theirs. */
  cards: number;
  /** What the count rests on, if it is open to doubt. */
  basis: string | null;
  /** What starts a sample: each row, a header or a date, a step of over `pauseMs`, or only the count of rows. */
  starts: 'row' | 'block' | 'pause' | 'count';
  pauseMs: number;
}

/** Rows that are usually further apart than this are not cards read in one go. */
const SLOWEST_CARD_MS = 400;
/** Times are firmer evidence than values, so they may show more cards. */
const BURST_COUNTS = Array.from({ length: 63 }, (_, at) => at + 2);

/** The length that at least `share` of the runs have, where `opens` marks the first row of each. */
function usualRun(opens: boolean[], share = 0.65): number | null {
  const starts = opens.flatMap((open, at) => (open || at === 0 ? at : []));
  const lengths = starts.map((start, at) => (starts[at + 1] ?? opens.length) - start);
  const whole = lengths.length > 3 ? lengths.slice(1, -1) : lengths;
  const usual = -median(whole.map((length) => -length));
  const agreeing = whole.filter((length) => length === usual).length;
  const covered = lengths.filter((length) => length === usual).length * usual;
  return agreeing >= Math.max(2, whole.length * share) && covered >= opens.length / 2 ? usual : null;
}

/** Cards that are read one after another show as bursts of rows. Gives the pause between bursts of `count`. */
function pauseBetween(count: number, stamps: number[], share?: number): number {
  const pauseMs = median(stepsAt(count, stamps)) * 0.55;
  const opens = stamps.map((stamp, at) => Math.abs(stamp - (stamps[at - 1] ?? NaN)) > pauseMs);
  return pauseMs > 0 && usualRun(opens, share) === count ? pauseMs : Infinity;
}

function countByBursts(stamps: number[], levels: number | null): number | null {
  if (median(stepsAt(1, stamps)) > SLOWEST_CARD_MS) return null;
  const count = BURST_COUNTS.find((each) => pauseBetween(each, stamps) < Infinity);
  if (!count) return null;
  // Rows that share every tick of a coarse clock may as well be one card, sampled faster than the clock.
  const periodMs = median(stepsAt(count, stamps));
  const isCoarse =
    (periodMs === 1000 || periodMs === 60_000) && stamps.every((stamp) => stamp % periodMs === 0);
  if (!isCoarse || levels === count) return count;
  const isUsualMachine = levels === null && periodMs === 1000 && [2, 4, 8].includes(count);
  return isUsualMachine && pauseBetween(count, stamps, 0.97) < Infinity ? count : null;
}

/** Cards of different models or sizes come in the same order each time. A few rows may be damaged. */
function countByFacts(facts: string[]): number | null {
  const changes = (lag: number): number =>
    facts.filter((fact, at) => at >= lag && fact !== facts[at - lag]).length;
  const repeats = (count: number): boolean => changes(count) <= (facts.length - count) / 20;
  const counts = repeats(1)
    ? []
    : BURST_COUNTS.filter((count) => count <= Math.min(MOST_TURNS, facts.length));
  return counts.find((count) => changes(1) >= facts.length / count - 1 && repeats(count)) ?? null;
}

function countCards(rows: SniffedRow[], block: number | null): Pick<Grouping, 'cards' | 'basis'> {
  const stamps = rows.map(({ stamp }) => stamp);
  const facts = countByFacts(rows.map((row) => row.facts));
  const levels = countByLevels(rows.map(({ level }) => level));
  const bursts = countByBursts(stamps, levels ?? facts);
  if (bursts) return { cards: bursts, basis: 'their times' };
  const steps = stepsAt(1, stamps);
  // Evenly spaced stamps, each of its own, can only be one card's.
  const usualMs = median(steps);
  const pauses = steps.filter((step) => step > 10 * usualMs).length;
  const isEven =
    steps.length > 0 &&
    (pauses < 3 || usualMs > SLOWEST_CARD_MS) &&
    steps.filter((step) => step < 1).length < steps.length / 4;
  if (isEven && !facts && (usualMs > 50 || steps.length > 32)) {
    if (levels && hasOneLongStep(levels, steps))
      return { cards: levels, basis: 'their times and how their values repeat' };
    return { cards: 1, basis: levels ? 'their evenly spaced times' : null };
  }
  if (block && block <= MOST_TURNS && (block === 1 || block === (levels ?? block))) {
    return { cards: block, basis: block > 1 ? 'the lines between them' : null };
  }
  if (facts ?? levels) return { cards: Math.max(facts ?? 1, levels ?? 1), basis: 'how their values repeat' };
  return { cards: 1, basis: rows.length > 1 ? 'the lack of any pattern' : null };
}

function spanOf(rows: SniffedRow[]): number {
  const lastSeen = new Map<string, number>();
  const revisits = rows.flatMap(({ key, stamp }) => {
    const stepMs = stamp - (lastSeen.get(key) ?? NaN);
    lastSeen.set(key, stamp);
    return stepMs > 0 ? stepMs : [];
  });
  // A process on several cards comes again at once, so only the longer steps show the interval.
  const longer = revisits.filter((stepMs) => stepMs > 50);
  return median(longer.length > revisits.length / 20 ? longer : revisits) / 2 || 500;
}

/** Infers the grouping from a layout's first rows. `named` says whether they name their card or process. */
export function inferGrouping(rows: SniffedRow[], named: boolean, givenCards: number | undefined): Grouping {
  const stamps = rows.map(({ stamp }) => stamp);
  const block = usualRun(rows.map(({ opensBlock }) => opensBlock));
  const { cards, basis } =
    named || givenCards ? { cards: givenCards ?? 1, basis: null } : countCards(rows, block);
  const pauseMs = pauseBetween(cards, stamps);
  const grouping = { spanMs: spanOf(rows), cards, basis, pauseMs };
  if (block === cards && givenCards !== 1) return { ...grouping, starts: 'block' };
  if (cards === 1) return { ...grouping, starts: 'row' };
  return { ...grouping, starts: pauseMs < Infinity ? 'pause' : 'count' };
}
