import {
  aFiniteNumber,
  anObject,
  checkValue,
  integerBetween,
  optionsOf,
  type Rules,
  satisfying,
} from '../model/options.js';
import type { UnstampedMark } from './addon-types.js';

export interface CounterOptions {
  /** NVML's index of the card that the value is about. */
  device?: number;
  /** Keeps the values of several allocators or workers in one process apart. */
  allocator?: string;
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
