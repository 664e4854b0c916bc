import type { DeviceReport, MemoryUsage, ProcessReport } from '../../model/report.js';
import { MemorySpan } from '../series/memory-span.js';
import type { CardProcess } from '../state/process.js';

/** A report lists this many processes at most: the job's first, then the largest. */
export const MAX_PROCESSES = 2000;

/** One process on one card, over all its stays there. */
export interface ProcessEntry {
  process: CardProcess;
  device: number;
  /** Whether it was ever seen to use the card's time. */
  worked: boolean;
  samples: number;
  memory: MemorySpan;
  peakSpilledBytes?: number;
}

/** Sums each process's memory on each card. */
export class ProcessTable {
  /** Whether any were left out to stay within `MAX_PROCESSES`. */
  truncated = false;
  readonly #listedByCard = new Map<number, { list: readonly CardProcess[]; entries: ProcessEntry[] }>();
  #departed = new Map<string, ProcessEntry>();

  add(device: number, list: readonly CardProcess[]): void {
    for (const entry of this.#entriesFor(device, list)) {
      entry.worked ||= entry.process.utilizationPercent > 0;
      entry.samples++;
      const { spilledBytes } = entry.process;
      if (spilledBytes >= (entry.peakSpilledBytes ?? 0)) entry.peakSpilledBytes = spilledBytes;
      entry.memory.add(entry.process.memoryBytes);
    }
  }

  /** The job's first, then the largest. */
  entries(): ProcessEntry[] {
    const listed = [...this.#listedByCard.values()].flatMap(({ entries }) => entries);
    return this.#foremost([...listed, ...this.#departed.values()]);
  }

  #entriesFor(device: number, list: readonly CardProcess[]): ProcessEntry[] {
    const before = this.#listedByCard.get(device);
    if (before?.list === list) return before.entries;
    const leaving = new Map(before?.entries.map((entry) => [entry.process, entry]));
    const entries = list.map((process) => {
      const key = keyOf({ device, process });
      // One that arrives after the card's first list started from nothing.
      const entry = leaving.get(process) ??
        this.#departed.get(key) ?? {
          ...{ process, device, worked: false, samples: 0 },
          memory: new MemorySpan(process.preexisting || Number.isNaN(process.memoryBytes) ? NaN : 0),
        };
      leaving.delete(process);
      this.#departed.delete(key);
      entry.process = process;
      return entry;
    });
    for (const entry of leaving.values()) this.#depart(entry);
    this.#listedByCard.set(device, { list, entries });
    return entries;
  }

  #depart(entry: ProcessEntry): void {
    entry.memory.endBytes = 0;
    this.#departed.set(keyOf(entry), entry);
    if (this.#departed.size < 2 * MAX_PROCESSES) return;
    this.#departed = new Map(this.#foremost([...this.#departed.values()]).map((kept) => [keyOf(kept), kept]));
  }

  #foremost(entries: ProcessEntry[]): ProcessEntry[] {
    this.truncated ||= entries.length > MAX_PROCESSES;
    const size = (entry: ProcessEntry): number => entry.memory.peakBytes || 0;
    return entries
      .sort(
        (a, b) =>
          Number(b.process.inJob) - Number(a.process.inJob) ||
          size(b) - size(a) ||
          a.device - b.device ||
          a.process.pid - b.process.pid,
      )
      .slice(0, MAX_PROCESSES);
  }
}

function keyOf({ device, process }: Pick<ProcessEntry, 'device' | 'process'>): string {
  return `${device} ${process.pid} ${process.startMs ?? ''}`;
}

/** On the `outdated` cards, the run's first or last reading had no list. */
export function toProcessReports(
  entries: readonly ProcessEntry[],
  devices: readonly DeviceReport[],
  outdated: readonly number[],
): ProcessReport[] {
  // Where the job is one process, what is inferred of the job is true of that process.
  const inferred = new Map<ProcessEntry | undefined, MemoryUsage | null>();
  for (const { index, subject, subjectBasis } of devices) {
    if (subjectBasis !== 'inferred') continue;
    const own = entries.filter(({ device, process }) => device === index && process.inJob);
    if (own.length === 1) inferred.set(own[0], subject);
  }
  return entries.map((entry): ProcessReport => {
    const { process, device, samples, memory, peakSpilledBytes } = entry;
    const listed = {
      pid: process.pid,
      name: process.name,
      device,
      subject: process.inJob,
      samples,
      ...memory.usage(),
      ...(peakSpilledBytes !== undefined && { peakSpilledBytes }),
    };
    if (inferred.has(entry)) return { ...listed, ...inferred.get(entry), basis: 'inferred' };
    return outdated.includes(device) ? { ...listed, ...new MemorySpan().usage(), basis: 'unknown' } : listed;
  });
}
