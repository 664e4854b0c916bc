import { MIB } from '../../model/units.js';
import { Floor } from './floor.js';
import { findRamp, grownBytesOf, lastTrough, type Ramp, type RampLimits } from './ramp.js';
import { isAtWork, outlasts, SETTLED_FACTOR, WORKED_ON_SHARE } from './settling.js';

/**
 * What has become of a series' ramp. Once it has `stopped`, level time at work makes it `settled` and then `levelled`,
 * unless it shows to have been a model being `loaded`. Once it is `freed`, work without it makes it `given-back`.
 */
export type Turn = 'none' | 'rising' | 'stopped' | 'settled' | 'levelled' | 'loaded' | 'freed' | 'given-back';

/** Weights reach a card faster than this. */
const LOADING_BYTES_PER_MS = (32 * MIB) / 1000;
/** A step this many times a ramp's own is something else, such as a validation phase. */
const JUMP_STEPS = 6;
/** Growth has stopped once it has missed this many of its steps. */
const MISSED_STEPS = 3;
/** A ramp goes on while it keeps this share of its pace. */
const KEPT_PACE = 0.55;
/** Two amounts are much the same while they differ by less than this share. */
const NEAR_SHARE = 0.25;
/** A series is judged again when it is older by this share, so a long one costs little. */
const REJUDGED_SHARE = 0.02;

export interface TrendLimits extends RampLimits {
  withdrawFactor: number;
  /** The longest that a job takes between freeing its memory and exiting. */
  exitMs: number;
}

/** One series, followed from the first sign of a ramp until that levels off or falls. */
export class Trend {
  readonly floor = new Floor();
  /** Set by `begin`, and kept up to date until `end`. */
  ramp: Ramp | null = null;
  /** Since when memory has been back below the ramp's middle; NaN while it is not. */
  fallenSinceMs = NaN;
  /** The least that it has held since. */
  fallenBytes = NaN;
  /** The holder's time at work, as of the latest reading. */
  workMs = 0;

  readonly #limits: TrendLimits;
  #firstMs = NaN;
  #latestMs = NaN;
  #latestBytes = NaN;
  #judgeAtMs = -Infinity;
  #judgedVersion = 0;
  /** The holder's time at work at each end of the ramp, and when it fell. */
  #fromWorkMs = 0;
  #toWorkMs = 0;
  #fallenWorkMs = 0;
  /** A ramp of troughs has gone on from one that is back at its start, so it was sampling that drifted. */
  #drifted = false;
  /** The last fall that ended a ramp, and the longest such fall that memory came straight back from. */
  #fall: { sinceMs: number; ramp: Ramp } | null = null;
  #dipMs = 0;
  /** The last ramp that levelled off, while its memory is still held. */
  #levelled: Ramp | null = null;
  /** The longest and highest ramps that were given back: the teeth of a sawtooth, which the next ramp must exceed. */
  #toothMs = 0;
  #toothBytes = -Infinity;
  /** The same, for a ramp of troughs. */
  #troughBytes = -Infinity;

  constructor(limits: TrendLimits) {
    this.#limits = limits;
  }

  get leastBytes(): number {
    return this.#limits.leastBytes;
  }

  /** Takes a reading, and says whether it is time to `search` or to `follow`. */
  add(timeMs: number, bytes: number, workMs: number): boolean {
    const { floor, ramp } = this;
    const beforeBytes = this.#latestBytes;
    this.#latestBytes = bytes;
    this.#latestMs = timeMs;
    this.workMs = workMs;
    if (Number.isNaN(this.#firstMs)) this.#firstMs = timeMs;
    if (this.#levelled && bytes < middleOf(this.#levelled)) this.#levelled = null;
    if (ramp && bytes < middleOf(ramp)) {
      // Kept from the floor, which would forget the ramp, until it is clear that this is no passing dip.
      if (Number.isNaN(this.fallenSinceMs))
        [this.fallenSinceMs, this.fallenBytes, this.#fallenWorkMs] = [timeMs, bytes, workMs];
      this.fallenBytes = Math.min(this.fallenBytes, bytes);
      return true;
    }
    if (ramp && this.fallenSinceMs < timeMs) {
      this.#drifted = ramp.sawtooth && isNear(this.fallenBytes, ramp.fromBytes, ramp);
      if (this.#drifted) return true;
      if (!isBack(ramp, beforeBytes, bytes)) floor.add(this.fallenSinceMs, this.fallenBytes, workMs);
    } else if (this.#fall && bytes >= middleOf(this.#fall.ramp)) {
      const { ramp: fallen, sinceMs } = this.#fall;
      if (isBack(fallen, beforeBytes, bytes))
        this.#dipMs = Math.max(this.#dipMs, Math.min(timeMs - sinceMs, lengthMs(fallen)));
      this.#fall = null;
    }
    floor.add(timeMs, bytes, workMs);
    // A jump that sat on top of the ramp, such as a second job, has gone again.
    if (ramp) ramp.toBytes = Math.min(ramp.toBytes, Math.max(bytes, ramp.fromBytes + grownBytesOf(ramp)));
    this.fallenSinceMs = NaN;
    if (timeMs < this.#judgeAtMs || (!ramp && floor.version === this.#judgedVersion)) return false;
    // However old the series, a fast leak that starts late is caught in time.
    const { leastMs, matureMs } = this.#limits;
    const ageMs = Math.max(leastMs, timeMs - (ramp?.fromMs ?? this.#firstMs));
    this.#judgeAtMs = timeMs + Math.min(REJUDGED_SHARE * ageMs, ramp ? matureMs : leastMs);
    this.#judgedVersion = floor.version;
    return true;
  }

  /** A ramp that the series is on, unless it is no more than the ones that it gave back. */
  search(nowMs: number): Ramp | null {
    const ramp = findRamp(this.floor, nowMs, this.#limits);
    if (!ramp || (!ramp.sawtooth && lengthMs(ramp) > this.#limits.withdrawFactor * this.#toothMs))
      return ramp;
    return middleOf(ramp) > (ramp.sawtooth ? this.#troughBytes : this.#toothBytes) ? ramp : null;
  }

  begin(ramp: Ramp): void {
    this.ramp = ramp;
    this.#fromWorkMs = this.floor.at(this.floor.indexAt(ramp.fromMs)).workMs;
    this.#toWorkMs = this.floor.at(this.floor.indexAt(ramp.toMs)).workMs;
  }

  /** Judges the ramp as of the latest reading. */
  follow(ramp: Ramp): Turn {
    const nowMs = this.#latestMs;
    const { withdrawFactor, exitMs } = this.#limits;
    if (this.#drifted) return 'given-back';
    if (!Number.isNaN(this.fallenSinceMs)) {
      // A process that empties its cache for validation takes it all again.
      if (nowMs - this.fallenSinceMs < Math.max(exitMs, withdrawFactor * this.#dipMs)) return 'none';
      const workedMs = this.workMs - this.#fallenWorkMs;
      return workedMs > WORKED_ON_SHARE * (this.#toWorkMs - this.#fromWorkMs) ? 'given-back' : 'freed';
    }
    if (this.#extend(ramp, nowMs)) return 'rising';

    const level = { ms: nowMs - ramp.toMs, workMs: this.workMs - this.#toWorkMs };
    const growth = { ms: lengthMs(ramp), workMs: this.#toWorkMs - this.#fromWorkMs };
    const { top } = this.floor;
    const waitMs = Math.max(exitMs, MISSED_STEPS * ramp.pauseMs);
    const wasLoading = ramp.bytesPerMs >= LOADING_BYTES_PER_MS && !isAtWork(growth);
    // A start-up ends in work, or in a jump to the working set that is far larger than all before it.
    const jumped =
      growth.ms < this.#limits.matureMs && NEAR_SHARE * (top.bytes - ramp.fromBytes) > grownBytesOf(ramp);
    const works = wasLoading && level.workMs >= waitMs && isAtWork(level);
    if (nowMs - top.timeMs >= (jumped ? waitMs : exitMs) && (jumped || works)) return 'loaded';

    const risenBytes = this.floor.riseBetween(ramp.toMs, nowMs, JUMP_STEPS * ramp.stepBytes);
    if (level.ms < waitMs || MISSED_STEPS * risenBytes >= ramp.bytesPerMs * level.ms) return 'none';
    if (wasLoading) growth.workMs = 0;
    if (this.#awaitsBurst(ramp, nowMs) || !outlasts(level, growth, SETTLED_FACTOR)) return 'stopped';
    return outlasts(level, growth, withdrawFactor) ? 'levelled' : 'settled';
  }

  end(ramp: Ramp, outcome: 'levelled' | 'given-back' | 'over'): void {
    if (!Number.isNaN(this.fallenSinceMs)) {
      this.floor.add(this.fallenSinceMs, this.fallenBytes, this.workMs);
      this.floor.add(this.#latestMs, this.#latestBytes, this.workMs);
      this.#fall = { sinceMs: this.fallenSinceMs, ramp };
    }
    this.ramp = null;
    this.fallenSinceMs = NaN;
    this.#drifted = false;
    if (outcome === 'levelled') this.#levelled = ramp;
    if (outcome !== 'given-back') return;
    if (ramp.sawtooth) this.#troughBytes = Math.max(this.#troughBytes, ramp.toBytes);
    this.#toothMs = Math.max(this.#toothMs, lengthMs(ramp));
    this.#toothBytes = Math.max(this.#toothBytes, ramp.toBytes);
  }

  /** Carries the ramp on to the floor's latest point, if it has kept up its pace. */
  #extend(ramp: Ramp, nowMs: number): boolean {
    const { floor } = this;
    const found = floor.top.timeMs > ramp.toMs ? findRamp(floor, nowMs, this.#limits) : null;
    if (found && found.toMs > ramp.toMs && supersedes(found, ramp)) {
      this.begin(found);
      return true;
    }
    let last = ramp.sawtooth ? lastTrough(floor, this.#limits) : floor.length - 1;
    while (last > 0 && isJump(floor, last, ramp)) last--;
    const latest = floor.at(Math.max(0, last));
    const sinceMs = latest.timeMs - ramp.toMs;
    if (sinceMs <= 0 || latest.bytes <= ramp.toBytes) return false;
    const riseBytes = Math.min(
      latest.bytes - ramp.toBytes,
      steadyRise(floor, ramp, ramp.toMs, latest.timeMs),
    );
    if (riseBytes < KEPT_PACE * ramp.bytesPerMs * sinceMs) return false;
    const grownBytes = steadyRise(floor, ramp, ramp.fromMs, latest.timeMs);
    // After a shallow dip the floor has lost points, and understates the growth so far.
    const knownBytes = grownBytesOf(ramp) + riseBytes;
    const hasLost = grownBytes < (1 - NEAR_SHARE) * knownBytes;
    ramp.bytesPerMs = (hasLost ? knownBytes : grownBytes) / (latest.timeMs - ramp.fromMs);
    ramp.pauseMs = Math.max(
      ramp.pauseMs,
      sinceMs / Math.max(1, floor.stepsBetween(ramp.toMs, latest.timeMs)),
    );
    ramp.toMs = latest.timeMs;
    ramp.toBytes = latest.bytes;
    this.#toWorkMs = latest.workMs;
    return true;
  }

  /** After a second ramp the floor must stay level for longer than the pause between the two, or bursts would flap. */
  #awaitsBurst(ramp: Ramp, nowMs: number): boolean {
    if (!this.#levelled) return false;
    const waitMs = ramp.toMs - this.#levelled.toMs;
    const risenBytes = this.floor.riseBetween(nowMs - waitMs, nowMs, JUMP_STEPS * ramp.stepBytes);
    return nowMs - ramp.toMs < waitMs || risenBytes > NEAR_SHARE * grownBytesOf(ramp);
  }
}

function lengthMs({ fromMs, toMs }: Ramp): number {
  return toMs - fromMs;
}

function middleOf(ramp: Ramp): number {
  return ramp.fromBytes + grownBytesOf(ramp) / 2;
}

/** Whether two levels are much the same, on the scale of a ramp. */
function isNear(bytes: number, otherBytes: number, ramp: Ramp): boolean {
  return Math.abs(bytes - otherBytes) < NEAR_SHARE * (ramp.toBytes - ramp.fromBytes);
}

/** Whether memory has leapt back to where a ramp left off, rather than climbed again as a sawtooth does. */
function isBack(ramp: Ramp, beforeBytes: number, bytes: number): boolean {
  return (
    isNear(Math.min(bytes, ramp.toBytes), ramp.toBytes, ramp) &&
    bytes - beforeBytes > middleOf(ramp) - ramp.fromBytes
  );
}

/** Whether a fresh fit covers the old ramp, or carries straight on from what was a faster warm-up. */
function supersedes(found: Ramp, ramp: Ramp): boolean {
  if (found.fromMs - ramp.fromMs < NEAR_SHARE * lengthMs(found)) return true;
  const follows = Math.abs(found.fromMs - ramp.toMs) < SETTLED_FACTOR * lengthMs(ramp);
  return follows && found.bytesPerMs < KEPT_PACE * ramp.bytesPerMs;
}

/** Whether the step to a point is no part of a ramp. */
function isJump(floor: Floor, index: number, ramp: Ramp): boolean {
  const point = floor.at(index);
  const before = floor.at(Math.max(0, index - 1));
  // A gap in the data gathers many steps into one.
  const expectedBytes = Math.max(
    JUMP_STEPS * ramp.stepBytes * point.steps,
    (ramp.bytesPerMs * (point.timeMs - before.timeMs)) / KEPT_PACE,
  );
  return point.bytes - before.bytes > expectedBytes;
}

/** How far the floor rose between two times, leaving out jumps. */
function steadyRise(floor: Floor, ramp: Ramp, fromMs: number, toMs: number): number {
  let bytes = floor.riseBetween(fromMs, toMs);
  for (let index = floor.indexAt(toMs); index > 0 && floor.at(index).timeMs > fromMs; index--) {
    if (isJump(floor, index, ramp)) bytes -= floor.at(index).bytes - floor.at(index - 1).bytes;
  }
  return Math.max(0, bytes);
}
