import type { RunState } from '../../state/run-state.js';
import { frameDetector, type FrameContext, type FrameRun } from '../frame-detector.js';
import { likelyFrameworks } from '../../../wording/frameworks.js';
import { doubtNotes, type Doubt } from '../shared/card-doubts.js';
import { rounded } from '../../series/mean.js';
import { needing } from '../shared/needs.js';
import { bondOf, crewsOf, type Crew } from './crews.js';
import { oddOneOf, type OddOne } from './odd-one.js';
import { DOUBTS, imbalanceAdvice, imbalanceSummary } from './wording.js';
import { Work, Worker, WORKING_PERCENT } from './work.js';

const WINDOW_READINGS = 3;
const LEAST_WINDOWS = 3;
/** How many standard errors of the means a gap in utilisation must span. */
const LEAST_ERRORS = 4;
/** One rank may evaluate or save for this long while the others wait. Past it, a straggler is confirmed. */
const ERRAND_MS = 60_000;
const FULL_PERCENT = 97;

/** The windows in which one card has stood out. */
interface Streak {
  odd: OddOne;
  bond: Crew['bond'];
  work: Map<Worker, Work>;
  startMs: number;
  seenMs: number;
  windows: number;
  oddMs: number;
  quietMs: number;
  told?: 'suspected' | 'confirmed';
}

class ImbalanceRun implements FrameRun {
  readonly lacks = needing('utilisation');
  readonly #context: FrameContext<'compute-imbalance'>;
  readonly #workers: Worker[] = [];
  readonly #streaks = new Map<Worker, Streak>();
  /** For each card, the longest that it stood out without being a straggler, or how long it must now stay in line. */
  readonly #errandMs = new Map<Worker, number>();
  readonly #recoveryMs = new Map<Worker, number>();
  readonly #doubts = new Map<Worker, Doubt>();
  #windowStartMs = NaN;
  #readings = 0;

  constructor(context: FrameContext<'compute-imbalance'>) {
    this.#context = context;
  }

  frame(run: RunState): void {
    if (run.cards.length < 2) return;
    let read = false;
    for (const card of run.cards) read = (this.#workers[card.slot] ??= new Worker(card)).add(run) || read;
    if (Number.isNaN(this.#windowStartMs)) this.#windowStartMs = run.timeMs;
    if (!read || ++this.#readings < WINDOW_READINGS) return;
    if (run.timeMs - this.#windowStartMs < this.#context.thresholds.loadWindowMs) return;
    this.#judge(run.timeMs);
    for (const { window } of this.#workers) window.clear();
    this.#windowStartMs = run.timeMs;
    this.#readings = 0;
  }

  finish(): void {
    for (const streak of this.#streaks.values()) if (streak.told) this.#report(streak);
  }

  undecided(): ReturnType<typeof doubtNotes> {
    const cards = this.#workers.map((worker) => ({
      index: worker.card.index,
      doubt: () => (worker.everRead ? this.#doubts.get(worker) : DOUBTS.unmeasured),
    }));
    return doubtNotes('compute-imbalance', cards);
  }

  #judge(nowMs: number): void {
    const workers = this.#workers.filter(
      ({ window, lead }) => window.utilization.value >= WORKING_PERCENT || (lead && window.readings > 0),
    );
    if (this.#mayDiffer(workers)) {
      for (const crew of crewsOf(workers)) {
        const odd = oddOneOf(crew.workers, this.#context.thresholds.stragglerGapPercent);
        if (odd) this.#extend(crew, odd, nowMs);
        else if (crew.workers.every(isFullWithoutPower)) this.#doubt(crew, DOUBTS.spinning);
      }
    }
    for (const streak of this.#streaks.values()) if (streak.seenMs < nowMs) this.#quiet(streak, nowMs);
  }

  /** Spares the sorting in the usual case, where every card does much the same. */
  #mayDiffer(workers: Worker[]): boolean {
    const first = workers[0];
    if (!first || workers.length < 2) return false;
    const share = this.#context.thresholds.stragglerGapPercent / 300;
    const differs = (a: number, b: number): boolean => Math.abs(a - b) > share * b;
    return workers.some(
      (worker) =>
        Math.abs(worker.window.utilization.value - first.window.utilization.value) > 100 * share ||
        differs(worker.window.watts.value, first.window.watts.value) ||
        differs(worker.limitWatts, first.limitWatts) ||
        differs(worker.window.clockMhz.value, first.window.clockMhz.value) ||
        (isFullWithoutPower(worker) && !this.#doubts.has(worker)),
    );
  }

  #doubt({ workers }: Pick<Crew, 'workers'>, doubt: Doubt): void {
    for (const worker of workers) this.#doubts.set(worker, doubt);
  }

  #extend(crew: Crew, odd: OddOne, nowMs: number): void {
    const bond = bondOf(crew, odd);
    const streak = this.#streaks.get(odd.worker) ?? {
      odd,
      bond,
      work: new Map<Worker, Work>(),
      startMs: this.#windowStartMs,
      seenMs: nowMs,
      windows: 0,
      oddMs: 0,
      quietMs: 0,
    };
    this.#streaks.set(odd.worker, streak);
    Object.assign(streak, { odd, bond, seenMs: nowMs, quietMs: 0 });
    streak.windows++;
    streak.oddMs += odd.worker.window.utilization.weight;
    for (const worker of crew.workers) {
      const work = streak.work.get(worker) ?? new Work();
      work.merge(worker.window);
      streak.work.set(worker, work);
    }

    const neededMs = Math.max(
      this.#context.thresholds.stragglerMs,
      2 * (this.#errandMs.get(odd.worker) ?? 0),
    );
    if (!streak.told && (streak.windows < LEAST_WINDOWS || streak.oddMs < neededMs || !isBeyondNoise(streak)))
      return;
    if (!streak.told && bond === 'unknown') {
      this.#doubt(crew, DOUBTS.strangers);
      return;
    }
    if (streak.told !== confidenceOf(streak) || this.#context.isDue(keyOf(streak))) this.#report(streak);
  }

  #quiet(streak: Streak, nowMs: number): void {
    const { worker } = streak.odd;
    const windowMs = nowMs - this.#windowStartMs;
    const recoveryMs =
      this.#recoveryMs.get(worker) ?? Math.max(this.#context.thresholds.recoveryMs, 3 * windowMs);
    streak.quietMs += windowMs;
    // Before it is reported, a streak survives one odd window in four.
    const allowedMs = streak.told ? recoveryMs : Math.min(recoveryMs, streak.oddMs / 3);
    if (streak.quietMs < allowedMs) return;
    this.#streaks.delete(worker);
    if (!streak.told) return;
    if (streak.oddMs < ERRAND_MS && worker.window.utilization.value >= WORKING_PERCENT) {
      this.#errandMs.set(worker, streak.oddMs);
      this.#context.withdraw(keyOf(streak));
      return;
    }
    this.#recoveryMs.set(worker, Math.min(2 * recoveryMs, 64 * this.#context.thresholds.recoveryMs));
    this.#report(streak);
    this.#context.close(keyOf(streak), streak.seenMs);
  }

  #report(streak: Streak): void {
    const { odd, work, startMs } = streak;
    const cards = [...work]
      .map(([{ card }, { utilization, watts, clockMhz }]) => ({
        index: card.index,
        utilizationPercent: rounded(utilization.value) ?? 0,
        powerWatts: rounded(watts.value),
        smClockMhz: rounded(Math.round(clockMhz.value)),
      }))
      .sort((a, b) => a.index - b.index);
    const evidence = { straggler: odd.worker.card.index, pattern: odd.pattern, cards };
    const { lead } = odd.worker;
    for (const worker of work.keys()) this.#doubts.delete(worker);
    streak.told = confidenceOf(streak);
    this.#context.report(keyOf(streak), {
      severity: 'warning',
      confidence: streak.told,
      devices: cards.map(({ index }) => index),
      pids: lead && [lead.pid],
      startMs,
      summary: imbalanceSummary(evidence, streak.bond === 'certain'),
      evidence,
      advice: imbalanceAdvice(evidence, likelyFrameworks([lead?.name ?? null])),
    });
  }
}

function keyOf({ odd }: Streak): string {
  return `gpu${odd.worker.card.index}`;
}

function confidenceOf({ told, bond, oddMs }: Streak): 'suspected' | 'confirmed' {
  return told === 'confirmed' || (bond === 'certain' && oddMs >= ERRAND_MS) ? 'confirmed' : 'suspected';
}

function isFullWithoutPower({ window }: Worker): boolean {
  return window.utilization.value >= FULL_PERCENT && window.watts.weight === 0;
}

/** Cards that take turns, sampled coarsely, can differ for a while by chance. */
function isBeyondNoise({ odd, work }: Streak): boolean {
  const own = work.get(odd.worker);
  if (!own || !odd.byUtilization) return true;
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
  start: (context) => new ImbalanceRun(context),
});
