import type { MemoryCachedEvidence } from '../../../model/memory-evidence.js';
import { formatBytes } from '../../../model/units.js';
import { cardList } from '../../../wording/cards.js';
import { adviseHolders, nameHolder } from '../../../wording/holders.js';
import type { Holder } from '../../state/holder.js';
import { areRanks, ARRIVAL_MS } from '../../state/ranks.js';
import type { FindingDraft } from '../detector.js';
import type { FrameContext } from '../frame-detector.js';

export type CachedContext = FrameContext<'memory-cached'>;

/** One finding: the plateaus of one job, a card each. */
interface Cache {
  key: string;
  startMs: number;
  /** Those that have let go stay, so that the finding ends with all of its cards. */
  plateaus: Map<Holder, MemoryCachedEvidence>;
}

/** Ranks fill their caches together, unless they are the named job's, or one process. */
function isOneJob({ process: a }: Holder, { process: b }: Holder, apartMs: number): boolean {
  if (!a || !b) return a === b && apartMs <= ARRIVAL_MS;
  return areRanks(a, b) !== false && (a.inJob || a.pid === b.pid || apartMs <= ARRIVAL_MS);
}

function describe({ startMs, plateaus }: Cache): FindingDraft<MemoryCachedEvidence> {
  const [largest, evidence] = [...plateaus].reduce((a, b) => (b[1].heldBytes > a[1].heldBytes ? b : a));
  const { risenBytes, heldBytes, liveBytes, filledCard } = evidence;
  const holders = [...plateaus.keys()].sort((a, b) => a.card.index - b.card.index);
  const devices = holders.map(({ card }) => card.index);
  const [who, upTo] =
    holders.length > 1 ? [`Memory on ${cardList(devices)}`, 'up to '] : [nameHolder(largest), ''];
  const live = liveBytes === null ? '' : `, of which ${formatBytes(liveBytes)} is live`;
  const like =
    liveBytes === null
      ? "the model plus its allocator's cache or pool"
      : "the allocator's cache or pool on top";
  const verdict =
    filledCard && liveBytes === null
      ? `this may be ${like}, which returns when the process exits, but it stopped only at a full card, as a leak would too`
      : `this looks like ${like}, not a leak, and returns when the process exits`;
  return {
    severity: 'info',
    confidence: liveBytes === null ? 'suspected' : 'confirmed',
    devices,
    pids: [...new Set(holders.flatMap(({ process }) => process?.pid ?? []))],
    startMs,
    summary: `${who} rose by ${upTo}${formatBytes(risenBytes)} and levelled at ${upTo}${formatBytes(heldBytes)}${upTo && ' a card'}${live}: ${verdict}.`,
    evidence,
    advice: [
      'Nothing needs fixing unless something else needs the card: the allocator keeps freed blocks for reuse, so this figure is not what the model needs.',
      ...adviseHolders('limit-pool', largest.process ? [largest] : largest.card.holders),
    ],
  };
}

/** Gathers holders' plateaus into findings, so that a job on eight cards is explained once. */
export class Caches {
  readonly #context: CachedContext;
  readonly #byHolder = new Map<Holder, Cache>();
  #made = 0;

  constructor(context: CachedContext) {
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

  #cacheOfRanks(holder: Holder, roseMs: number): Cache | undefined {
    for (const [other, cache] of this.#byHolder) {
      if (!isOneJob(holder, other, Math.abs(roseMs - cache.startMs))) continue;
      if (![...cache.plateaus.keys()].some(({ card }) => card === holder.card)) return cache;
    }
    return undefined;
  }
}
