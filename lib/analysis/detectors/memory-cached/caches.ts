import type { MemoryCachedEvidence } from '../../../model/memory-evidence.js';
import * as words from '../../../wording/memory-cached.js';
import { type Holder, pidsOf } from '../../state/holder.js';
import { areRanks, ARRIVAL_MS } from '../../state/ranks.js';
import type { FindingDraft } from '../detector.js';
import type { FrameContext } from '../frame-detector.js';

/** One finding: the plateaus of one job, a card each. */
interface Cache {
  key: string;
  startMs: number;
  /** Those that have freed their memory are kept, so that the finding ends with all of its cards. */
  plateaus: Map<Holder, MemoryCachedEvidence>;
}

/** Whose memory a finding or a note is about. One that names no card, or no process, may be about any. */
export interface Claim {
  devices: readonly number[];
  pids: readonly number[];
}

export function sharesMemory(a: Claim, b: Claim): boolean {
  const meet = (some: readonly number[], others: readonly number[]): boolean =>
    some.length === 0 || others.length === 0 || some.some((each) => others.includes(each));
  return meet(a.devices, b.devices) && meet(a.pids, b.pids);
}

/** Processes that may be ranks are one job if their memory rose together. The named job's, or one process's, need not have. */
function isOneJob({ process: a }: Holder, { process: b }: Holder, apartMs: number): boolean {
  if (!a || !b) return a === b && apartMs <= ARRIVAL_MS;
  return areRanks(a, b) !== false && (a.inJob || a.pid === b.pid || apartMs <= ARRIVAL_MS);
}

function describe({ startMs, plateaus }: Cache): FindingDraft<MemoryCachedEvidence> {
  const [largest, evidence] = [...plateaus].reduce((a, b) => (b[1].heldBytes > a[1].heldBytes ? b : a));
  const holders = [...plateaus.keys()].sort((a, b) => a.card.index - b.card.index);
  return {
    severity: 'info',
    confidence: evidence.liveBytes === null ? 'suspected' : 'confirmed',
    devices: holders.map(({ card }) => card.index),
    pids: pidsOf(holders),
    startMs,
    evidence,
    ...words.finding(evidence, largest, holders),
  };
}

/** Gathers holders' plateaus into findings, so that a job on eight cards is explained once. */
export class Caches {
  readonly #context: FrameContext<'memory-cached'>;
  readonly #byHolder = new Map<Holder, Cache>();
  #made = 0;

  constructor(context: FrameContext<'memory-cached'>) {
    this.#context = context;
  }

  hold(holder: Holder, roseMs: number, evidence: MemoryCachedEvidence): void {
    const cache = this.#byHolder.get(holder) ??
      this.#cacheOfRanks(holder, roseMs) ?? { key: `${this.#made++}`, startMs: roseMs, plateaus: new Map() };
    this.#byHolder.set(holder, cache);
    cache.startMs = Math.min(cache.startMs, roseMs);
    cache.plateaus.set(holder, evidence);
    this.#context.report(cache.key, describe(cache));
  }

  /** It gave the memory back, or exited. */
  release(holder: Holder, endMs?: number): void {
    const cache = this.#byHolder.get(holder);
    this.#byHolder.delete(holder);
    if (cache && ![...this.#byHolder.values()].includes(cache)) this.#context.close(cache.key, endMs);
  }

  /** It was no cache after all. */
  withdraw(holder: Holder): void {
    const cache = this.#byHolder.get(holder);
    if (!cache) return;
    cache.plateaus.delete(holder);
    if (cache.plateaus.size > 0) this.#context.report(cache.key, describe(cache));
    else this.#context.withdraw(cache.key);
    this.release(holder);
  }

  /** Withdraws all that has been said of some memory, in findings that have closed too. */
  withdrawAll(isWrong: (claim: Claim) => boolean): void {
    for (const { key, plateaus, startMs } of new Set(this.#byHolder.values())) {
      for (const holder of plateaus.keys())
        if (isWrong({ devices: [holder.card.index], pids: pidsOf([holder]) })) plateaus.delete(holder);
      if (plateaus.size > 0) this.#context.report(key, describe({ key, plateaus, startMs }));
      else this.#context.withdraw(key);
    }
    this.#context.withdrawClosed(isWrong);
  }

  #cacheOfRanks(holder: Holder, roseMs: number): Cache | undefined {
    for (const [other, cache] of this.#byHolder) {
      if (!isOneJob(holder, other, Math.abs(roseMs - cache.startMs))) continue;
      if (![...cache.plateaus.keys()].some(({ card }) => card === holder.card)) return cache;
    }
    return undefined;
  }
}
