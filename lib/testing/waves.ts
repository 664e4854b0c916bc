import type { Encoder } from './encoder.js';
import type { Curve, Noise, Shape, Signal } from './signal.js';

type Point = readonly [ms: number, value: number];

/** The one form that the library evaluates: a polyline that may repeat, and climb with each repeat. */
interface Polyline {
  points: Point[];
  repeats?: boolean;
  gainPerPeriod?: number;
  holdsAfterEnd?: boolean;
}

interface Wave extends Polyline {
  startMs: number;
  endMs: number;
}

/** A signal from some moment on: a level, plus waves that are zero until they start. */
export interface Segment {
  sinceMs: number;
  level: number;
  waves: Wave[];
}

const NOISE_STEPS = 256;

function level(value: number, fromMs: number, toMs: number): Point[] {
  return [
    [fromMs, value],
    [toMs, value],
  ];
}

function noisePoints({ amplitude, everyMs = 100, seed = 1 }: Noise): Point[] {
  return Array.from({ length: NOISE_STEPS }, (_, step) => {
    // The finaliser of MurmurHash3.
    let bits = Math.imul(seed, 0x9e3779b1) + step;
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    const share = ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
    return level(amplitude * (2 * share - 1), step * everyMs, (step + 1) * everyMs);
  }).flat();
}

function curvePoints({ points, steps }: Curve, first: number): Point[] {
  const line: Point[] = [[0, 0]];
  for (const [ms, value] of points) {
    if (steps) line.push([ms, line.at(-1)?.[1] ?? 0]);
    line.push([ms, value - first]);
  }
  return line;
}

function polylineOf(shape: Shape, from: number): Polyline {
  const slope = (ms: number, rise: number): Point[] => [
    [0, 0],
    [ms, rise],
  ];
  const climbing = { repeats: true, holdsAfterEnd: true };
  switch (shape.shape) {
    case 'ramp':
      return { ...climbing, points: slope(1000, shape.perSecond), gainPerPeriod: shape.perSecond };
    case 'staircase':
      return { ...climbing, points: level(0, 0, shape.everyMs), gainPerPeriod: shape.step };
    case 'sawtooth':
      return { points: slope(shape.periodMs, shape.to - from), repeats: true };
    case 'spikes': {
      const { height, widthMs, everyMs } = shape;
      const points = [...level(height, 0, widthMs), ...level(0, widthMs, everyMs ?? widthMs)];
      return { points, repeats: everyMs !== undefined };
    }
    case 'noise':
      return { points: noisePoints(shape), repeats: true };
    case 'curve':
      return { points: curvePoints(shape, from), repeats: shape.repeat };
  }
}

export function segmentOf(signal: Signal, sinceMs: number): Segment {
  const segment: Segment = { sinceMs, level: 0, waves: [] };
  for (const part of [signal].flat()) {
    if (typeof part === 'number') {
      segment.level += part;
      continue;
    }
    const from = (part.shape === 'curve' ? part.points[0]?.[1] : part.from) ?? 0;
    const { startMs = 0, endMs = Infinity } = part.shape === 'curve' ? {} : part;
    segment.level += from;
    segment.waves.push({ ...polylineOf(part, from), startMs: sinceMs + startMs, endMs: sinceMs + endMs });
  }
  return segment;
}

export function encodeSegment(out: Encoder, segment: Segment): void {
  out.put(segment.sinceMs, segment.level).list(segment.waves, (wave) => {
    const periodMs = wave.repeats ? (wave.points.at(-1)?.[0] ?? 0) : 0;
    out.put(wave.startMs, wave.endMs, wave.holdsAfterEnd ?? false, periodMs, wave.gainPerPeriod ?? 0);
    out.list(wave.points, (point) => out.put(...point));
  });
}
