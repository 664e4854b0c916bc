import { MIB } from '../../model/units.js';
import { Floor } from './floor.js';
import { findRamp, grownBytesOf, lastTrough, type Ramp, type RampLimits } from './ramp.js';

/** What has become of a series' ramp at this reading. */
export type Turn = 'none' | 'rising' | 'levelled' | 'loaded' | 'dipped' | 'fell';

/** Weights reach a card faster than this, while it does less than this share of a full effort. */
const LOADING_BYTES_PER_MS = (32 * MIB) / 1000;
const LOADING_EFFORT_SHARE = 0.25;

export interface TrendLimits extends RampLimits {
  withdrawFactor: number;
}

/** One series, followed from the first sign of a ramp until that levels off or falls. */
export class Trend {
  readonly floor = new Floor();
  /** Set by `begin`, and kept up to date until `end`. */
  ramp: Ramp | null = null;

  readonly #limits: TrendLimits;
  #firstMs = NaN;
  #latestMs = NaN;
  #latestBytes = NaN;
  #workMs = 0;
  #judgeAtMs = -Infinity;
  #judgedVersion = 0;
  /** The holder's time at work, at each end of the ramp. */
  #fromWorkMs = 0;
  #toWorkMs = 0;
  /** Since when memory has been back below the ramp's middle; NaN while it is not. */
  fallenSinceMs = NaN;
  /** The least that it has held since. */
  fallenBytes = NaN;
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

  /** Takes a reading, and says whether it is time to `search` or to `follow`. */
  add(timeMs: number, bytes: number, workMs: number): boolean {
    const { floor } = this;
    const beforeBytes = this.#latestBytes;
    this.#latestBytes = bytes;
    this.#latestMs = timeMs;
    this.#workMs = workMs;
    if (Number.isNaN(this.#firstMs)) this.#firstMs = timeMs;
    if (this.#levelled && bytes < middleOf(this.#levelled)) this.#levelled = null;
    if (this.ramp && bytes < middleOf(this.ramp)) {
      // Kept from the floor, which would forget the ramp, until it is clear that this is no passing dip.
      if (Number.isNaN(this.fallenSinceMs)) [this.fallenSinceMs, this.fallenBytes] = [timeMs, bytes];
      this.fallenBytes = Math.min(this.fallenBytes, bytes);
      return true;
    }
    if (this.ramp && this.fallenSinceMs < timeMs && !isBack(this.ramp, beforeBytes, bytes)) {
      floor.add(this.fallenSinceMs, this.fallenBytes, workMs);
    } else if (this.#fall && bytes >= middleOf(this.#fall.ramp)) {
      const { ramp, sinceMs } = this.#fall;
      if (isBack(ramp, beforeBytes, bytes)) {
        this.#dipMs = Math.max(this.#dipMs, Math.min(timeMs - sinceMs, ramp.toMs - ramp.fromMs));
      }
      this.#fall = null;
    }
    floor.add(timeMs, bytes, workMs);
    if (this.ramp && bytes < this.ramp.toBytes) {
      // A jump that sat on top of the ramp, such as a second job, has gone again.
      this.ramp.toBytes = Math.min(
        this.ramp.toBytes,
        Math.max(bytes, this.ramp.fromBytes + grownBytesOf(this.ramp)),
      );
    }
    this.fallenSinceMs = NaN;
    if (timeMs < this.#judgeAtMs) return false;
    if (!this.ramp && (floor.version === this.#judgedVersion || floor.length < this.#limits.leastSteps)) {
      return false;
    }
    // An old series is judged less often, but always in time to catch a fast leak that starts late.
    const { leastMs } = this.#limits;
    const ageMs = timeMs - (this.ramp?.fromMs ?? this.#firstMs);
    this.#judgeAtMs =
      timeMs + Math.min(Math.max(leastMs / 24, ageMs / 100), this.ramp ? 5 * leastMs : 0.8 * leastMs);
    this.#judgedVersion = floor.version;
    return true;
  }

  /** A ramp that the series is on, unless it is no more than the ones that it gave back. */
  search(nowMs: number): Ramp | null {
    const ramp = findRamp(this.floor, nowMs, this.#limits);
    if (!ramp || (!ramp.sawtooth && ramp.toMs - ramp.fromMs > 2.5 * this.#toothMs)) return ramp;
    const highBytes = ramp.sawtooth ? this.#troughBytes : this.#toothBytes;
    return ramp.toBytes - highBytes > (ramp.toBytes - ramp.fromBytes) / 2 ? ramp : null;
  }

  begin(ramp: Ramp): void {
    this.ramp = ramp;
    this.#fromWorkMs = this.floor.at(this.floor.indexAt(ramp.fromMs)).workMs;
    this.#toWorkMs = this.floor.at(this.floor.indexAt(ramp.toMs)).workMs;
  }

  /** Judges the ramp as of the latest reading. */
  follow(ramp: Ramp): Turn {
    const { floor } = this;
    const nowMs = this.#latestMs;
    const { leastMs, withdrawFactor } = this.#limits;
    if (!Number.isNaN(this.fallenSinceMs)) {
      // A process that is exiting frees its memory a moment before it leaves the list, and one that
      // empties its cache for validation takes it all again.
      const fallenMs = nowMs - this.fallenSinceMs;
      if (ramp.sawtooth && isAtStart(ramp, this.fallenBytes)) return 'fell';
      if (fallenMs < Math.max(leastMs / 4, 2 * this.#dipMs)) return 'none';
      return fallenMs < Math.min((ramp.toMs - ramp.fromMs) / 20, 2.5 * leastMs) ? 'dipped' : 'fell';
    }
    if (this.#extend(ramp, nowMs)) return 'rising';
    if (this.#wasStartUp(ramp, nowMs)) return 'levelled';

    const levelMs = nowMs - ramp.toMs;
    const neededMs = withdrawFactor * (ramp.toMs - ramp.fromMs);
    const grownWorkMs = this.#toWorkMs - this.#fromWorkMs;
    const levelWorkMs = this.#workMs - this.#toWorkMs;
    const loading =
      ramp.bytesPerMs >= LOADING_BYTES_PER_MS &&
      grownWorkMs < LOADING_EFFORT_SHARE * (ramp.toMs - ramp.fromMs);
    const stepMs = ramp.stepBytes / ramp.bytesPerMs;
    // Fast growth while nearly idle, and then work with no growth, is a model being loaded.
    const worked = levelWorkMs >= Math.max(leastMs / 2, 3 * stepMs, LOADING_EFFORT_SHARE * levelMs);
    if (loading && worked && nowMs - floor.top.timeMs >= leastMs / 4) return 'loaded';
    if (levelMs < neededMs || this.#awaitsBurst(ramp, nowMs, neededMs)) return 'none';
    // A leak pauses when its job does, so only level time at work counts against it.
    if (!loading && levelWorkMs < (withdrawFactor / 2) * grownWorkMs) return 'none';
    return floor.riseBetween(ramp.toMs, nowMs, 6 * ramp.stepBytes) < (ramp.bytesPerMs * levelMs) / 3
      ? 'levelled'
      : 'none';
  }

  end(ramp: Ramp, outcome: 'levelled' | 'given-back' | 'over'): void {
    if (!Number.isNaN(this.fallenSinceMs)) {
      this.floor.add(this.fallenSinceMs, this.fallenBytes, this.#workMs);
      this.floor.add(this.#latestMs, this.#latestBytes, this.#workMs);
      this.#fall = { sinceMs: this.fallenSinceMs, ramp };
    }
    this.ramp = null;
    this.fallenSinceMs = NaN;
    if (outcome === 'levelled') this.#levelled = ramp;
    if (outcome !== 'given-back') return;
    if (ramp.sawtooth) this.#troughBytes = Math.max(this.#troughBytes, ramp.toBytes);
    this.#toothMs = Math.max(this.#toothMs, ramp.toMs - ramp.fromMs);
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
    if (riseBytes < 0.55 * ramp.bytesPerMs * sinceMs) return false;
    const grownBytes = steadyRise(floor, ramp, ramp.fromMs, latest.timeMs);
    // After a shallow dip the floor has lost points, and understates the growth so far.
    const knownBytes = grownBytesOf(ramp) + riseBytes;
    ramp.bytesPerMs =
      (grownBytes < 0.9 * knownBytes ? knownBytes : grownBytes) / (latest.timeMs - ramp.fromMs);
    ramp.toMs = latest.timeMs;
    ramp.toBytes = latest.bytes;
    this.#toWorkMs = latest.workMs;
    return true;
  }

  /** After a second ramp the floor must stay level for longer than the pause between the two, or bursts would flap. */
  #awaitsBurst(ramp: Ramp, nowMs: number, neededMs: number): boolean {
    if (!this.#levelled) return false;
    const waitMs = Math.min(1.3 * (ramp.fromMs - this.#levelled.toMs), 4 * neededMs);
    const risenBytes = this.floor.riseBetween(nowMs - waitMs, nowMs, 6 * ramp.stepBytes);
    return nowMs - ramp.toMs < waitMs || risenBytes > (ramp.toBytes - ramp.fromBytes) / 4;
  }

  /** A young ramp that ends in a jump far larger than itself was a start-up: loading, then the working set. */
  #wasStartUp(ramp: Ramp, nowMs: number): boolean {
    const { top } = this.floor;
    const { leastMs, matureMs } = this.#limits;
    const stepMs = ramp.stepBytes / ramp.bytesPerMs;
    return (
      ramp.toMs - ramp.fromMs < matureMs &&
      isJump(this.floor, this.floor.length - 1, ramp) &&
      top.bytes - ramp.toBytes > 2 * (ramp.toBytes - ramp.fromBytes) &&
      nowMs - top.timeMs > Math.max(leastMs / 2, 5 * stepMs)
    );
  }
}

function middleOf(ramp: Ramp): number {
  return ramp.fromBytes + grownBytesOf(ramp) / 2;
}

/** Whether a trough is back where a ramp of troughs began. One far below that is a dip of another kind. */
function isAtStart({ fromBytes, toBytes }: Ramp, bytes: number): boolean {
  return Math.abs(bytes - fromBytes) < (toBytes - fromBytes) / 4;
}

/** Whether memory has leapt back to where a ramp left off, rather than climbed again as a sawtooth does. */
function isBack(ramp: Ramp, beforeBytes: number, bytes: number): boolean {
  const riseBytes = ramp.toBytes - ramp.fromBytes;
  return bytes > ramp.toBytes - riseBytes / 4 && bytes - beforeBytes > riseBytes / 2;
}

/** Whether a fresh fit covers the old ramp, or carries straight on from what was a faster warm-up. */
function supersedes(found: Ramp, ramp: Ramp): boolean {
  if (found.toMs - found.fromMs > 0.8 * (found.toMs - ramp.fromMs)) return true;
  const follows = Math.abs(found.fromMs - ramp.toMs) < (ramp.toMs - ramp.fromMs) / 2;
  return follows && found.bytesPerMs < ramp.bytesPerMs / 2;
}

/** Whether the step to a point is no part of a ramp, but something else, such as a validation phase. */
function isJump(floor: Floor, index: number, ramp: Ramp): boolean {
  const point = floor.at(index);
  const before = floor.at(Math.max(0, index - 1));
  // A gap in the data gathers many steps into one.
  const expectedBytes = Math.max(
    6 * ramp.stepBytes * point.steps,
    2 * ramp.bytesPerMs * (point.timeMs - before.timeMs),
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
