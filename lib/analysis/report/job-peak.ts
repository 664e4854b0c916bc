import type { MemoryCoverage } from '../../model/coverage.js';
import { isDesktop } from '../../model/desktop.js';
import { toMaybe } from '../../model/metrics.js';
import type { Usage } from '../../model/report.js';
import { MIB } from '../../model/units.js';
import { highest } from '../series/memory-span.js';
import type { Card } from '../state/card.js';
import type { RunState } from '../state/run-state.js';
import type { Listed } from './process-table.js';

/** A card holds a little for each context that the driver lists under no process. */
const OVERHEAD_BYTES = 32 * MIB;
/** A list takes a while to read, so the first one after a row may still be older than it. */
const LISTS_AWAITED = 2;

/** The highest of some rows, and the most that strangers were listed with around then. */
interface Peak {
  usedBytes: number;
  strangersBytes: number;
  listsAwaited: number;
}

/**
 * Bounds the job's peak on one card. Lists are read far less often than the card's memory, so whatever of a rise
 * they do not give to a stranger may be the job's.
 */
export class JobPeak {
  readonly #card: Card;
  readonly #run: RunState;
  readonly #pending: Peak[] = [];
  #unclaimedPeakBytes = -Infinity;
  #usedBytes = NaN;
  /** What no listed process accounted for at the start, and whether the job may have held some of that. */
  #baselineBytes = NaN;
  #baselineMayBeJobs = true;
  #listed = false;
  #strangersBytes = 0;
  #strangersSinceRowBytes = 0;
  /** Whether a stranger whose memory is listed has shared the card: a rise may then be its spike. */
  #shared = false;

  constructor(card: Card, run: RunState) {
    this.#card = card;
    this.#run = run;
  }

  addRows(from: number, to: number): void {
    const { memoryUsedBytes, peakMemoryBytes = memoryUsedBytes } = this.#card.columns ?? {};
    if (!memoryUsedBytes || !peakMemoryBytes) return;
    // A row's peak reaches back to the row before.
    const firstBytes = peakMemoryBytes[from] ?? NaN;
    this.#await(Number.isFinite(firstBytes) ? firstBytes : NaN, this.#strangersSinceRowBytes);
    this.#await(highest(peakMemoryBytes, from + 1, to), this.#strangersBytes);
    this.#strangersSinceRowBytes = this.#strangersBytes;
    for (let row = from; row < to; row++) {
      const bytes = memoryUsedBytes[row] ?? NaN;
      if (!Number.isFinite(bytes)) continue;
      this.#usedBytes = bytes;
      if (!(bytes >= this.#baselineBytes)) this.#baselineBytes = bytes;
    }
  }

  addList(list: readonly Listed[]): void {
    let listedBytes = 0;
    let strangersBytes = 0;
    let jobIsUnsized = false;
    for (const { process, bytes: memoryBytes } of list) {
      const { stranger, inJob, name } = process;
      listedBytes += memoryBytes || 0;
      if (stranger) strangersBytes += memoryBytes || 0;
      this.#shared ||= stranger && memoryBytes > 0 && !isDesktop(name);
      jobIsUnsized ||= inJob && Number.isNaN(memoryBytes);
    }
    // With the host's PIDs nobody is known to be a stranger, so all that is listed is part of the baseline.
    if (!this.#listed && !this.#run.job.pidsForeign) {
      this.#baselineBytes = Math.min(this.#baselineBytes, Math.max(0, this.#usedBytes - listedBytes));
      this.#baselineMayBeJobs = jobIsUnsized;
    }
    this.#listed = true;
    this.#strangersBytes = strangersBytes;
    this.#strangersSinceRowBytes = Math.max(this.#strangersSinceRowBytes, strangersBytes);
    for (const peak of this.#pending) {
      peak.strangersBytes = Math.max(peak.strangersBytes, strangersBytes);
      peak.listsAwaited--;
    }
    this.#settle(this.#pending.findLastIndex(({ listsAwaited }) => listsAwaited === 0) + 1);
  }

  /** `usage` is the card's, over the whole run. */
  coverage({ subject, peakMemoryBytes }: Usage): MemoryCoverage {
    const { job, jobStart, counters } = this.#run;
    const device = this.#card.index;
    const isApart = job.named && (jobStart?.spawned === true || (this.#listed && !job.pidsForeign));
    if (!isApart) return { device, basis: 'device', leastBytes: peakMemoryBytes, mostBytes: peakMemoryBytes };

    this.#settle(Infinity);
    const listedBytes = subject?.peakMemoryBytes ?? NaN;
    const riseBytes = Math.max(0, this.#unclaimedPeakBytes - this.#baselineBytes);
    const isExplained = riseBytes <= (listedBytes || 0) + OVERHEAD_BYTES;
    const baselineBytes = this.#baselineMayBeJobs && !jobStart?.spawned ? this.#baselineBytes : 0;
    // Where no process's memory is given, the rise is the best that is known of the job's.
    const isJobs = Number.isNaN(listedBytes) || (!isExplained && !this.#shared && !job.pidsHidden);
    const onlyCard = job.devices.size === 1 && job.devices.has(device);
    const counted = counters
      .all()
      .filter(({ name }) => name === 'liveBytes' || name === 'reservedBytes')
      .filter(
        (counter) =>
          counter.device === device || (counter.device === null && counter.allocator === null && onlyCard),
      );
    const countedBytes = Math.max(...counted.map(({ max }) => max));
    const sampledBytes = isJobs ? riseBytes : listedBytes;
    const leastBytes = Math.max(sampledBytes, countedBytes);
    const mostBytes = Math.max(leastBytes, isExplained && !isJobs ? listedBytes : riseBytes + baselineBytes);
    return {
      device,
      basis: countedBytes > sampledBytes ? 'counter' : isJobs ? 'rise' : 'subject',
      leastBytes: toMaybe(leastBytes),
      // A log of process lists alone has no card's memory to exceed them.
      mostBytes: toMaybe(Number.isNaN(riseBytes) ? leastBytes : mostBytes),
    };
  }

  #await(usedBytes: number, strangersBytes: number): void {
    if (Number.isNaN(usedBytes)) return;
    const last = this.#pending.at(-1);
    if (last?.listsAwaited === LISTS_AWAITED && last.strangersBytes === strangersBytes) {
      last.usedBytes = Math.max(last.usedBytes, usedBytes);
    } else this.#pending.push({ usedBytes, strangersBytes, listsAwaited: LISTS_AWAITED });
  }

  #settle(count: number): void {
    for (const { usedBytes, strangersBytes } of this.#pending.splice(0, count)) {
      this.#unclaimedPeakBytes = Math.max(this.#unclaimedPeakBytes, usedBytes - strangersBytes);
    }
  }
}
