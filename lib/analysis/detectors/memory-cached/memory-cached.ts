import { toMaybe } from '../../../model/metrics.js';
import type { Holder } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import { frameDetector, MEMORY_METRICS } from '../frame-detector.js';
import { BuiltInRun } from '../shared/built-in-run.js';
import { MOST_PATIENCE } from '../shared/card-findings.js';
import { MemoryGrowth } from '../shared/memory-growth.js';
import { needing } from '../shared/needs.js';
import { Caches } from './caches.js';

/** Memory within this share of its rise counts as level. */
const LEVEL_SHARE = 0.02;

/** A holder's rise from where it started, and the level that it is at. */
class Plateau {
  baseBytes: number;
  /** When it first left its base. */
  roseMs = NaN;
  levelBytes: number;
  levelSinceMs = NaN;
  levelSinceWorkMs = 0;
  readings = 0;
  /** How many levels it has been at since it left its base. */
  levels = 0;
  releasedSinceMs = NaN;
  /** What was last reported as held; NaN unless the finding is open. */
  heldBytes = NaN;
  /** A holder that gives its memory back is no cache: each time, it must stay level for longer. */
  patience = 1;

  constructor(baseBytes: number) {
    this.baseBytes = this.levelBytes = baseBytes;
  }
}

class CachedRun extends BuiltInRun<'memory-cached'> {
  readonly lacks = needing('memory');
  readonly #caches = new Caches(this.context);
  readonly #plateaus = new Map<Holder, Plateau>();
  readonly #growth = MemoryGrowth.of(this.run, this.thresholds);

  frame({ cards, exited }: RunState): void {
    this.#growth.advance();
    for (const holder of exited) {
      this.#caches.release(holder);
      this.#plateaus.delete(holder);
    }
    for (const card of cards) {
      for (const holder of card.holders)
        if (holder.bytes >= 0 && !holder.desktop) this.#observe(holder, holder.bytes);
      const { rest } = card;
      if (card.listedBytes === 0 && rest.bytes >= 0) this.#observe(rest, rest.bytes);
      // Where the list is whole, memory that is not on it is no process's cache.
      else if (card.listedBytes > 0 && this.#plateaus.delete(rest)) this.#caches.release(rest);
    }
  }

  #observe(holder: Holder, bytes: number): void {
    const nowMs = this.run.timeMs;
    let plateau = this.#plateaus.get(holder);
    if (!plateau) {
      plateau = new Plateau(holder.process?.preexisting === false ? 0 : bytes);
      this.#plateaus.set(holder, plateau);
    }
    const { cachedMinBytes, cachedLevelMs } = this.thresholds;
    const leaking = this.#growth.isLeaking(holder);
    if (leaking && plateau.heldBytes >= 0) {
      this.#caches.withdraw(holder);
      plateau.heldBytes = NaN;
    }
    const isOpen = plateau.heldBytes >= 0;
    if (isOpen && this.#isReleased(plateau, holder, bytes, nowMs)) return;

    const risenBytes = bytes - plateau.baseBytes;
    if (!isOpen && risenBytes < cachedMinBytes / 2) {
      plateau.baseBytes = Math.min(plateau.baseBytes, bytes);
      plateau.roseMs = NaN;
      return;
    }
    const starts = Number.isNaN(plateau.roseMs);
    if (starts) [plateau.roseMs, plateau.levels] = [nowMs, 0];
    if (starts || Math.abs(bytes - plateau.levelBytes) > LEVEL_SHARE * risenBytes) {
      plateau.levelBytes = bytes;
      plateau.levelSinceMs = nowMs;
      plateau.levelSinceWorkMs = holder.workMs;
      plateau.readings = 0;
      plateau.levels++;
    }
    if (++plateau.readings < 4 || risenBytes < cachedMinBytes || leaking) return;
    const levelMs = nowMs - plateau.levelSinceMs;
    if (isOpen) {
      const hasRisen = bytes > plateau.heldBytes + LEVEL_SHARE * risenBytes;
      if (hasRisen && levelMs >= cachedLevelMs) this.#report(plateau, holder, bytes);
      return;
    }
    // A slow rise has long pauses between its steps, so it must stay level for longer to have ended.
    const neededMs = plateau.patience * Math.max(cachedLevelMs, (plateau.levelSinceMs - plateau.roseMs) / 3);
    const workMs = holder.workMs - plateau.levelSinceWorkMs;
    const isUnowned = !holder.process && holder.card.processes?.length === 0 && !this.run.job.pidsHidden;
    if (levelMs >= neededMs && workMs >= neededMs / 4 && !isUnowned) this.#report(plateau, holder, bytes);
  }

  /** Whether it is down to less than half of its rise; closes the finding once that has lasted. */
  #isReleased(plateau: Plateau, holder: Holder, bytes: number, nowMs: number): boolean {
    if (bytes > (plateau.baseBytes + plateau.heldBytes) / 2) {
      plateau.releasedSinceMs = NaN;
      return false;
    }
    if (Number.isNaN(plateau.releasedSinceMs)) plateau.releasedSinceMs = nowMs;
    if (nowMs - plateau.releasedSinceMs < this.thresholds.memoryClearMs) return true;
    this.#caches.release(holder, plateau.releasedSinceMs);
    plateau.heldBytes = plateau.roseMs = plateau.releasedSinceMs = NaN;
    plateau.baseBytes = bytes;
    plateau.patience = Math.min(MOST_PATIENCE, 4 * plateau.patience);
    return true;
  }

  #report(plateau: Plateau, holder: Holder, heldBytes: number): void {
    plateau.heldBytes = heldBytes;
    const { usedBytes, capacityBytes } = holder.card;
    const isFull = usedBytes >= (this.thresholds.pressurePercent / 100) * capacityBytes;
    this.#caches.hold(holder, plateau.roseMs, {
      heldBytes,
      risenBytes: heldBytes - plateau.baseBytes,
      filledCard: isFull && plateau.levels >= 4,
      levelSinceMs: plateau.levelSinceMs,
      liveBytes: toMaybe(this.run.counters.bytesOf(holder, 'liveBytes')),
      basis: holder.process ? 'process' : 'device',
    });
  }
}

/** Memory that rose, levelled and stays held by a working process. */
export const memoryCached = frameDetector({
  code: 'memory-cached',
  metrics: MEMORY_METRICS,
  start: (context) => new CachedRun(context),
});
