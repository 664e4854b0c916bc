import type { ClockLimitEvidence } from '../model/compute-evidence.js';
import { cardList } from './cards.js';

type Evidence = ClockLimitEvidence<string>;

/** Empty when the limit held nearly all the time. */
export function shareClause({ limitedPercent }: Evidence): string {
  return limitedPercent < 90 ? ` for ${Math.round(limitedPercent)}% of the time` : '';
}

/** `: the clock is 1500 MHz, 12% below 1695 MHz`, or as much of that as is known. */
export function clockClause({ smClockMhz, referenceClockMhz, clockLossPercent }: Evidence): string {
  if (smClockMhz === null) return '';
  const loss = Math.round(clockLossPercent ?? 0);
  return `: the clock is ${smClockMhz} MHz${loss > 0 ? `, ${loss}% below ${referenceClockMhz ?? '?'} MHz` : ''}`;
}

/** Ends a summary, pointing at what the cards share when they slow down only together. */
export function togetherClause({ onlyTogether }: Evidence, shared: string): string {
  if (!onlyTogether) return '.';
  return `, and only while ${cardList(onlyTogether.devices)} are loaded together, which points at their shared ${shared}.`;
}
