import { Option } from 'commander';
import { checkGates } from '../index.js';
import type { FindingCode } from '../model/finding.js';
import {
  GATE_RULES,
  type GateFailure,
  type Gates,
  INCREASE_FIGURES,
  type IncreaseFigure,
} from '../model/gates.js';
import type { Report } from '../model/report.js';
import { parseSizeBytes } from '../model/units.js';
import { foundAbove } from '../wording/coverage.js';
import { commaList, parsedBy } from './flags.js';
import { tell } from './terminal.js';

export interface GateFlags {
  failOn?: FindingCode[];
  maxMemory?: number;
  allowUndecided?: true;
}

export function failOnFlag(): Option {
  return new Option('--fail-on <codes>', 'exit with 1 on these findings, such as leak,starvation').argParser(
    parsedBy(commaList, GATE_RULES.failOn),
  );
}

export function maxMemoryFlag(): Option {
  return new Option(
    '--max-memory <size>',
    'exit with 1 if peak memory on a card is above this, such as 8GiB',
  ).argParser(parsedBy(parseSizeBytes));
}

export type IncreaseLimit = [IncreaseFigure, number];

function parseLimit(text: string): IncreaseLimit {
  const [, name, percent] = /^(\w+) *= *\+?(\d+(?:\.\d+)?) *%?$/.exec(text) ?? [];
  const figure = INCREASE_FIGURES.find((known) => known === name);
  if (figure) return [figure, Number(percent)];
  throw new Error(`Write limits such as peak=5%,energy=10%, for any of: ${INCREASE_FIGURES.join(', ')}.`);
}

export function maxIncreaseFlag(): Option {
  return new Option(
    '--max-increase <limits>',
    `exit with 1 if a figure grew by more, such as peak=5%,energy=10% (${INCREASE_FIGURES.join(', ')})`,
  ).argParser(parsedBy((text) => commaList(text).map(parseLimit)));
}

/** A figure that is named twice must meet both limits. */
export function limitsOf(limits: readonly IncreaseLimit[]): Gates['maxIncreasePercent'] {
  return Object.fromEntries(limits.toSorted(([, a], [, b]) => b - a));
}

export function allowUndecidedFlag(): Option {
  return new Option('--allow-undecided', 'pass a gate that the data cannot decide');
}

export function gatesOf({ failOn, maxMemory, allowUndecided }: GateFlags): Gates {
  return { failOn, maxMemoryBytes: maxMemory, allowUndecided };
}

/** The report's text has told its alarms, so those of one code need only be named. */
function shortMessages(failures: readonly GateFailure[]): string[] {
  const found = failures.flatMap((failure) => (failure.reason === 'found' ? failure.evidence : []));
  return failures.map((failure) => {
    if (failure.reason !== 'found') return failure.message;
    const alike = found.filter(({ code }) => code === failure.code);
    return foundAbove(
      alike[0] ?? failure.evidence,
      alike.flatMap(({ devices }) => devices),
    );
  });
}

/** A line for each failure, and the way out if any was for want of data. `underText` says that they follow the report's text. */
export function gateRemarks(failures: readonly GateFailure[], underText = false): string[] {
  const messages = underText ? shortMessages(failures) : failures.map(({ message }) => message);
  const onlyUndecided = failures.length > 0 && failures.every(({ reason }) => reason === 'undecided');
  return [
    ...new Set(messages.map((message) => `gate failed: ${message}`)),
    ...(onlyUndecided ? ['--allow-undecided lets an undecided gate pass.'] : []),
  ];
}

/** Tells of each gate that the report fails, and returns whether it passed them all. */
export function passesGates(report: Report, gates: Gates, underText = false): boolean {
  const failures = checkGates(report, gates);
  for (const remark of gateRemarks(failures, underText)) tell(remark);
  return failures.length === 0;
}
