// The largest batch that fits, from how an agent saw a step's memory depend on the batch.
import type { Ledger, StepScaling, TracedSteps } from '../../model/allocations.js';
import type { Maybe } from '../../model/metrics.js';
import type { OomExplanation } from '../../model/oom.js';
import { MIB } from '../../model/units.js';
import type { BatchFit } from '../../wording/batch-size.js';
import { splitBatch } from '../split-batch.js';
import type { Allocator } from '../state/allocators.js';
import { LEAST_CONTEXT_BYTES } from '../state/holder.js';
import type { RunState } from '../state/run-state.js';
import { replayFits } from './caching-allocator.js';

/** What the allocator wastes beside the blocks that stay: weights that share segments leave a little over. */
const FIXED_WASTE = 1.03;
/**
 * And beside those that come and go, where no trace shows it. By default a long-lived block can pin the largest
 * segment; the worst of our jobs lost 23% that way. Pages lose a few percent, and up to one at each hole. A projection
 * has allowed for a spare copy of the largest block already.
 */
const BATCH_WASTE = { segments: 1.25, projected: 1.1, pages: 1.04 };
const HOLES_BYTES = 200 * MIB;
/** A replay is not the allocator itself, whose choices turn on addresses. Ours were up to 5% too hopeful. */
const REPLAY_WASTE = 1.05;
/** Nor does it know the segments that the weights left part empty. */
const PART_EMPTY_BYTES = 64 * MIB;
/** It tries this many sizes, from half of what would fit with no waste, and stops at the first that fails. */
const REPLAYS = 25;
/** A block may be up to 1 MiB larger than was asked for, so a peak must be this much higher to be another step's. */
const SAME_PEAK = 1.05;
/** A context with cuBLAS and cuDNN loaded, for a job that ended before its own was measured. */
const CONTEXT_BYTES = 600 * MIB;

const UNKNOWN: BatchFit = { largest: null, projected: false, firstShare: null, overfull: null };

type Point = StepScaling['points'][number];

/** One card: the room for the job's pool, and what a step asks of it. */
interface Demand {
  roomBytes: number;
  points: Point[];
  batchWaste: number;
  trace: TracedSteps | null;
}

function demandOf({ peakLiveBytes, usage }: Allocator, scaling: StepScaling, roomBytes: number): Demand {
  const { points, expandable, projected, trace } = scaling;
  const batchWaste = BATCH_WASTE[expandable ? 'pages' : projected ? 'projected' : 'segments'];
  const demand = {
    roomBytes: roomBytes - (expandable && !projected ? HOLES_BYTES : 0),
    points,
    batchWaste,
    trace,
  };
  const { fixedBytes, batchBytes } = points.reduce((a, b) =>
    b.fixedBytes + b.batchBytes > a.fixedBytes + a.batchBytes ? b : a,
  );
  if (usage?.failures || !(peakLiveBytes > SAME_PEAK * (fixedBytes + batchBytes))) return demand;
  // A step that was not traced, with longer inputs say, went higher. The most cautious reading blames its batch.
  return {
    ...demand,
    points: [...points, { fixedBytes, batchBytes: peakLiveBytes - fixedBytes }],
    trace: null,
  };
}

function roomOf(
  allocator: Allocator,
  run: RunState,
  ledger: Ledger | undefined,
  oom: OomExplanation | null,
): Maybe {
  // The message was printed at the very moment, so it beats any reading.
  if (oom?.device === allocator.device && oom.freeBytes !== null && oom.reservedBytes !== null) {
    return oom.freeBytes + oom.reservedBytes;
  }
  const card = run.card(allocator.device ?? NaN);
  const own = ledger?.processes.find(({ pid }) => pid === allocator.pid);
  if (!card || !own || ledger?.capacityBytes == null) return null;
  // What the driver keeps for itself is neither used nor free.
  const usableBytes = Math.min(ledger.capacityBytes, card.usedBytes + card.freeBytes || Infinity);
  const outsideBytes = own.outsideBytes ?? 0;
  const unmeasuredBytes = outsideBytes < LEAST_CONTEXT_BYTES ? CONTEXT_BYTES - outsideBytes : 0;
  return usableBytes - ledger.usedBytes + allocator.poolBytes - unmeasuredBytes;
}

function bytesAt({ points, batchWaste }: Demand, scale: number): number {
  return Math.max(
    ...points.map(({ fixedBytes, batchBytes }) => FIXED_WASTE * fixedBytes + batchWaste * scale * batchBytes),
  );
}

/** The most samples that a card has room for, where it was traced with `size`. */
function largestOn({ points, roomBytes, batchWaste, trace }: Demand, size: number): number {
  const scales = points.map(
    ({ fixedBytes, batchBytes }) => (roomBytes - FIXED_WASTE * fixedBytes) / batchBytes,
  );
  const most = Math.min(...scales) * size;
  if (!trace || !Number.isFinite(most)) return Math.floor(most / batchWaste);
  const fits = (samples: number) =>
    replayFits(trace, samples / size, roomBytes - FIXED_WASTE * trace.untouchedBytes - PART_EMPTY_BYTES);
  let largest = 0;
  for (let step = 0; step <= REPLAYS; step++) {
    const samples = (most * (1 + step / REPLAYS)) / 2;
    if (!fits(samples)) break;
    largest = samples;
  }
  return Math.floor(largest / REPLAY_WASTE);
}

/** The first card's share of the batch that leaves the cards equally full, if any split of it fits. */
function firstShare(demands: readonly Demand[], batchSize: number): Maybe {
  const replica = demands.at(-1);
  const evenShare = batchSize / demands.length;
  if (!replica) return null;
  const bytesPerSample = (bytesAt(replica, 1) - bytesAt(replica, 0.5)) / (evenShare / 2);
  // The first card gathers the whole batch's outputs whatever its share, so those count as fixed.
  const cards = demands.map((demand) => ({
    capacityBytes: demand.roomBytes,
    fixedBytes: Math.max(0, bytesAt(demand, 1) - evenShare * bytesPerSample),
  }));
  const shares = cards.map(({ capacityBytes, fixedBytes }) =>
    Math.floor((capacityBytes - fixedBytes) / bytesPerSample),
  );
  const fits = bytesPerSample >= 1 && Math.min(...shares) >= 0 && shares.reduce((a, b) => a + b) >= batchSize;
  return fits ? (splitBatch({ batchSize, bytesPerSample, cards })[0] ?? null) : null;
}

/** With no trace: whether what the allocator knew to be weights, gradients and state left no room for the request. */
export function weightsFill(run: RunState, oom: OomExplanation | null): BatchFit | null {
  if (oom?.cause !== 'workload-too-large' || oom.reservedBytes === null || oom.freeBytes === null)
    return null;
  const failed = run.allocators.all().find(({ device, usage }) => device === oom.device && usage?.failures);
  if (!failed?.usage || failed.scaling) return null;
  const { parameterBytes, gradientBytes, optimizerBytes } = failed.usage;
  const heldBytes = (parameterBytes ?? 0) + (gradientBytes ?? 0) + (optimizerBytes ?? 0);
  const roomBytes = oom.reservedBytes + oom.freeBytes;
  return FIXED_WASTE * heldBytes > roomBytes
    ? { ...UNKNOWN, overfull: { fixedBytes: heldBytes, roomBytes } }
    : null;
}

/** Null where no agent followed the job, or it was given no batch size. `oom` is how the job died, if it did. */
export function fitOf(
  run: RunState,
  ledgers: readonly Ledger[],
  oom: OomExplanation | null,
): BatchFit | null {
  const batchSize = run.jobStart?.batchSize;
  const onCards = run.allocators.all().filter(({ device }) => device !== null);
  if (batchSize === undefined || onCards.length === 0) return null;
  const traced = onCards.filter(({ scaling }) => scaling?.points.length);
  // A job that outlived a failure has changed its batch, or skipped that one.
  const changed = !oom && onCards.some(({ usage }) => usage?.failures);
  if (traced.length === 0 || changed) return UNKNOWN;

  const demands = traced
    .toSorted((a, b) => (b.usage?.parameterBytes ?? 0) - (a.usage?.parameterBytes ?? 0))
    .flatMap((allocator) => {
      const { scaling } = allocator;
      const ledger = ledgers.find(({ device }) => device === allocator.device);
      const sharers = traced.filter(({ device }) => device === allocator.device);
      // Ranks that share a card share what is free on it.
      const freeBytes = (roomOf(allocator, run, ledger, oom) ?? NaN) - allocator.poolBytes;
      const roomBytes = allocator.poolBytes + freeBytes / sharers.length;
      return scaling ? demandOf(allocator, scaling, Math.min(roomBytes, scaling.limitBytes ?? Infinity)) : [];
    });
  for (const { roomBytes, points } of demands) {
    const fixedBytes = Math.max(...points.map((point) => point.fixedBytes));
    if (oom && fixedBytes > roomBytes) return { ...UNKNOWN, overfull: { fixedBytes, roomBytes } };
  }
  if (traced.some(({ scaling }) => !scaling?.complete && !scaling?.projected)) return UNKNOWN;

  // DataParallel rounds each card's share up.
  const cardCount = traced.some(({ scaling }) => scaling?.dataParallel) ? demands.length : 1;
  const ownShare = Math.ceil(batchSize / cardCount);
  const predicted = cardCount * Math.min(...demands.map((demand) => largestOn(demand, ownShare)));
  // A size that ran fits. If the trace says that one which failed does, the failure was in a step that it missed.
  const largest = oom ? predicted : Math.max(predicted, batchSize);
  if (!Number.isFinite(largest) || (oom && predicted >= batchSize)) return UNKNOWN;
  return {
    largest: largest >= 1 ? largest : null,
    projected: traced.some(({ scaling }) => !scaling?.complete),
    firstShare: cardCount > 1 ? firstShare(demands, batchSize) : null,
    overfull: null,
  };
}
