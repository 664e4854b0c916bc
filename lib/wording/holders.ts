import { printable } from '../model/printable.js';
import { frameworkAdvice, likelyFrameworks, type Remedy } from './frameworks.js';

export interface NamedProcess {
  pid: number;
  name: string | null;
}

/** A process on a card, or the card as a whole. */
export interface NamedHolder {
  card: { index: number };
  process: NamedProcess | null;
}

export const DESKTOP_ADVICE =
  'The desktop itself must stay. It holds less with fewer windows open, and nothing if another card or the integrated graphics drives the display.';

/** `PID 4242 (python)`. */
export function nameProcess({ pid, name }: NamedProcess): string {
  return name === null ? `PID ${pid}` : `PID ${pid} (${printable(name.slice(-64))})`;
}

/** `PID 4242 (python) on GPU 0`, or `GPU 0`. */
export function nameHolder({ process, card }: NamedHolder): string {
  return `${process ? `${nameProcess(process)} on ` : ''}GPU ${card.index}`;
}

/** `a, b, c and 2 more`. */
export function listSome(items: readonly string[], most = 3): string {
  const shown = items.length > most ? [...items.slice(0, most), `${items.length - most} more`] : [...items];
  const last = shown.pop() ?? '';
  return shown.length > 0 ? `${shown.join(', ')} and ${last}` : last;
}

/** The settings for a remedy, in the frameworks that these holders may be running. */
export function adviseHolders(remedy: Remedy, holders: readonly NamedHolder[]): string[] {
  return frameworkAdvice(remedy, likelyFrameworks(holders.map(({ process }) => process?.name ?? null)));
}
