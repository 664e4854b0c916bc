import { toMaybe } from '../../../model/metrics.js';
import { note, type Note } from '../../../model/note.js';
import type { Card } from '../../state/card.js';
import type { Holder } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import { type FrameContext, frameDetector, type FrameRun, MEMORY_METRICS } from '../frame-detector.js';
import { needing } from '../shared/needs.js';
import { Approach } from './approach.js';
import { type Cause, describePressure, isAtRisk } from './describe.js';

type Context = FrameContext<'memory-pressure'>;

/** A full card must fall by this share of itself to count as eased. */
const EASED_SHARE = 0.05;
/** A process with this share of the card is one of its tenants. */
const TENANT_SHARE = 0.1;
/** Others who hold this share of the job's card are more than its desktop, however little the job got. */
const CROWDING_SHARE = 0.25;
/** Live tensors above the first share of a card fill it, with their context; below the second, they have room. */
const LIVE_FULL_SHARE = 0.85;
const LIVE_ROOMY_SHARE = 0.7;

/** A spell for which a card is nearly full. */
interface Spell {
  startMs: number;
  lastFullMs: number;
  peakBytes: number;
  capacityBytes: number;
  freeBytes: number;
  /** How often it has come back up after easing. */
  returns: number;
  eased: boolean;
  cause: Cause | null;
  tenants: readonly Holder[];
  liveBytes: number;
  othersBytes: number;
  /** Since when it has been full without a break, and whether that ever lasted as a pool does. */
  steadySinceMs: number;
  stayed: boolean;
}

interface CardState {
  approach: Approach;
  spell: Spell | null;
  /** Grows while spells follow each other closely, so that a card which keeps filling does not flap. */
  patience: number;
  endedMs: number;
  sized: boolean;
}

/** What is not the job's on a card that it uses; NaN when unknown. */
function othersBytesOn(card: Card, run: RunState): number {
  if (!card.attributed || run.job.pidsHidden) return card.beforeJobBytes;
  let bytes = 0;
  for (const holder of card.holders) if (!holder.inJob) bytes += holder.bytes;
  return bytes;
}

class PressureRun implements FrameRun {
  readonly lacks = needing('memory');
  readonly #context: Context;
  readonly #states: CardState[] = [];

  constructor(context: Context) {
    this.#context = context;
  }

  frame(run: RunState): void {
    if (run.frame.rows > 0) for (const card of this.#context.run.cards) this.#observe(card, run);
  }

  finish(): void {
    for (const card of this.#context.run.cards) this.#report(card, this.#states[card.slot]?.spell ?? null);
  }

  undecided(): Note[] {
    const unsized = this.#context.run.cards.filter(
      (card) => card.readCount('memoryUsedBytes') > 0 && !this.#states[card.slot]?.sized,
    );
    const devices = unsized.map(({ index }) => index);
    const message = `The size of GPU ${devices.join(', ')} is unknown, so how full it was is too. Record memory.total or memory.free.`;
    return devices.length > 0 ? [note('memory-pressure', message, devices)] : [];
  }

  #observe(card: Card, run: RunState): void {
    const nowMs = run.timeMs;
    const { capacityBytes, usedBytes } = card;
    const peakBytes =
      card.peakMemoryBytes.max > card.memoryUsedBytes.max
        ? card.peakMemoryBytes.max
        : card.memoryUsedBytes.max;
    if (!(peakBytes >= 0 && capacityBytes > 0)) return;
    const state = (this.#states[card.slot] ??= {
      approach: new Approach(),
      spell: null,
      patience: 1,
      endedMs: -Infinity,
      sized: true,
    });
    state.approach.advance(nowMs, peakBytes, capacityBytes);

    const { pressurePercent, memoryClearMs, cachedLevelMs } = this.#context.thresholds;
    // The driver's own share is neither used nor free, so the headroom can be gone before use reaches the limit.
    const freeBytes = Math.max(
      0,
      Math.min(capacityBytes - peakBytes, card.freeBytes - (peakBytes - usedBytes)),
    );
    const usableBytes = Math.min(capacityBytes, peakBytes + freeBytes);
    const fullShare = pressurePercent / 100;
    if (!state.spell) {
      if (peakBytes < fullShare * usableBytes) return;
      state.patience =
        nowMs - state.endedMs < 40 * memoryClearMs * state.patience ? Math.min(64, 8 * state.patience) : 1;
      state.spell = {
        startMs: nowMs,
        lastFullMs: nowMs,
        peakBytes,
        capacityBytes,
        freeBytes,
        returns: 0,
        eased: false,
        cause: null,
        tenants: [],
        liveBytes: NaN,
        othersBytes: NaN,
        steadySinceMs: nowMs,
        stayed: false,
      };
    }
    const { spell } = state;
    const easedBytes = (fullShare - EASED_SHARE) * usableBytes;
    if (peakBytes >= (spell.eased ? fullShare * usableBytes : easedBytes)) {
      if (spell.eased) {
        spell.returns++;
        spell.steadySinceMs = nowMs;
      }
      spell.stayed ||= nowMs - spell.steadySinceMs >= cachedLevelMs;
      if (card.hasJob) spell.othersBytes = othersBytesOn(card, run);
      const higher = peakBytes > spell.peakBytes + capacityBytes / 200;
      spell.lastFullMs = nowMs;
      spell.peakBytes = Math.max(spell.peakBytes, peakBytes);
      spell.freeBytes = Math.min(spell.freeBytes, freeBytes);
      spell.eased = card.memoryUsedBytes.min < easedBytes && nowMs > spell.startMs;
      this.#explain(card, state, spell, higher);
    } else if (nowMs - spell.lastFullMs < 2 * memoryClearMs * state.patience) {
      spell.eased = true;
    } else {
      this.#report(card, spell);
      this.#context.close(card.rest.key, spell.lastFullMs);
      state.spell = null;
      state.endedMs = nowMs;
    }
  }

  #explain(card: Card, { approach }: CardState, spell: Spell, higher: boolean): void {
    const { capacityBytes } = spell;
    let tenants = 0;
    for (const { bytes, desktop } of card.holders)
      if (!desktop && bytes >= TENANT_SHARE * capacityBytes) tenants++;
    const liveBytes = this.#context.run.counters.bytesOf(card.mainHolder, 'liveBytes');
    if (!(liveBytes <= spell.liveBytes) && liveBytes >= 0) spell.liveBytes = liveBytes;

    let cause: Cause = approach.cause(capacityBytes);
    if (cause === 'pool' && !spell.stayed) cause = 'brief';
    if (tenants > 1 || spell.othersBytes >= CROWDING_SHARE * capacityBytes) cause = 'shared';
    else if (spell.liveBytes >= LIVE_FULL_SHARE * capacityBytes) cause = 'live-bytes';
    else if (spell.returns >= 2) cause = 'spikes';
    else if (spell.liveBytes < LIVE_ROOMY_SHARE * capacityBytes) cause = 'pool';
    // A risk that was seen stands, so that the severity cannot flap.
    if (spell.cause && isAtRisk(spell.cause) && cause !== 'shared') cause = spell.cause;

    if (cause === spell.cause && !higher && tenants <= spell.tenants.length) return;
    spell.cause = cause;
    spell.tenants = card.holders.filter(
      ({ bytes, desktop }) => !desktop && bytes >= TENANT_SHARE * capacityBytes,
    );
    this.#report(card, spell);
  }

  #report({ index, rest }: Card, spell: Spell | null): void {
    if (!spell?.cause) return;
    const { cause, peakBytes, capacityBytes, freeBytes } = spell;
    const evidence = {
      cause,
      peakBytes,
      capacityBytes,
      peakPercent: Math.min(100, (100 * peakBytes) / capacityBytes),
      freeBytes,
      liveBytes: toMaybe(spell.liveBytes),
      othersBytes: toMaybe(spell.othersBytes),
    };
    this.#context.report(rest.key, describePressure(index, spell.tenants, spell.startMs, evidence));
  }
}

/** A card that is nearly full: at risk, or taken by a pool on purpose. */
export const memoryPressure = frameDetector({
  code: 'memory-pressure',
  metrics: [...MEMORY_METRICS, 'peakMemoryBytes'],
  start: (context) => new PressureRun(context),
});
