import type { Maybe } from '../model/metrics.js';
import { printable } from '../model/printable.js';
import { formatBytes } from '../model/units.js';
import { cardName } from './cards.js';
import { type Framework, frameworkAdvice, FRAMEWORKS, likelyFrameworks, type Remedy } from './frameworks.js';
import { joinList, sentences } from './phrasing.js';
import { allocatorKind } from './sites.js';

export interface NamedProcess {
  pid: number;
  name: string | null;
  allocators?: readonly string[];
}

/** A process on a card, or the card as a whole. */
export interface NamedHolder {
  card: { index: number };
  process: NamedProcess | null;
}

/** A holder whose card's other processes are known. */
export interface PlacedHolder extends NamedHolder {
  card: { index: number; holders: readonly NamedHolder[] };
}

/** A list of processes names this many, and counts the rest. */
export const MOST_NAMED = 3;

/** The end of a long path says most. */
const MOST_NAME_LENGTH = 64;

export const DESKTOP_ADVICE =
  'The desktop itself must stay. It holds less with fewer windows open, and nothing if another card or the integrated graphics drives the display.';

/** `PID 4242 (python)`, or with its memory `PID 4242 (python, 2 GiB)`. */
export function nameProcess({ pid, name }: NamedProcess, bytes: Maybe = null): string {
  const facts = sentences(name && nameProgram(name), bytes !== null && formatBytes(bytes));
  return facts.length > 0 ? `PID ${pid} (${facts.join(', ')})` : `PID ${pid}`;
}

/** `python`, or `one program` where its name is unknown. */
export function nameProgram(name: string | null): string {
  return name ? printable(name.slice(-MOST_NAME_LENGTH)) : 'one program';
}

/** `PID 7`, `PIDs 7 and 8`. */
export function pidNames(pids: readonly number[], most = MOST_NAMED): string {
  return `${pids.length === 1 ? 'PID' : 'PIDs'} ${joinList(pids.map(String), most)}`;
}

/** `PID 4242 (python) on GPU 0`, or `GPU 0`. */
export function nameHolder({ process, card }: NamedHolder): string {
  return `${process ? `${nameProcess(process)} on ` : ''}${cardName(card.index)}`;
}

/** The frameworks that agents have seen in these processes, or else those that their names suggest. */
export function frameworksOf(processes: readonly (NamedProcess | null | undefined)[]): Framework[] {
  const likely = likelyFrameworks(processes.map((process) => process?.name ?? null));
  const seen = processes.flatMap((process) => process?.allocators?.map(allocatorKind) ?? []);
  // A name that tells, such as vLLM's, says more than the allocator beneath it.
  const known = likely.length > 1 ? FRAMEWORKS.filter((framework) => seen.includes(framework)) : [];
  return known.length > 0 ? known : likely;
}

/** The settings for a remedy, in the frameworks that these holders may be running. */
export function adviseHolders(remedy: Remedy, holders: readonly NamedHolder[]): string[] {
  return frameworkAdvice(remedy, frameworksOf(holders.map(({ process }) => process)));
}

/** The same for one holder. A whole card may be running the framework of any of its processes. */
export function adviseHolder(remedy: Remedy, holder: PlacedHolder | undefined): string[] {
  return adviseHolders(remedy, holder?.process ? [holder] : (holder?.card.holders ?? []));
}
