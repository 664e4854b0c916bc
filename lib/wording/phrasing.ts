import { formatBytes, formatDuration, MIB } from '../model/units.js';

/** The two parts of what a finding says. */
export interface Words {
  summary: string;
  advice: string[];
}

// Made on first use, since it loads locale data. British English puts no comma before "and".
let listFormat: Intl.ListFormat | undefined;

/** `a, b and c`; past `most` items, `a, b and 2 more`. */
export function joinList(items: readonly string[], most = Infinity): string {
  listFormat ??= new Intl.ListFormat('en-GB');
  return listFormat.format(
    items.length > most ? [...items.slice(0, most), `${items.length - most} more`] : items,
  );
}

/** `1 card`, `2 cards`. */
export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

/** Per second, minute or hour: the shortest over which it comes to a mebibyte. */
export function formatByteRate(perSecond: number): string {
  if (perSecond === 0 || Math.abs(perSecond) >= MIB) return `${formatBytes(perSecond)}/s`;
  if (Math.abs(perSecond) * 60 >= MIB) return `${formatBytes(perSecond * 60)}/min`;
  return `${formatBytes(perSecond * 3600)}/h`;
}

/** A time to come, in no more digits than it deserves: `50 s`, `7 min`. */
export function formatForecast(seconds: number): string {
  const unit = [86_400, 3600, 60].find((size) => seconds >= 2 * size) ?? (seconds >= 60 ? 10 : 1);
  return formatDuration(1000 * unit * Math.max(1, Math.round(seconds / unit)));
}

/** Those of the sentences whose condition holds. */
export function sentences(...candidates: (string | false | null | undefined)[]): string[] {
  return candidates.filter((candidate) => typeof candidate === 'string');
}
