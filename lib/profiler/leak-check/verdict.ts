import { FEWEST_ITERATIONS, judgeGrowth } from '../../analysis/series/growth.js';
import type { LeakCheck, LeakVerdict } from '../../model/leak-check.js';
import * as words from '../../wording/leak-check.js';
import type { Words } from '../../wording/phrasing.js';
import type { CardSeries } from './iteration-readings.js';
import type { AllocatorSeries } from './tracked-readings.js';

/** JAX takes three quarters of a card up front, and TensorFlow and vLLM more. */
const POOL_SHARE = 2 / 3;
/** A cache's last few steps, or a desktop's drift, take less of a card than this. */
const FILLING_SHARE = 0.05;

export type Judgement = Omit<LeakCheck, 'iterations' | 'simulated' | 'sites'>;

/** What was read inside the job: the user's counter, and the frameworks that were tracked. */
interface InsideReadings {
  counted: number[] | null;
  tracked: AllocatorSeries[];
}

const WORST_FIRST: LeakVerdict[] = ['leak', 'undecided', 'no-growth'];

const VERDICT_BY_SHAPE = { rising: 'leak', level: 'no-growth', unclear: 'undecided' } as const;

function unmeasured(said: Words, device: number | null = null): Judgement {
  const line = { bytesPerIteration: null, uncertaintyBytesPerIteration: null };
  return { verdict: 'undecided', ...line, basis: null, readingsBytes: [], device, ...said };
}

function judgeSeries(
  series: Pick<Judgement, 'basis' | 'device' | 'readingsBytes'>,
  names: Iterable<string | null>,
  toleranceBytes: number,
  allocator?: string,
): Judgement {
  const { shape, ...line } = judgeGrowth(series.readingsBytes, toleranceBytes);
  const facts = { verdict: VERDICT_BY_SHAPE[shape], ...line, ...series };
  return { ...facts, ...words.growth({ ...facts, allocator }, names, toleranceBytes) };
}

/** Bridges a few failed readings with the one before. Null when too many are missing, or the last. */
function bridged(readings: number[]): number[] | null {
  const missing = readings.filter(Number.isNaN).length;
  if (missing > readings.length / 10 || Number.isNaN(readings.at(-1))) return null;
  let known = readings.find((bytes) => !Number.isNaN(bytes)) ?? NaN;
  return readings.map((bytes) => (known = Number.isNaN(bytes) ? known : bytes));
}

function judgeCard(card: CardSeries, toleranceBytes: number): Judgement {
  const { index: device, memoryTotalBytes } = card.info;
  const listed = card.jobNames.size > 0;
  const own = listed ? bridged(card.ownBytes) : null;
  const readingsBytes = own ?? bridged(card.unclaimedBytes);
  if (!readingsBytes) return unmeasured(words.unreadable(device), device);
  const basis = own ? 'process' : 'device';
  const judged = judgeSeries({ basis, device, readingsBytes }, card.jobNames, toleranceBytes);
  if (judged.verdict === 'leak' && !own && (card.shared || !listed)) {
    return { ...judged, verdict: 'undecided', ...words.ownerUnknown(judged) };
  }
  const heldBytes = readingsBytes.at(-1) ?? 0;
  if (
    judged.verdict !== 'no-growth' ||
    memoryTotalBytes === null ||
    heldBytes < memoryTotalBytes * POOL_SHARE
  )
    return judged;
  return { ...judged, verdict: 'undecided', ...words.maybePool(judged, heldBytes, memoryTotalBytes) };
}

function worst(judgements: Judgement[]): Judgement | undefined {
  const size = ({ readingsBytes }: Judgement) => readingsBytes.at(-1) ?? 0;
  return judgements.toSorted(
    (a, b) =>
      WORST_FIRST.indexOf(a.verdict) - WORST_FIRST.indexOf(b.verdict) ||
      (b.bytesPerIteration ?? 0) - (a.bytesPerIteration ?? 0) ||
      size(b) - size(a),
  )[0];
}

/** Whether a card gained memory that is not known to be a stranger's, and was not seen to stop or was filled. */
function isFilling({ unclaimedBytes, info }: CardSeries, toleranceBytes: number): boolean {
  const readings = bridged(unclaimedBytes);
  if (!readings) return false;
  const { shape } = judgeGrowth(readings, toleranceBytes);
  const [firstBytes = 0, lastBytes = 0] = [readings[0], readings.at(-1)];
  const capacityBytes = info.memoryTotalBytes ?? Infinity;
  const grewMuch =
    lastBytes - firstBytes > Math.max(FILLING_SHARE * capacityBytes, toleranceBytes * readings.length);
  return shape === 'rising' || (grewMuch && (shape === 'unclear' || lastBytes >= POOL_SHARE * capacityBytes));
}

/** The worst verdict on the job's cards, or on any that it may have used unseen. */
function judgeCards(cards: CardSeries[], jobUnseen: boolean, toleranceBytes: number): Judgement | undefined {
  const isListed = cards.some(({ jobNames }) => jobNames.size > 0);
  const candidates = cards.filter(
    (card) => !isListed || card.jobNames.size > 0 || !bridged(card.unclaimedBytes),
  );
  const judged = worst(candidates.map((card) => judgeCard(card, toleranceBytes)));
  if (judged?.verdict !== 'no-growth') return judged;
  const filling = candidates.find((card) => isFilling(card, toleranceBytes));
  if (filling)
    return { ...judged, verdict: 'undecided', ...words.unlistedGrowth(judged, filling.info.index) };
  return jobUnseen ? unmeasured(words.NEVER_ON_GPU) : judged;
}

/** The worst verdict on what was read inside the job. The user's own counter has the word where it is as bad as any. */
function judgeInside(
  { counted, tracked }: InsideReadings,
  names: (string | null)[],
  toleranceBytes: number,
): Judgement | undefined {
  const ofTrackers = worst(
    tracked.map(({ allocator, device, readingsBytes }) =>
      judgeSeries({ basis: 'tracker', device, readingsBytes }, names, toleranceBytes, allocator),
    ),
  );
  // A counter that never leaves zero has seen nothing.
  if (!counted?.some((bytes) => bytes !== 0)) return ofTrackers;
  const ofCounter = judgeSeries(
    { basis: 'counter', device: null, readingsBytes: counted },
    names,
    toleranceBytes,
  );
  const rank = ({ verdict }: Judgement) => WORST_FIRST.indexOf(verdict);
  return ofTrackers && rank(ofTrackers) < rank(ofCounter) ? ofTrackers : ofCounter;
}

/** The verdict on a job, from its cards and from whatever was read inside it. */
export function judgeLeak(
  iterations: number,
  cards: CardSeries[],
  jobUnseen: boolean,
  inside: InsideReadings,
  toleranceBytes: number,
): Judgement {
  if (iterations < FEWEST_ITERATIONS)
    return unmeasured(words.tooFewIterations(iterations, FEWEST_ITERATIONS));
  const ofCards = judgeCards(cards, jobUnseen, toleranceBytes);
  const names = cards.flatMap(({ jobNames }) => [...jobNames]);
  const ofInside = judgeInside(inside, names, toleranceBytes);
  if (!ofInside) return ofCards ?? unmeasured(words.NO_CARD);
  if (ofInside.verdict === 'leak' || !ofCards || ofCards.verdict === 'no-growth') return ofInside;
  if (ofCards.verdict === 'leak' || cards.some((card) => isFilling(card, toleranceBytes)))
    return { ...ofCards, ...words.outsideCounter(ofCards, ofInside) };
  // A framework that was merely found, on the CPU, cannot speak for what the job has on a card.
  const coversCards =
    ofInside.basis === 'counter' || inside.tracked.some(({ named, device }) => named || device !== null);
  return coversCards || names.length === 0 ? ofInside : ofCards;
}
