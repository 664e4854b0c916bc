import type { Note } from '../../../model/note.js';
import type { OpenQuestion } from '../../../wording/cards.js';
import * as words from '../../../wording/compute-imbalance.js';
import { rounded } from '../../series/mean.js';
import type { Card } from '../../state/card.js';
import type { Certainty } from '../../state/ranks.js';
import type { RunState } from '../../state/run-state.js';
import { frameDetector } from '../frame-detector.js';
import { BuiltInRun } from '../shared/built-in-run.js';
import { MOST_PATIENCE } from '../shared/card-findings.js';
import { needing } from '../shared/needs.js';
import { questionNotes } from '../shared/open-questions.js';
import { ACTIVE_PERCENT, CardWork, WorkMeans } from './card-work.js';
import { type CardGroup, certaintyOf, groupByJob } from './jobs.js';
import { findStraggler, SPINNING_PERCENT, type Straggler } from './straggler.js';

const WINDOW_READINGS = 3;
const LEAST_WINDOWS = 3;
/** How many standard errors of the means a gap in utilisation must span. */
const LEAST_ERRORS = 4;
/** One rank may evaluate or save for this long while the others wait. Past it, a straggler is confirmed. */
const SOLO_WORK_MS = 60_000;
const FULL_PERCENT = 97;

/** The windows in which one card has stood out. */
interface Streak {
  straggler: Straggler;
  certainty: Certainty;
  work: Map<CardWork, WorkMeans>;
  startMs: number;
  seenMs: number;
  windows: number;
  straggledMs: number;
  quietMs: number;
  reported?: 'suspected' | 'confirmed';
}

class ComputeImbalanceRun extends BuiltInRun<'compute-imbalance'> {
  readonly lacks = needing('utilisation');
  readonly #byCard: CardWork[] = [];
  readonly #streaks = new Map<CardWork, Streak>();
  /** For each card, how long its last withdrawn finding lasted: the next must last twice as long. */
  readonly #withdrawnMs = new Map<CardWork, number>();
  /** For each card, how long it must match the others before its finding closes. */
  readonly #recoveryMs = new Map<CardWork, number>();
  readonly #questions = new Map<Card, OpenQuestion>();
  #windowStartMs = NaN;
  #readings = 0;

  frame(run: RunState): void {
    if (run.cards.length < 2) return;
    let read = false;
    for (const card of run.cards) read = (this.#byCard[card.slot] ??= new CardWork(card)).add(run) || read;
    if (Number.isNaN(this.#windowStartMs)) this.#windowStartMs = run.timeMs;
    if (!read || ++this.#readings < WINDOW_READINGS) return;
    if (run.timeMs - this.#windowStartMs < this.thresholds.loadWindowMs) return;
    this.#judge(run.timeMs);
    for (const { window } of this.#byCard) window.fade(0);
    this.#windowStartMs = run.timeMs;
    this.#readings = 0;
  }

  finish(): void {
    for (const streak of this.#streaks.values()) if (streak.reported) this.#report(streak);
  }

  undecided(): Note[] {
    const cards = this.#byCard.map(({ card }) => card);
    return questionNotes('compute-imbalance', cards, (card) =>
      Number.isNaN(card.load.timeMs) ? words.UNDECIDED.unmeasured : this.#questions.get(card),
    );
  }

  #judge(nowMs: number): void {
    const members = this.#byCard.filter(
      ({ percent, window, mainProcess }) =>
        percent >= ACTIVE_PERCENT || (mainProcess && window.readings.weight > 0),
    );
    if (this.#mayDiffer(members)) {
      for (const group of groupByJob(members)) {
        const straggler = findStraggler(group.members, this.thresholds.stragglerGapPercent);
        if (straggler) this.#extend(group, straggler, nowMs);
        else if (group.members.every(isFullWithoutPower)) this.#leaveOpen(group, words.UNDECIDED.spinning);
      }
    }
    for (const streak of this.#streaks.values()) if (streak.seenMs < nowMs) this.#quiet(streak, nowMs);
  }

  /** Spares the sorting in the usual case, where every card does much the same. */
  #mayDiffer(members: CardWork[]): boolean {
    const first = members[0];
    if (!first || members.length < 2) return false;
    const share = this.thresholds.stragglerGapPercent / 300;
    const differs = (a: number, b: number): boolean => Math.abs(a - b) > share * b;
    return members.some(
      (member) =>
        Math.abs(member.percent - first.percent) > 100 * share ||
        differs(member.window.watts.value, first.window.watts.value) ||
        differs(member.limitWatts, first.limitWatts) ||
        differs(member.window.clockMhz.value, first.window.clockMhz.value) ||
        (isFullWithoutPower(member) && !this.#questions.has(member.card)),
    );
  }

  #leaveOpen({ members }: CardGroup, question: OpenQuestion): void {
    for (const { card } of members) this.#questions.set(card, question);
  }

  #extend(group: CardGroup, straggler: Straggler, nowMs: number): void {
    const certainty = certaintyOf(group, straggler);
    const streak = this.#streaks.get(straggler.member) ?? {
      straggler,
      certainty,
      work: new Map<CardWork, WorkMeans>(),
      startMs: this.#windowStartMs,
      seenMs: nowMs,
      windows: 0,
      straggledMs: 0,
      quietMs: 0,
    };
    this.#streaks.set(straggler.member, streak);
    Object.assign(streak, { straggler, certainty, seenMs: nowMs, quietMs: 0 });
    streak.windows++;
    streak.straggledMs += straggler.member.window.utilization.weight;
    for (const member of group.members) {
      const work = streak.work.get(member) ?? new WorkMeans();
      work.merge(member.window);
      streak.work.set(member, work);
    }

    if (!streak.reported && !this.#isLasting(streak)) return;
    if (!streak.reported && certainty === 'possible') this.#leaveOpen(group, words.UNDECIDED.separateJobs);
    else if (streak.reported !== confidenceOf(streak) || this.context.isDue(keyOf(streak)))
      this.#report(streak);
  }

  #isLasting(streak: Streak): boolean {
    const withdrawnMs = this.#withdrawnMs.get(streak.straggler.member) ?? 0;
    const neededMs = Math.max(this.thresholds.stragglerMs, 2 * withdrawnMs);
    return streak.windows >= LEAST_WINDOWS && streak.straggledMs >= neededMs && isBeyondNoise(streak);
  }

  #quiet(streak: Streak, nowMs: number): void {
    const { member } = streak.straggler;
    const windowMs = nowMs - this.#windowStartMs;
    const recoveryMs = this.#recoveryMs.get(member) ?? Math.max(this.thresholds.recoveryMs, 3 * windowMs);
    streak.quietMs += windowMs;
    // Before it is reported, a streak survives one window in four without a straggler.
    const allowedMs = streak.reported ? recoveryMs : Math.min(recoveryMs, streak.straggledMs / 3);
    if (streak.quietMs < allowedMs) return;
    this.#streaks.delete(member);
    if (!streak.reported) return;
    if (streak.straggledMs < SOLO_WORK_MS && member.percent >= ACTIVE_PERCENT) {
      this.#withdrawnMs.set(member, streak.straggledMs);
      this.context.withdraw(keyOf(streak));
      return;
    }
    this.#recoveryMs.set(member, Math.min(2 * recoveryMs, MOST_PATIENCE * this.thresholds.recoveryMs));
    this.#report(streak);
    this.context.close(keyOf(streak), streak.seenMs);
  }

  #report(streak: Streak): void {
    const { straggler, work, startMs } = streak;
    const cards = [...work]
      .map(([{ card }, { utilization, watts, clockMhz }]) => ({
        index: card.index,
        utilizationPercent: rounded(utilization.value) ?? 0,
        powerWatts: rounded(watts.value),
        smClockMhz: rounded(Math.round(clockMhz.value)),
      }))
      .sort((a, b) => a.index - b.index);
    const evidence = { straggler: straggler.member.card.index, pattern: straggler.pattern, cards };
    const { mainProcess } = straggler.member;
    for (const { card } of work.keys()) this.#questions.delete(card);
    streak.reported = confidenceOf(streak);
    this.context.report(keyOf(streak), {
      severity: 'warning',
      confidence: streak.reported,
      devices: cards.map(({ index }) => index),
      pids: mainProcess && [mainProcess.pid],
      startMs,
      evidence,
      ...words.finding(evidence, {
        isOneJob: streak.certainty === 'certain',
        allSpinning: cards.every(({ utilizationPercent }) => utilizationPercent >= SPINNING_PERCENT),
        processName: mainProcess?.name ?? null,
      }),
    });
  }
}

function keyOf({ straggler }: Streak): string {
  return `gpu${straggler.member.card.index}`;
}

function confidenceOf({ reported, certainty, straggledMs }: Streak): 'suspected' | 'confirmed' {
  return reported === 'confirmed' || (certainty === 'certain' && straggledMs >= SOLO_WORK_MS)
    ? 'confirmed'
    : 'suspected';
}

function isFullWithoutPower({ percent, window }: CardWork): boolean {
  return percent >= FULL_PERCENT && window.watts.weight === 0;
}

/** Cards that take turns, sampled coarsely, can differ for a while by chance. */
function isBeyondNoise({ straggler, work }: Streak): boolean {
  const own = work.get(straggler.member);
  if (!own || !straggler.byUtilization) return true;
  const peers = [...work.values()].filter((other) => other !== own);
  const clear = peers.filter(
    (peer) =>
      Math.abs(peer.utilization.value - own.utilization.value) >=
      LEAST_ERRORS * Math.sqrt(peer.uncertainty + own.uncertainty),
  );
  return 2 * clear.length >= peers.length;
}

/** One card that a job's others keep waiting for. */
export const computeImbalance = frameDetector({
  code: 'compute-imbalance',
  metrics: [
    'utilizationPercent',
    'powerWatts',
    'powerLimitWatts',
    'smClockMhz',
    'memoryUsedBytes',
    'processes',
  ],
  start: (context) => new ComputeImbalanceRun(context),
});
