// The live view for a pipe or a log: whole lines that stand alone, for grep.
import type { DeviceSnapshot, Snapshot } from '../../model/device.js';
import type { FindingEvent } from '../../model/finding.js';
import { printable } from '../../model/printable.js';
import { cardName } from '../../wording/cards.js';
import { bytes, celsius, percent, watts } from '../text/figures.js';
import { UNKNOWN } from '../text/table.js';
import { findingHeading } from './findings.js';

const MOST_PROCESSES = 3;

/** Starts each line: the time, and whether the figures are simulated. */
export function linePrefix(timeMs: number, simulated: boolean): string {
  return `${new Date(timeMs).toISOString()}${simulated ? ' simulated' : ''}`;
}

function processList({ processes }: DeviceSnapshot): string[] {
  const largest = [...(processes ?? [])].sort((a, b) => (b.memoryBytes ?? -1) - (a.memoryBytes ?? -1));
  const rest = largest.splice(MOST_PROCESSES).length;
  const items = largest.map(({ name, pid, memoryBytes }) =>
    `${name ?? ''}[${pid}] ${bytes(memoryBytes) ?? ''}`.trim(),
  );
  return items.length > 0 ? [items.join(', ') + (rest > 0 ? ` and ${rest} more` : '')] : [];
}

function cardFacts(card: DeviceSnapshot): string[] {
  if (card.status !== 'ok')
    return [`${card.status}: ${card.unavailable.memoryUsedBytes ?? 'no reason is known'}`];
  return [
    `memory ${bytes(card.memoryUsedBytes) ?? UNKNOWN} of ${bytes(card.memoryTotalBytes) ?? UNKNOWN}`,
    `peak ${bytes(card.peakMemoryBytes) ?? UNKNOWN}`,
    `util ${percent(card.utilizationPercent) ?? UNKNOWN}`,
    `power ${watts(card.powerWatts) ?? UNKNOWN}`,
    `temp ${celsius(card.temperatureCelsius) ?? UNKNOWN}`,
    ...processList(card),
  ];
}

/** One line for each card. */
export function snapshotLines({ timeMs, simulated, devices }: Snapshot): string[] {
  const prefix = linePrefix(timeMs, simulated);
  return devices.map((card) =>
    printable([`${prefix} ${cardName(card.index)}`, ...cardFacts(card)].join('  ')),
  );
}

export function findingLine({ type, finding }: FindingEvent, prefix: string): string {
  const next = type === 'opened' && finding.advice[0] ? ` Next: ${finding.advice[0]}` : '';
  return printable(`${prefix} ${type} ${findingHeading(finding)}: ${finding.summary}${next}`);
}
