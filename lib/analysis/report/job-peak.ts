import type { MemoryCoverage } from '../../model/coverage.js';
import { isDesktop } from '../../model/desktop.js';
import { toMaybe } from '../../model/metrics.js';
import type { Usage } from '../../model/report.js';
import type { Card } from '../state/card.js';
import type { RunState } from '../state/run-state.js';
import { type Holdings, OVERHEAD_BYTES } from './job-memory.js';
import type { Tally } from './tally.js';

/** A list takes a while to read, so the first one after a row may still be older than it. */
const LISTS_AWAITED = 2;

/** How far the highest of some rows was above the baseline, and the most that strangers were listed with around then. */
interface Peak {
  riseBytes: number;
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
  #unclaimedRiseBytes = NaN;
  #usedBytes = NaN;
  /** What no listed process accounted for at the start, or the card's lowest reading since. */
  #baselineBytes = NaN;
  /** How much of that may be the job's, where its memory is not listed. */
  #jobsBaselineBytes = 0;
  /** The same, where the first list was too old to say. */
  #unsureBaselineBytes = 0;
  #listed = false;
  /** Whether the job was ever listed with its memory. In a container, a list without it then meant none. */
  #sized = false;
  #strangersBytes = 0;
  #strangersSinceRowBytes = 0;
  /** Whether a stranger whose memory is listed has shared the card: a rise may then be its spike. */
  #shared = false;
  /** Whether a stranger came whose memory is not listed, as on Windows: any rise may then be its own. */
  #joined = false;
  /** Whether anyone but the job and the desktop was listed. */
  #hasOthers = false;

  constructor(card: Card, run: RunState) {
    this.#card = card;
    this.#run = run;
  }

  addRows(from: number, to: number): void {
    const { memoryUsedBytes, peakMemoryBytes = memoryUsedBytes } = this.#card.columns ?? {};
    if (!memoryUsedBytes || !peakMemoryBytes) return;
    for (let row = from; row < to; row++) {
      const bytes = memoryUsedBytes[row] ?? NaN;
      const peakBytes = peakMemoryBytes[row] ?? NaN;
      if (!Number.isFinite(bytes)) continue;
      if (Number.isNaN(this.#baselineBytes)) this.#baselineBytes = bytes;
      const riseBytes = (Number.isFinite(peakBytes) ? peakBytes : bytes) - this.#baselineBytes;
      // A row's peak reaches back to the row before.
      this.#await(riseBytes, this.#strangersSinceRowBytes);
      this.#strangersSinceRowBytes = this.#strangersBytes;
      if (bytes < this.#baselineBytes) {
        // Others have let go, and the new low still holds whatever the job had.
        const heldBytes = Math.min(this.#usedBytes - this.#baselineBytes, this.#baselineBytes - bytes);
        this.#jobsBaselineBytes = Math.min(bytes, this.#jobsBaselineBytes + heldBytes);
        this.#baselineBytes = bytes;
      }
      this.#usedBytes = bytes;
    }
  }

  /** `isCurrent` is false for a first list that is older than the first row. */
  addList({ list, heldBytes, unlistedBytes: knownUnlistedBytes }: Holdings, isCurrent: boolean): void {
    if (!list) return;
    let listedBytes = 0;
    let strangersBytes = 0;
    let jobIsUnsized = false;
    let place = 0;
    for (const { stranger, inJob, name, preexisting } of list) {
      const memoryBytes = heldBytes[place++] ?? NaN;
      listedBytes += memoryBytes || 0;
      if (stranger) strangersBytes += memoryBytes || 0;
      const isOther = stranger && !isDesktop(name);
      this.#hasOthers ||= isOther;
      this.#shared ||= isOther && memoryBytes > 0;
      this.#joined ||= isOther && !preexisting && Number.isNaN(memoryBytes);
      this.#sized ||= inJob && memoryBytes > 0;
      jobIsUnsized ||= inJob && Number.isNaN(memoryBytes);
    }
    // With the host's PIDs nobody is known to be a stranger, so all that is listed is part of the baseline.
    if (!this.#listed && !this.#run.job.pidsForeign) {
      const leftBytes =
        isCurrent || Number.isNaN(knownUnlistedBytes) ? this.#usedBytes - listedBytes : knownUnlistedBytes;
      const unlistedBytes = Math.min(this.#baselineBytes, Math.max(0, leftBytes));
      if (!isCurrent && Number.isNaN(knownUnlistedBytes)) this.#unsureBaselineBytes = unlistedBytes;
      for (const peak of this.#pending) peak.riseBytes += this.#baselineBytes - unlistedBytes;
      this.#baselineBytes = unlistedBytes;
      if (jobIsUnsized && !this.#run.jobStart?.spawned) this.#jobsBaselineBytes = unlistedBytes;
    }
    this.#listed = true;
    this.#strangersBytes = strangersBytes;
    this.#strangersSinceRowBytes = Math.max(this.#strangersSinceRowBytes, strangersBytes);
    let due = 0;
    for (const peak of this.#pending) {
      peak.strangersBytes = Math.max(peak.strangersBytes, strangersBytes);
      if (--peak.listsAwaited === 0) due++;
    }
    this.#judgePending(due);
  }

  /** `usage` is the card's over the whole run, with the job's memory as the lists alone give it. */
  coverage({ subject, peakMemoryBytes }: Usage, { outdatedAtStart, outdatedAtEnd }: Tally): MemoryCoverage {
    const { job, jobStart, counters } = this.#run;
    const device = this.#card.index;
    if (this.#run.isSnapshot) {
      const poolBytes = Math.max(
        0,
        ...counters.all().flatMap((each) => (each.device === device ? each.max : [])),
      );
      return { device, basis: 'counter', leastBytes: poolBytes, mostBytes: null };
    }
    // One reading shows what was held, but not that it was the most.
    const isSampled = this.#card.readCount('memoryUsedBytes') > 1;
    const isApart = job.named && (jobStart?.spawned === true || (this.#listed && !job.pidsForeign));
    if (!isApart)
      return {
        device,
        basis: 'device',
        leastBytes: peakMemoryBytes,
        mostBytes: isSampled ? peakMemoryBytes : null,
      };

    // A context stays listed for as long as its process lives, so others' rises on a card without one are theirs.
    const isElsewhere = job.devices.size > 0 && !job.devices.has(device) && this.#card.processes !== null;
    const isOthers = isElsewhere && !outdatedAtEnd && (this.#hasOthers || job.pidsHidden);
    // With no list at the end, strangers may have given up what they were last listed with, and the job taken it.
    const lastRises = outdatedAtEnd && job.devices.has(device) ? this.#pending : [];
    const unsureBytes = Math.max(0, ...lastRises.map(({ riseBytes }) => riseBytes));
    const isOutdated = outdatedAtStart === true || outdatedAtEnd;

    this.#judgePending(Infinity);
    const listedBytes = isOthers ? 0 : (subject?.peakMemoryBytes ?? (isOutdated && this.#shared ? 0 : NaN));
    const riseBytes = isOthers ? 0 : Math.max(0, this.#unclaimedRiseBytes);
    const isExplained = riseBytes <= (listedBytes || 0) + (isOutdated ? 0 : OVERHEAD_BYTES);
    const baselineBytes = isOthers
      ? 0
      : this.#unsureBaselineBytes + (this.#sized ? 0 : this.#jobsBaselineBytes);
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
    const sampledBytes = !isJobs ? listedBytes : this.#joined ? 0 : riseBytes;
    const leastBytes = Math.max(sampledBytes, countedBytes);
    const mostBytes = Math.max(
      leastBytes,
      isExplained && !isJobs && !isOutdated ? listedBytes : Math.max(riseBytes, unsureBytes) + baselineBytes,
    );
    return {
      device,
      basis: countedBytes > sampledBytes ? 'counter' : isJobs ? 'rise' : 'subject',
      leastBytes: toMaybe(leastBytes),
      // A log of process lists alone has no card's memory to exceed them.
      mostBytes: isSampled ? toMaybe(Number.isNaN(riseBytes) ? leastBytes : mostBytes) : null,
    };
  }

  #await(riseBytes: number, strangersBytes: number): void {
    const last = this.#pending.at(-1);
    if (last?.listsAwaited === LISTS_AWAITED && last.strangersBytes === strangersBytes) {
      last.riseBytes = Math.max(last.riseBytes, riseBytes);
    } else this.#pending.push({ riseBytes, strangersBytes, listsAwaited: LISTS_AWAITED });
  }

  #judgePending(count: number): void {
    for (const { riseBytes, strangersBytes } of this.#pending.splice(0, count)) {
      this.#unclaimedRiseBytes = Math.max(this.#unclaimedRiseBytes || 0, riseBytes - strangersBytes);
    }
  }
}
