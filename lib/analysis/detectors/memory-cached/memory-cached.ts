import { toMaybe } from '../../../model/metrics.js';
import { isAtWork, SETTLED_FACTOR } from '../../series/settling.js';
import { type Holder, LEAST_CONTEXT_BYTES } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import { restMs } from '../finding-log.js';
import { frameDetector, MEMORY_METRICS } from '../frame-detector.js';
import { UndecidedLeaks } from '../leak/undecided.js';
import { BuiltInRun } from '../shared/built-in-run.js';
import { morePatient } from '../shared/card-findings.js';
import { measuredMemory } from '../shared/measured-memory.js';
import { MemoryGrowth } from '../shared/memory-growth.js';
import { LEAST_READINGS, needing } from '../shared/needs.js';
import { Caches, type Claim, sharesMemory } from './caches.js';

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
  /** When to ask again whether a leak is in question. */
  askAtMs = -Infinity;
  releasedSinceMs = NaN;
  /** What was last reported as held; NaN unless the finding is open. */
  heldBytes = NaN;
  /** What an agent then said was live. */
  liveBytes = NaN;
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
  readonly #undecided = UndecidedLeaks.of(this.run, this.thresholds);

  frame({ cards, exited }: RunState): void {
    this.#undecided.advance();
    for (const holder of exited) {
      if (this.#undecided.doubts(holder)) this.#caches.withdraw(holder);
      else this.#caches.release(holder);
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

  /** What was said of memory does not outlast a later doubt about it. */
  finish(): void {
    this.#growth.finish();
    const leaks = this.#growth.leaks.map(({ devices, pids, holder }) => ({
      devices,
      pids: holder?.process ? pids : [],
    }));
    const doubts = [...leaks, ...this.#undecided.notes()];
    const isDoubted = (claim: Claim): boolean => doubts.some((doubt) => sharesMemory(claim, doubt));
    this.#caches.withdrawAll(isDoubted);
  }

  #observe(holder: Holder, bytes: number): void {
    const nowMs = this.run.timeMs;
    let plateau = this.#plateaus.get(holder);
    if (!plateau) {
      plateau = new Plateau(holder.process?.preexisting === false ? 0 : bytes);
      this.#plateaus.set(holder, plateau);
    }
    const { cachedMinBytes, cachedLevelMs } = this.thresholds;
    if (plateau.heldBytes >= 0 && this.#isReleased(plateau, holder, bytes, nowMs)) return;

    const risenBytes = bytes - plateau.baseBytes;
    if (!(plateau.heldBytes >= 0) && risenBytes < cachedMinBytes / 2) {
      plateau.baseBytes = Math.min(plateau.baseBytes, bytes);
      plateau.roseMs = NaN;
      return;
    }
    const starts = Number.isNaN(plateau.roseMs);
    if (starts) plateau.roseMs = nowMs;
    // A card's total jitters with its desktop.
    const slackBytes = Math.max(LEVEL_SHARE * risenBytes, holder.process ? 0 : LEAST_CONTEXT_BYTES);
    if (starts || Math.abs(bytes - plateau.levelBytes) > slackBytes) {
      plateau.levelBytes = bytes;
      plateau.levelSinceMs = nowMs;
      plateau.levelSinceWorkMs = holder.workMs;
      plateau.readings = 0;
      plateau.askAtMs = nowMs;
    }
    plateau.readings++;
    const hasGrown = bytes > plateau.heldBytes + slackBytes;
    if (!hasGrown && nowMs < plateau.askAtMs && !this.#growth.isLeaking(holder)) return;

    const level = { ms: nowMs - plateau.levelSinceMs, workMs: holder.workMs - plateau.levelSinceWorkMs };
    if (plateau.heldBytes >= 0) {
      plateau.askAtMs = nowMs + restMs(level.ms, this.thresholds);
      // Only a count of live bytes can show that more growth is more cache.
      if (this.#undecided.doubts(holder) || (hasGrown && Number.isNaN(this.#liveBytes(holder)))) {
        this.#caches.withdraw(holder);
        plateau.heldBytes = NaN;
      } else if (hasGrown || this.#liveBytes(holder) < plateau.liveBytes / 2)
        this.#report(plateau, holder, bytes);
      return;
    }
    // A slow rise has long pauses between its steps, so it must stay level for longer to have ended.
    const risingMs = plateau.levelSinceMs - plateau.roseMs;
    const neededMs = plateau.patience * Math.max(cachedLevelMs, SETTLED_FACTOR * risingMs);
    const hasStayed = level.ms >= neededMs && isAtWork({ ms: neededMs, workMs: level.workMs });
    if (!hasStayed || plateau.readings <= LEAST_READINGS || risenBytes < cachedMinBytes) return;
    plateau.askAtMs = nowMs + restMs(level.ms, this.thresholds);
    const isUnowned = !holder.process && holder.card.processes?.length === 0 && !this.run.job.pidsHidden;
    if (!isUnowned && !this.#undecided.doubts(holder)) this.#report(plateau, holder, bytes);
  }

  /** Whether it is down to less than half of its rise; closes the finding once that has lasted. */
  #isReleased(plateau: Plateau, holder: Holder, bytes: number, nowMs: number): boolean {
    if (bytes - plateau.baseBytes > plateau.heldBytes - bytes) {
      plateau.releasedSinceMs = NaN;
      return false;
    }
    if (Number.isNaN(plateau.releasedSinceMs)) plateau.releasedSinceMs = nowMs;
    if (nowMs - plateau.releasedSinceMs < this.thresholds.memoryClearMs) return true;
    this.#caches.release(holder, plateau.releasedSinceMs);
    plateau.heldBytes = plateau.roseMs = plateau.releasedSinceMs = NaN;
    plateau.baseBytes = bytes;
    plateau.patience = morePatient(plateau.patience);
    return true;
  }

  #liveBytes(holder: Holder): number {
    return this.run.counters.bytesOf(holder, 'liveBytes');
  }

  #report(plateau: Plateau, holder: Holder, heldBytes: number): void {
    const measured = measuredMemory(this.run, holder);
    const { peakLiveBytes = null, cachedBytes = null } = measured ?? {};
    // An allocator that has little beyond what is live has no cache to explain.
    const spareBytes = cachedBytes ?? heldBytes - Number(peakLiveBytes) - this.thresholds.contextMaxBytes;
    if (measured && spareBytes < this.thresholds.cachedMinBytes / 2 && !(plateau.heldBytes >= 0)) return;
    plateau.heldBytes = heldBytes;
    plateau.liveBytes = measured?.liveBytes ?? NaN;
    this.#caches.hold(holder, plateau.roseMs, {
      heldBytes,
      risenBytes: heldBytes - plateau.baseBytes,
      filledCard: Number.isNaN(holder.card.capacityBytes) ? null : false,
      levelSinceMs: plateau.levelSinceMs,
      liveBytes: measured?.liveBytes ?? toMaybe(this.#liveBytes(holder)),
      peakLiveBytes,
      cachedBytes,
      basis: holder.process ? 'process' : 'device',
    });
  }
}

/** Memory that rose, then stayed level while its process worked on, with no leak in question. */
export const memoryCached = frameDetector({
  code: 'memory-cached',
  metrics: MEMORY_METRICS,
  start: (context) => new CachedRun(context),
});
