import { type Note, note } from '../../../model/note.js';
import * as words from '../../../wording/memory-imbalance.js';
import { type Holder, pidsOf } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import { frameDetector, MEMORY_METRICS } from '../frame-detector.js';
import { BuiltInRun } from '../shared/built-in-run.js';
import { EXPLAINING_SHARE, MemoryGrowth } from '../shared/memory-growth.js';
import { needing } from '../shared/needs.js';
import { CardActivity } from './activity.js';
import { type JobCards, jobsByActivity, jobsByProcess } from './jobs.js';
import { evidenceOf, findSkew, isUnderThreshold, type MemoryLoad, type Skew } from './skew.js';

/** A skew, from when it was first seen. */
interface Episode {
  key: string;
  skew: Skew;
  /** What identifies the job from one check to the next: its main process on the heaviest card, or that card. */
  anchor: Holder;
  sinceMs: number;
  lastMs: number;
  checks: number;
  open?: boolean;
  confirmed?: boolean;
}

function anchorOf({ heaviest: { holders, activity } }: Skew): Holder {
  return holders.reduce((a, b) => (b.bytes > a.bytes ? b : a), holders[0] ?? activity.card.rest);
}

function includes(job: JobCards, anchor: Holder): boolean {
  return job.shares.some(
    ({ activity, holders }) => activity.card === anchor.card && (!anchor.process || holders.includes(anchor)),
  );
}

class MemoryImbalanceRun extends BuiltInRun<'memory-imbalance'> {
  readonly lacks = needing('memory');
  readonly #activities: CardActivity[] = [];
  readonly #growth = MemoryGrowth.of(this.run, this.thresholds);
  readonly #episodes = new Set<Episode>();
  /** How often a job's skew has come and gone: each time, the next must last longer. */
  readonly #endings = new WeakMap<Holder, number>();
  #jobsByProcess: JobCards[] = [];
  #jobsByActivity: JobCards[] = [];
  /** What the jobs were worked out from, by card. */
  readonly #grouped: { holders: readonly Holder[]; takenMs: number }[] = [];
  #largeHolders = 0;
  #undecided: Skew | undefined;
  #rememberAtMs = -Infinity;
  #checkAtMs = -Infinity;

  frame(run: RunState): void {
    const { cards } = run;
    if (cards.length < 2) return;
    this.#growth.advance();
    const { imbalanceMs } = this.thresholds;
    const remember = run.frame.rows > 0 && run.timeMs >= this.#rememberAtMs;
    if (remember) this.#rememberAtMs = run.timeMs + imbalanceMs / 15;
    for (const card of cards) {
      const activity = (this.#activities[card.slot] ??= new CardActivity(card));
      activity.advance(run);
      if (remember) activity.remember();
    }
    if (run.timeMs < this.#checkAtMs) return;
    const ageMs = run.timeMs - run.startMs;
    this.#checkAtMs = run.timeMs + Math.min(Math.max(imbalanceMs / 13, ageMs / 100), imbalanceMs / 2.1);
    this.#regroup();
    this.#check(run.timeMs);
  }

  finish(): void {
    if (this.#episodes.size > 0) this.#growth.finish();
    for (const episode of this.#episodes) if (episode.open) this.#report(episode);
  }

  undecided(): Note[] {
    if (!this.#undecided) return [];
    const devices = this.#undecided.loads.map(({ device }) => device);
    return [note('memory-imbalance', words.maybeSeparateJobs(evidenceOf(this.#undecided)), devices)];
  }

  #regroup(): void {
    let [processesChanged, cardsChanged] = [false, false];
    const { contextMaxBytes } = this.thresholds;
    let largeHolders = 0;
    for (const { card, takenMs } of this.#activities) {
      for (const { bytes } of card.holders) if (bytes > contextMaxBytes) largeHolders++;
      const before = this.#grouped[card.slot];
      if (before?.holders === card.holders && Object.is(before.takenMs, takenMs)) continue;
      processesChanged ||= before?.holders !== card.holders;
      cardsChanged = true;
      this.#grouped[card.slot] = { holders: card.holders, takenMs };
    }
    if (processesChanged || largeHolders !== this.#largeHolders)
      this.#jobsByProcess = jobsByProcess(this.#activities, contextMaxBytes);
    this.#largeHolders = largeHolders;
    if (cardsChanged) this.#jobsByActivity = jobsByActivity(this.#activities, this.run.frame.spanMs);
  }

  #check(nowMs: number): void {
    const { thresholds } = this;
    const unmatched = new Set(this.#episodes);
    for (const job of [...this.#jobsByProcess, ...this.#jobsByActivity]) {
      const episode = [...unmatched].find(({ anchor }) => includes(job, anchor));
      if (episode) unmatched.delete(episode);
      const skew = findSkew(job, thresholds, episode?.open ? 0.6 : 1);
      if (skew) this.#extend(episode, skew, nowMs);
      else if (episode) this.#miss(episode, nowMs, true);
    }
    for (const episode of unmatched) this.#miss(episode, nowMs, false);
  }

  #extend(before: Episode | undefined, skew: Skew, nowMs: number): void {
    const anchor = anchorOf(skew);
    // Skew that moves from card to card is momentary, and so is that of a model still being loaded.
    const moved =
      before &&
      !before.confirmed &&
      (!stillHeavy(before.skew, skew) || (!before.open && isLoading(before.skew, skew)));
    if (moved) {
      this.#episodes.delete(before);
      this.context.withdraw(before.key);
    }
    const episode: Episode =
      before && !moved
        ? before
        : { key: `${anchor.key}@${nowMs}`, skew, anchor, sinceMs: nowMs, lastMs: nowMs, checks: 0 };
    this.#episodes.add(episode);
    if (!isUnderThreshold(skew, this.thresholds)) episode.skew = skew;
    episode.lastMs = nowMs;
    const waitMs = this.thresholds.imbalanceMs * 4 ** (this.#endings.get(episode.anchor) ?? 0);
    if (++episode.checks < 3 || nowMs - episode.sinceMs < waitMs) return;
    if (skew.undecided && !episode.open) {
      this.#undecided = skew;
      return;
    }
    const confirms = skew.certain && !episode.confirmed;
    episode.confirmed ||= skew.certain;
    episode.open = true;
    if (confirms || this.context.isDue(episode.key)) this.#report(episode);
  }

  /** The skew was not there at this check: either the job has evened out, or it has ended. */
  #miss(episode: Episode, nowMs: number, jobGoesOn: boolean): void {
    const { memoryClearMs, imbalanceMs } = this.thresholds;
    const lastedMs = episode.lastMs - episode.sinceMs;
    if (episode.open && jobGoesOn && nowMs - episode.lastMs < Math.max(memoryClearMs, lastedMs / 4)) return;
    this.#episodes.delete(episode);
    if (!episode.open) return;
    if (jobGoesOn)
      this.#endings.set(episode.anchor, Math.min(3, (this.#endings.get(episode.anchor) ?? 0) + 1));
    if (jobGoesOn && lastedMs < 5 * imbalanceMs) {
      // One rank was merely ahead of the others.
      this.context.withdraw(episode.key);
      return;
    }
    this.#report(episode);
    this.context.close(episode.key, episode.lastMs);
  }

  /** Whether the heaviest card is so because it has leaked more than the lightest. */
  #isFromLeak({ cause, heaviest, lightest, excessBytes }: Skew): boolean {
    const leakedBytes = ({ activity, holders }: MemoryLoad): number =>
      this.#growth.leaks
        .filter(({ holder }) => holder && (holder === activity.card.rest || holders.includes(holder)))
        .reduce((sum, { evidence }) => sum + evidence.grownBytes, 0);
    return (
      cause !== 'stray-contexts' &&
      leakedBytes(heaviest) - leakedBytes(lightest) >= EXPLAINING_SHARE * excessBytes
    );
  }

  #report({ key, skew, sinceMs, confirmed }: Episode): void {
    const { loads, heaviest, certain } = skew;
    const isFromLeak = this.#isFromLeak(skew);
    const evidence = evidenceOf(isFromLeak ? { ...skew, cause: 'uneven-split' } : skew);
    const holders = loads.flatMap((load) => load.holders);
    this.context.report(key, {
      severity: 'warning',
      confidence: confirmed ? 'confirmed' : 'suspected',
      devices: [heaviest, ...loads.filter((load) => load !== heaviest)].map(({ device }) => device),
      pids: pidsOf(holders),
      startMs: sinceMs,
      evidence: isFromLeak ? { ...evidence, fromLeak: true } : evidence,
      ...(isFromLeak ? words.fromLeak(evidence) : words.finding(evidence, holders, certain)),
    });
  }
}

/** Whether the card that was heaviest is still nearer the top than the bottom. */
function stillHeavy(before: Skew, { loads, heaviest, lightest }: Skew): boolean {
  const { device } = before.heaviest;
  const bytes = loads.find((load) => load.device === device)?.bytes ?? 0;
  return device === heaviest.device || bytes > (heaviest.bytes + lightest.bytes) / 2;
}

function isLoading(before: Skew, now: Skew): boolean {
  const totalOf = ({ loads }: Skew): number => loads.reduce((sum, { bytes }) => sum + bytes, 0);
  return now.loads.every(({ activity }) => activity.works === false) && totalOf(now) > totalOf(before);
}

/** One job that holds much more on one of its cards than on another. */
export const memoryImbalance = frameDetector({
  code: 'memory-imbalance',
  metrics: MEMORY_METRICS,
  start: (context) => new MemoryImbalanceRun(context),
});
