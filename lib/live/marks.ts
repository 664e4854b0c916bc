import type { AllocationRecord } from '../model/allocations.js';
import type { Batch, Mark } from '../model/batch.js';
import {
  aFiniteNumber,
  anObject,
  checkValue,
  integerBetween,
  optionsOf,
  type Rules,
  satisfying,
} from '../model/options.js';
import type { RawMark, UnstampedMark } from './addon-types.js';

export interface CounterOptions {
  /** NVML's index of the card that the value is about. */
  device?: number;
  /** Keeps the values of several allocators or workers in one process apart. */
  allocator?: string;
}

/** The channel that every stream hears. */
export const EVERY_STREAM = 0;

let lastChannel = EVERY_STREAM;

export function newChannel(): number {
  return ++lastChannel;
}

const LONGEST_NAME = 256;

export const aMarkName = satisfying(
  `a string of 1 to ${LONGEST_NAME} characters`,
  (value) => typeof value === 'string' && value !== '' && value.length <= LONGEST_NAME,
);

// Built once, since a job may call `counter` in its inner loop.
const counterOptions = optionsOf({
  device: integerBetween(0),
  allocator: aMarkName,
} satisfies Rules<CounterOptions>);

export function counterMark(name: string, value: number, options: CounterOptions): UnstampedMark {
  checkValue("A counter's name", name, aMarkName);
  checkValue("A counter's value", value, aFiniteNumber);
  checkValue('The options of counter', options, anObject);
  checkValue('counter', options, counterOptions);
  const { device = null, allocator } = options;
  return { kind: 'counter', name, value, device, pid: process.pid, allocator };
}

export function stepMark(): UnstampedMark {
  return { kind: 'step', name: 'step', value: null, device: null, pid: process.pid };
}

/** `span` is as `Mark` describes its value. */
export function phaseMark(name: string, span: number | null): UnstampedMark {
  checkValue("A phase's name", name, aMarkName);
  return { kind: 'phase', name, value: span, device: null, pid: process.pid };
}

/** Shows the stream that several profiles share which row is a baseline. */
export function startMark(scope: number, number: number): UnstampedMark {
  return { kind: 'start', name: '', value: number, device: null, pid: null, scope };
}

/** A tracker's record travels as a mark, which stamps it, keeps it in order and takes it to a recorder's thread. */
export function allocationMark(record: Omit<AllocationRecord, 'timeMs'>): UnstampedMark {
  return { kind: 'allocation', name: JSON.stringify(record), value: null, device: null, pid: null };
}

/** Takes the trackers' records back out of a delivery's marks. */
export function splitMarks(raw: RawMark[] = []): Pick<Batch, 'marks' | 'allocations'> {
  const marks = raw.filter((mark): mark is Mark =>
    mark.kind === 'start' ? !!mark.scope : mark.kind !== 'allocation',
  );
  const allocations = raw
    .filter(({ kind }) => kind === 'allocation')
    .map(({ name, timeMs }) => ({ ...(JSON.parse(name) as AllocationRecord), timeMs }));
  return allocations.length > 0 ? { marks, allocations } : { marks };
}
