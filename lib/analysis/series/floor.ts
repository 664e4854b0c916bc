/** Enough to keep the shape of a leak of any length, and few enough to judge often. */
const MOST_POINTS = 96;
/** Even a point on a straight line is worth this much bend, so that thinning leaves them evenly spread. */
const LEAST_BEND = 0.05;

/** A reading that memory has not gone below since. */
export class FloorPoint {
  /** When it was first read. */
  timeMs = NaN;
  bytes = NaN;
  /** How many rises lie between the point before and this one: more than one after thinning. */
  steps = 1;
  /** The highest reading since the point before. Well above `bytes`, it makes this point a trough. */
  peakBytes = NaN;
  /** When memory last came back down to it. */
  fellMs = NaN;
  /** How far the readings on either side of a trough lay above it: the true bottom may be that much lower. */
  blurBytes = 0;
  /** The holder's time at work by then. */
  workMs = NaN;
}

/**
 * The lower envelope of a series: each reading that nothing later has undercut. It follows a sawtooth's
 * troughs whatever their period, forgets whatever was given back, and costs one comparison while level.
 */
export class Floor {
  /** How many points there are. They rise strictly, in time and in bytes. */
  length = 0;
  /** Counts the changes, so that an unchanged floor need not be judged again. */
  version = 0;

  /** Those beyond `length` are spare, so that a noisy series allocates nothing. */
  readonly #points: FloorPoint[] = [];
  #topBytes = NaN;
  /** Whether the latest reading was a fall. */
  #fell = false;

  at(index: number): FloorPoint {
    return (this.#points[index] ??= new FloorPoint());
  }

  get top(): FloorPoint {
    return this.at(Math.max(0, this.length - 1));
  }

  add(timeMs: number, bytes: number, workMs: number): void {
    if (this.#fell) this.top.blurBytes = Math.min(this.top.blurBytes, bytes - this.#topBytes);
    this.#fell = bytes < this.#topBytes;
    if (bytes === this.#topBytes) return;
    const dropBytes = this.#topBytes - bytes;
    this.#topBytes = bytes;
    this.version++;
    let peakBytes = bytes;
    while (this.length > 0 && this.top.bytes > bytes) {
      peakBytes = Math.max(peakBytes, this.top.peakBytes);
      this.length--;
    }
    if (this.length === 0 || this.top.bytes < bytes) {
      if (this.length === MOST_POINTS) this.#thin(timeMs);
      const point = this.at(this.length++);
      point.timeMs = timeMs;
      point.bytes = point.peakBytes = bytes;
      point.steps = 1;
      point.fellMs = NaN;
      point.blurBytes = 0;
      point.workMs = workMs;
    }
    if (peakBytes === bytes) return;
    const { top } = this;
    top.peakBytes = Math.max(top.peakBytes, peakBytes);
    top.fellMs = timeMs;
    top.blurBytes = dropBytes;
  }

  /** The index of the last point at or before a time; the first point's if there is none. */
  indexAt(timeMs: number): number {
    let index = this.length - 1;
    while (index > 0 && this.at(index).timeMs > timeMs) index--;
    return Math.max(0, index);
  }

  /** How far the floor rose between two times. With `mostStepBytes`, no one step counts for more. */
  riseBetween(fromMs: number, toMs: number, mostStepBytes = Infinity): number {
    let bytes = 0;
    const last = Math.min(this.indexAt(toMs) + 1, this.length - 1);
    for (let index = last; index > 0 && this.at(index).timeMs > fromMs; index--) {
      const point = this.at(index);
      const before = this.at(index - 1);
      // A thinned point stands for steps all along the way from the one before.
      const sharedMs = Math.min(point.timeMs, toMs) - Math.max(before.timeMs, fromMs);
      const share =
        point.steps > 1
          ? Math.max(0, sharedMs) / (point.timeMs - before.timeMs)
          : Number(point.timeMs <= toMs);
      bytes += share * Math.min(point.bytes - before.bytes, mostStepBytes * point.steps);
    }
    return bytes;
  }

  stepsBetween(fromMs: number, toMs: number): number {
    let steps = 0;
    for (let index = this.indexAt(toMs); index > 0 && this.at(index).timeMs > fromMs; index--) {
      steps += this.at(index).steps;
    }
    return steps;
  }

  /** Drops the points that least change the shape, with old detail going first. Corners stay. */
  #thin(nowMs: number): void {
    const points = this.#points;
    const costs = points.map((point, index) => {
      const [before, after] = [points[index - 1], points[index + 1]];
      if (!before || !after) return Infinity;
      const [spanMs, riseBytes] = [after.timeMs - before.timeMs, after.bytes - before.bytes];
      const bend = Math.abs(
        (point.bytes - before.bytes) / riseBytes - (point.timeMs - before.timeMs) / spanMs,
      );
      return ((bend + LEAST_BEND) * spanMs * riseBytes) / (nowMs - before.timeMs);
    });
    const limit = costs.toSorted((a, b) => a - b)[MOST_POINTS / 2] ?? 0;
    const spare: FloorPoint[] = [];
    let dropped: FloorPoint | undefined;
    const kept = points.filter((point, index) => {
      if (dropped) {
        point.steps += dropped.steps;
        dropped = undefined;
      } else if (index > 0 && index < points.length - 1 && !((costs[index] ?? 0) > limit)) {
        spare.push((dropped = point));
      }
      return !dropped;
    });
    this.length = kept.length;
    points.splice(0, points.length, ...kept, ...spare);
  }
}
