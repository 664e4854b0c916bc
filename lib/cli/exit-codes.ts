import type { ErrorCode, GpuscopeError } from '../model/errors.js';

export const EXIT = {
  done: 0,
  gateFailed: 1,
  badUsage: 2,
  noDriver: 3,
  internalError: 70,
  interrupted: 130,
} as const;

const DRIVER_CODES: readonly ErrorCode[] = [
  'NO_ADDON',
  'NO_DRIVER',
  'DRIVER_MISMATCH',
  'DRIVER_ERROR',
  'NO_PERMISSION',
  'TIMEOUT',
];

export function exitCodeOf(error: GpuscopeError): number {
  return DRIVER_CODES.includes(error.code) ? EXIT.noDriver : EXIT.badUsage;
}
