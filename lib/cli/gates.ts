import { Option } from 'commander';
import { checkGates } from '../index.js';
import type { FindingCode } from '../model/finding.js';
import { GATE_RULES, type GateFailure, type Gates } from '../model/gates.js';
import type { Report } from '../model/report.js';
import { parseSizeBytes } from '../model/units.js';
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

export function allowUndecidedFlag(): Option {
  return new Option('--allow-undecided', 'pass a gate that the data cannot decide');
}

export function gatesOf({ failOn, maxMemory, allowUndecided }: GateFlags): Gates {
  return { failOn, maxMemoryBytes: maxMemory, allowUndecided };
}

/** A line for each failure, and the way out if any was for want of data. */
export function gateRemarks(failures: readonly GateFailure[]): string[] {
  const onlyUndecided = failures.length > 0 && failures.every(({ reason }) => reason === 'undecided');
  return [
    ...failures.map(({ message }) => `gate failed: ${message}`),
    ...(onlyUndecided ? ['--allow-undecided lets an undecided gate pass.'] : []),
  ];
}

/** Tells of each gate that the report fails, and returns whether it passed them all. */
export function passesGates(report: Report, flags: GateFlags): boolean {
  const failures = checkGates(report, gatesOf(flags));
  for (const remark of gateRemarks(failures)) tell(remark);
  return failures.length === 0;
}
