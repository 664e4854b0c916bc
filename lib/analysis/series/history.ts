/** One reading of a series that is laid out by work done. */
export interface Point {
  /** How much work had been done by then, in steps, calls or milliseconds. It never falls. */
  position: number;
  size: number;
  /** How many objects make up the size; NaN when unknown. */
  count: number;
}

/** Neighbouring readings, summed up. */
export interface Stretch<P extends Point> {
  fromPosition: number;
  /** The last of the lowest. */
  low: P;
  high: number;
  lowCount: number;
  highCount: number;
  sum: number;
  readings: number;
}

/** A stretch spans at most this share of its own age, so that every fifth of any window has several. */
const SHARE_OF_AGE = 1 / 24;
/** How many readings are taken in between two rounds of merging. */
const MERGE_EVERY = 64;

function absorb<P extends Point>(stretch: Stretch<P>, later: Stretch<P>): void {
  if (later.low.size <= stretch.low.size) stretch.low = later.low;
  stretch.high = Math.max(stretch.high, later.high);
  stretch.lowCount = Math.min(stretch.lowCount, later.lowCount);
  stretch.highCount = Math.max(stretch.highCount, later.highCount);
  stretch.sum += later.sum;
  stretch.readings += later.readings;
}

/** A whole series, with less detail the older it is: its size grows only with the logarithm of its length. */
export class History<P extends Point> {
  stretches: Stretch<P>[] = [];
  latest: P | undefined;
  #added = 0;

  get startPosition(): number {
    return this.stretches[0]?.fromPosition ?? NaN;
  }

  add(point: P): void {
    const { position, size, count } = point;
    this.latest = point;
    this.stretches.push({
      fromPosition: position,
      low: point,
      high: size,
      lowCount: count,
      highCount: count,
      sum: size,
      readings: 1,
    });
    if (++this.#added % MERGE_EVERY === 0) this.#merge(position);
  }

  /** The readings from a position on, in this many parts of equal work. A part with no reading is left out. */
  parts(fromPosition: number, count: number): Stretch<P>[] {
    const { stretches } = this;
    const first = stretches.findLastIndex((stretch) => stretch.fromPosition < fromPosition) + 1;
    const start = stretches[first]?.fromPosition ?? NaN;
    const length = (this.latest?.position ?? NaN) - start || 1;
    const parts: Stretch<P>[] = [];
    let part: Stretch<P> | undefined;
    let lastPlace = -1;
    for (const stretch of stretches.slice(first)) {
      const place = Math.min(count - 1, Math.floor(((stretch.fromPosition - start) * count) / length));
      if (part && place === lastPlace) absorb(part, stretch);
      else parts.push((part = { ...stretch }));
      lastPlace = place;
    }
    return parts;
  }

  /** The readings from one position up to another, if there are any. */
  between(fromPosition: number, toPosition: number): Stretch<P> | undefined {
    const [first, ...rest] = this.stretches.filter(
      ({ fromPosition: at }) => at >= fromPosition && at < toPosition,
    );
    const all = first && { ...first };
    if (all) for (const stretch of rest) absorb(all, stretch);
    return all;
  }

  /** Where each stretch begins whose low is below all later ones, the latest first. */
  floorPositions(): number[] {
    const positions: number[] = [];
    let lowest = Infinity;
    for (const { low, fromPosition } of this.stretches.toReversed()) {
      if (low.size < lowest) positions.push(fromPosition);
      lowest = Math.min(lowest, low.size);
    }
    return positions;
  }

  /** The lowest reading from a position on. */
  lowSince(position: number): P | undefined {
    return this.parts(position, 1)[0]?.low ?? this.latest;
  }

  /** The highest size before a position. */
  highBefore(position: number): number {
    const earlier = this.stretches.filter(({ low }) => low.position < position);
    return Math.max(...earlier.map(({ high }) => high));
  }

  /** The reading with which the series last rose to where it is. */
  lastRise(): P | undefined {
    const size = this.latest?.size ?? NaN;
    return this.stretches[this.stretches.findLastIndex(({ low }) => low.size < size) + 1]?.low;
  }

  #merge(nowPosition: number): void {
    const kept: Stretch<P>[] = [];
    for (const [index, stretch] of this.stretches.entries()) {
      const toPosition = this.stretches[index + 1]?.fromPosition ?? Infinity;
      const before = kept.at(-1);
      const fits = before && toPosition - before.fromPosition <= SHARE_OF_AGE * (nowPosition - toPosition);
      if (fits) absorb(before, stretch);
      else kept.push(stretch);
    }
    this.stretches = kept;
  }
}
