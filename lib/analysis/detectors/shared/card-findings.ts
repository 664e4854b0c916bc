import {
  type EvidenceByCode,
  type FindingCode,
  type Severity,
  SEVERITY_RANK,
} from '../../../model/finding.js';
import type { FindingDraft } from '../detector.js';
import type { FrameContext } from '../frame-detector.js';

/** What a detector makes of one card, for now. */
export interface CardVerdict<Evidence extends object> {
  severity: Severity;
  confidence: 'suspected' | 'confirmed';
  /** When the trouble began, and when it was last seen. */
  sinceMs: number;
  seenMs: number;
  /** How bad it is. Among equally severe cards, the worst gives the figures. */
  score: number;
  /** Cards share a finding only when this, such as a period, is within a quarter of the other's. */
  signature?: number;
  pid?: number;
  describe(devices: number[]): Pick<FindingDraft<Evidence>, 'summary' | 'evidence' | 'advice'>;
}

interface Group<Evidence extends object> {
  key: string;
  startMs: number;
  seenMs: number;
  verdicts: Map<number, CardVerdict<Evidence>>;
  /** For each card that has not recovered, how long the trouble has been gone. */
  quietMs: Map<number, number>;
}

/** Troubles that begin within this long of each other on several cards are one finding. */
const TOGETHER_MS = 60_000;
/** An open finding need meet only this share of its threshold, so that it does not flap. */
export const OPEN_SHARE = 0.5;
/** Patience multiplies a waiting time. It grows each time that a trouble returns, so that its finding does not flap. */
export const MOST_PATIENCE = 64;
const PATIENCE_FACTOR = 4;

export function morePatient(patience: number): number {
  return Math.min(MOST_PATIENCE, PATIENCE_FACTOR * patience);
}

function level({ severity, confidence }: CardVerdict<object>): number {
  return 2 * SEVERITY_RANK[severity] + (confidence === 'confirmed' ? 1 : 0);
}

/**
 * Turns verdicts on single cards into findings that do not flap. Cards with the same trouble share one, its level
 * never falls, and a card whose trouble keeps coming back must stay clear for twice as long each time.
 */
export class CardFindings<
  Code extends FindingCode,
  Evidence extends EvidenceByCode[Code] = EvidenceByCode[Code],
> {
  readonly #context: FrameContext<Code>;
  readonly #prefix: string;
  readonly #groupByCard = new Map<number, Group<Evidence>>();
  readonly #patience = new Map<number, number>();
  readonly #endedMs = new Map<number, number>();
  #groups = 0;

  constructor(context: FrameContext<Code>, prefix: string) {
    this.#context = context;
    this.#prefix = prefix;
  }

  /** The verdict in force on a card. */
  on(device: number): CardVerdict<Evidence> | undefined {
    return this.#groupByCard.size === 0 ? undefined : this.#groupByCard.get(device)?.verdicts.get(device);
  }

  raise(device: number, verdict: CardVerdict<Evidence>): void {
    verdict.sinceMs = Math.max(verdict.sinceMs, this.#endedMs.get(device) ?? -Infinity);
    const group = this.#groupByCard.get(device) ?? this.#groupFor(device, verdict);
    const before = group.verdicts.get(device);
    this.#groupByCard.set(device, group);
    this.prolong(device, verdict.seenMs);
    if (before && level(verdict) < level(before)) return;
    group.verdicts.set(device, verdict);
    if (!before || level(verdict) > level(before) || this.#context.isDue(group.key)) this.#report(group);
  }

  /** The trouble goes on, with no new figures. */
  prolong(device: number, seenMs: number): void {
    const group = this.#groupByCard.get(device);
    if (!group) return;
    group.quietMs.set(device, 0);
    group.seenMs = Math.max(group.seenMs, seenMs);
  }

  /** Counts time without the trouble, and returns true when that ends it on this card. */
  quiet(device: number, spanMs: number, neededMs: number): boolean {
    const group = this.#groupByCard.get(device);
    if (!group) return false;
    const quietMs = (group.quietMs.get(device) ?? 0) + spanMs;
    group.quietMs.set(device, quietMs);
    const patience = this.#patience.get(device) ?? 1;
    if (quietMs < neededMs * patience) return false;
    this.#patience.set(device, Math.min(MOST_PATIENCE, 2 * patience));
    this.#endedMs.set(device, group.seenMs);
    this.#leave(device, group);
    return true;
  }

  withdraw(device: number): void {
    const group = this.#groupByCard.get(device);
    if (!group) return;
    group.verdicts.delete(device);
    this.#leave(device, group);
  }

  /** Brings the figures of every open finding up to date. */
  finish(): void {
    for (const group of new Set(this.#groupByCard.values())) this.#report(group);
  }

  #groupFor(device: number, { sinceMs, seenMs, signature = 1 }: CardVerdict<object>): Group<Evidence> {
    const isAlike = (other: CardVerdict<object>): boolean =>
      Math.abs((other.signature ?? 1) - signature) <= signature / 4;
    const open = [...this.#groupByCard.values()];
    return (
      open.find(({ verdicts }) => verdicts.has(device)) ??
      open.find(
        ({ startMs, verdicts }) =>
          Math.abs(startMs - sinceMs) <= TOGETHER_MS && [...verdicts.values()].some(isAlike),
      ) ?? {
        key: `${this.#prefix}${++this.#groups}`,
        startMs: sinceMs,
        seenMs,
        verdicts: new Map(),
        quietMs: new Map(),
      }
    );
  }

  #leave(device: number, group: Group<Evidence>): void {
    this.#groupByCard.delete(device);
    group.quietMs.delete(device);
    if (group.verdicts.size === 0) {
      this.#context.withdraw(group.key);
      return;
    }
    this.#report(group);
    if (group.quietMs.size === 0) this.#context.close(group.key, group.seenMs);
  }

  #report({ key, startMs, verdicts }: Group<Evidence>): void {
    const all = [...verdicts.values()];
    const worst = all.reduce((a, b) => ((level(b) - level(a) || b.score - a.score) > 0 ? b : a));
    const devices = [...verdicts.keys()].sort((a, b) => a - b);
    const pids = [...new Set(all.flatMap(({ pid }) => pid ?? []))].sort((a, b) => a - b);
    const { severity, confidence } = worst;
    this.#context.report(key, { severity, confidence, startMs, devices, pids, ...worst.describe(devices) });
  }
}
