import { frameworkAdvice, likelyFrameworks } from '../../wording/frameworks.js';
import type { LeakCheck, LeakVerdict } from '../../model/leak-check.js';
import { formatBytes } from '../../model/units.js';
import type { CardSeries } from './iteration-readings.js';
import { FEWEST_ITERATIONS, type Growth, judgeGrowth } from '../../analysis/series/growth.js';

/** JAX takes three quarters of a card up front, and TensorFlow and vLLM more. */
const POOL_SHARE = 2 / 3;
/** A cache's last few steps, or a desktop's drift, take less of a card than this. */
const FILLING_SHARE = 0.05;

const PASS_COUNTER =
  "Pass `counter`, a function that gives the framework's live bytes, such as `counter: () => tf.memory().numBytes`. PyTorch's is torch.cuda.memory_allocated().";
const LOOK_UNLISTED =
  'That may be managed memory, or a process that is hidden from here. Run the check on a card of its own.';
const RUN_LONGER =
  'Raise `iterations` or `warmup`, and collect garbage and synchronise the device in `settle`.';

type Judgement = Omit<LeakCheck, 'iterations' | 'simulated'>;

const WORST_FIRST: LeakVerdict[] = ['leak', 'undecided', 'no-growth'];

function rate({ bytesPerIteration, uncertaintyBytesPerIteration }: Growth): string {
  return `${formatBytes(Math.round(bytesPerIteration))} ± ${formatBytes(Math.round(uncertaintyBytesPerIteration))} an iteration`;
}

function unmeasured(summary: string, advice: string, device: number | null = null): Judgement {
  const unknown = {
    bytesPerIteration: null,
    uncertaintyBytesPerIteration: null,
    basis: null,
    readingsBytes: [],
  };
  return { verdict: 'undecided', ...unknown, device, summary, advice: [advice] };
}

interface Series extends Pick<Judgement, 'basis' | 'device' | 'readingsBytes'> {
  /** What the readings are, to start a sentence with. */
  title: string;
  names: Iterable<string | null>;
}

function judgeSeries({ title, names, ...series }: Series, toleranceBytes: number): Judgement {
  const growth = judgeGrowth(series.readingsBytes, toleranceBytes);
  const { shape, ...line } = growth;
  const over = `over ${series.readingsBytes.length - 1} iterations`;
  const facts = { ...line, ...series };
  if (shape === 'rising') {
    const advice = frameworkAdvice('fix-leak', likelyFrameworks(names));
    return { verdict: 'leak', ...facts, summary: `${title} grew by ${rate(growth)}, ${over}.`, advice };
  }
  if (shape === 'level') {
    const how = toleranceBytes > 0 ? `within the tolerance of ${formatBytes(toleranceBytes)}` : 'level';
    return {
      verdict: 'no-growth',
      ...facts,
      summary: `${title} was ${how} ${over}: ${rate(growth)}.`,
      advice: [],
    };
  }
  const summary = `${title} changed by ${rate(growth)} ${over}, too unevenly to tell a leak from a cache that is filling.`;
  return {
    verdict: 'undecided',
    ...facts,
    summary,
    advice: series.basis === 'counter' ? [RUN_LONGER] : [RUN_LONGER, PASS_COUNTER],
  };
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
  if (!readingsBytes) {
    const advice = `Leave the card out of \`devices\` if the job does not use it. Otherwise: ${PASS_COUNTER}`;
    return unmeasured(`The memory of GPU ${device} could not be read.`, advice, device);
  }
  const title = own ? `The job's memory on GPU ${device}` : `The memory of GPU ${device}`;
  const basis = own ? 'process' : 'device';
  const judged = judgeSeries({ title, names: card.jobNames, basis, device, readingsBytes }, toleranceBytes);
  const doubt = (summary: string): Judgement => ({
    ...judged,
    verdict: 'undecided',
    summary,
    advice: [PASS_COUNTER],
  });
  if (judged.verdict === 'leak' && !own && (card.shared || !listed)) {
    return doubt(`${judged.summary.slice(0, -1)}, but the driver does not say whose it is.`);
  }
  const heldBytes = readingsBytes.at(-1) ?? 0;
  if (
    judged.verdict !== 'no-growth' ||
    memoryTotalBytes === null ||
    heldBytes < memoryTotalBytes * POOL_SHARE
  )
    return judged;
  return doubt(
    `${title} was level at ${formatBytes(heldBytes)} of ${formatBytes(memoryTotalBytes)}. That may be a pool, inside which a leak shows only to a counter.`,
  );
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
  if (filling) {
    const summary = `${judged.summary.slice(0, -1)}, but GPU ${filling.info.index} gained memory that no listed process accounts for.`;
    return { ...judged, verdict: 'undecided', summary, advice: [LOOK_UNLISTED] };
  }
  return jobUnseen
    ? unmeasured(
        'The work was never seen on a GPU.',
        `Check that it runs on one of the monitor's cards. Or: ${PASS_COUNTER}`,
      )
    : judged;
}

/** The verdict on a job, from its cards and from its counter, if it has one. */
export function judgeLeak(
  iterations: number,
  cards: CardSeries[],
  jobUnseen: boolean,
  counted: number[] | null,
  toleranceBytes: number,
): Judgement {
  if (iterations < FEWEST_ITERATIONS) {
    return unmeasured(
      `Too few iterations were measured to judge: ${iterations}.`,
      `Let at least ${FEWEST_ITERATIONS} run, and preferably 50.`,
    );
  }
  const ofCards = judgeCards(cards, jobUnseen, toleranceBytes);
  // A counter that never leaves zero has seen nothing.
  if (!counted?.some((bytes) => bytes !== 0))
    return ofCards ?? unmeasured('There is no card to measure.', PASS_COUNTER);

  const names = cards.flatMap(({ jobNames }) => [...jobNames]);
  const ofCounter = judgeSeries(
    { title: 'The counter', names, basis: 'counter', device: null, readingsBytes: counted },
    toleranceBytes,
  );
  if (ofCounter.verdict === 'leak' || !ofCards || ofCards.verdict === 'no-growth') return ofCounter;
  if (ofCards.verdict === 'undecided' && !cards.some((card) => isFilling(card, toleranceBytes)))
    return ofCounter;
  return {
    ...ofCards,
    summary: `${ofCards.summary.slice(0, -1)}, which the counter does not show.`,
    advice: [
      'Look at what allocates outside the framework: a native addon, or sessions, streams and handles that are made on each call.',
      "If each call's input has a new shape, the framework's cache may be what grows: repeat one input to rule that out.",
    ],
  };
}
