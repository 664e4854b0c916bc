import { toMaybe } from '../../../model/metrics.js';
import { type Note, note } from '../../../model/note.js';
import * as words from '../../../wording/leak.js';
import { Floor } from '../../series/floor.js';
import { FEWEST_STEPS, isAlike } from '../../series/ramp.js';
import { outlasts, SETTLED_FACTOR } from '../../series/settling.js';
import type { Card } from '../../state/card.js';
import { type Holder, pidsOf, WORKING_PERCENT } from '../../state/holder.js';
import { withoutNumbers } from '../../state/ranks.js';
import type { RunState } from '../../state/run-state.js';
import type { Thresholds } from '../thresholds.js';
import { isMature, type Leak, type LeakChange, NO_AGENT } from './memory-series.js';

/** The processes of one program on one card. */
class Program {
  readonly key: string;
  /** The oldest first. */
  members: Holder[] = [];
  /** The floors of their number, and of their memory or else the card's. */
  readonly count = new Floor();
  readonly memory = new Floor();
  /** Those that came one after another, are alike and have stayed. */
  pile: Holder[] = [];
  /** Most of them had nothing to do when the latest came, so it was not more work that called for it. */
  idle = false;
  leak: Leak | undefined;
  undecided = false;

  constructor(key: string) {
    this.key = key;
  }
}

interface CardPrograms {
  card: Card;
  holders: readonly Holder[];
  programs: Map<string, Program>;
  /** Those with a pile. */
  piling: Program[];
  judgeAtMs: number;
}

/** Those that hold much the same as the middle one. Where that is not given, each holds what the card gained with it. */
function alikeAmong(holders: Holder[], memory: Floor): Holder[] {
  const sizes = holders.map(
    (holder, place) =>
      holder.bytes ||
      memory.riseBetween(arrivalMs(holders[place - 1]) || arrivalMs(holder) - 1, arrivalMs(holder)),
  );
  const middleBytes = sizes.toSorted((a, b) => a - b)[sizes.length >> 1] ?? NaN;
  return holders.filter((_, place) => isAlike(sizes[place] ?? NaN, middleBytes));
}

/** Memory that leaks as processes: the number of one program's has a floor that keeps rising. */
export class ProcessPiles {
  readonly #run: RunState;
  readonly #thresholds: Thresholds;
  readonly #onChange: (change: LeakChange) => void;
  readonly #cards: CardPrograms[] = [];

  constructor(run: RunState, thresholds: Thresholds, onChange: (change: LeakChange) => void) {
    this.#run = run;
    this.#thresholds = thresholds;
    this.#onChange = onChange;
  }

  observe(card: Card): void {
    const state = (this.#cards[card.slot] ??= {
      card,
      holders: [],
      programs: new Map(),
      piling: [],
      judgeAtMs: 0,
    });
    const changed = card.holders !== state.holders;
    if (changed) this.#regroup(state);
    if (state.piling.length === 0 || (!changed && this.#run.timeMs < state.judgeAtMs)) return;
    state.judgeAtMs = this.#run.timeMs + this.#thresholds.updateEveryMs;
    for (const program of state.piling) this.#judge(card, program);
  }

  undecided(): Note[] {
    return this.#cards.flatMap(({ card: { index }, piling }) =>
      piling.flatMap(({ undecided, pile }) => {
        const pids = pidsOf(pile);
        const name = pile[0]?.process?.name ?? null;
        return undecided ? note('leak', words.maybePilingUp(index, name, pids), [index], pids) : [];
      }),
    );
  }

  #regroup(state: CardPrograms): void {
    const { card, programs } = state;
    const { timeMs } = this.#run;
    state.holders = card.holders;
    for (const program of programs.values()) program.members = [];
    for (const holder of card.holders.toSorted((a, b) => arrivalMs(a) - arrivalMs(b))) {
      if (holder.desktop) continue;
      const name = withoutNumbers(holder.process?.name ?? '');
      const program = programs.get(name) ?? new Program(`${holder.key}/pile`);
      programs.set(name, program);
      program.members.push(holder);
    }
    for (const [name, program] of programs) {
      const { members, count, memory, leak } = program;
      // A pile that goes with its parent was a leak all the same.
      if (leak && members.length <= leak.evidence.steps * SETTLED_FACTOR) {
        this.#onChange({ type: 'ended', leak, endMs: timeMs });
        program.leak = undefined;
      }
      if (members.length === 0) programs.delete(name);
      if (members.length > count.top.bytes) {
        const idle = members.filter(({ utilizationPercent }) => utilizationPercent < WORKING_PERCENT);
        program.idle = idle.length > members.length - idle.length;
      }
      count.add(timeMs, members.length, card.rest.effortMs);
      memory.add(timeMs, card.usedBytes || card.listedBytes, 0);
    }
    state.piling = [...programs.values()].filter(({ count, leak }) => leak ?? count.length >= FEWEST_STEPS);
  }

  #judge(card: Card, program: Program): void {
    const { timeMs, intervalAssumed } = this.#run;
    const { leakMinSteps, leakMinBytes, leakSuspectMs, leakConfirmMs, leakWithdrawFactor } = this.#thresholds;
    const { members, count, memory, idle, leak: before } = program;
    // Workers that are replaced in turn arrive one by one too, but their number does not rise.
    const newcomers = members.slice(count.at(0).bytes - 1);
    const pile = (program.pile = alikeAmong(newcomers, memory));
    const [fromMs = NaN, toMs = NaN] = [pile[0], pile.at(-1)].map((holder) => arrivalMs(holder));
    const steps = Math.min(new Set(pile.map(arrivalMs)).size, count.length);
    const grownBytes = pile.reduce((sum, { bytes }) => sum + bytes, 0) || memory.riseBetween(fromMs, toMs);
    const [first, last] = [count.at(count.indexAt(fromMs)), count.at(count.indexAt(toMs))];
    const growth = { ms: toMs - fromMs, workMs: last.workMs - first.workMs };
    const level = { ms: timeMs - toMs, workMs: card.rest.effortMs - last.workMs };

    const grows = steps >= FEWEST_STEPS && growth.ms >= leakSuspectMs && grownBytes >= steps * leakMinBytes;
    const settled = outlasts(level, growth, SETTLED_FACTOR);
    // Workers that are all busy may be a pool that is still starting.
    const leaks = grows && steps >= leakMinSteps && (idle || growth.ms >= leakConfirmMs);
    program.undecided = grows && !leaks && !settled;
    if (!leaks || outlasts(level, growth, leakWithdrawFactor)) {
      if (before) this.#onChange({ type: 'withdrawn', leak: before });
      program.leak = undefined;
      return;
    }
    const bytesPerSecond = (((1000 * grownBytes) / growth.ms) * (pile.length - 1)) / pile.length;
    // Workers that come and go beside the pile need their room again.
    const peakBytes = Math.max(memory.top.peakBytes, memory.at(Math.max(0, memory.length - 2)).peakBytes);
    const headroomBytes = Math.max(0, card.freeBytes - Math.max(0, peakBytes - card.usedBytes));
    const leak: Leak = (program.leak = {
      key: program.key,
      severity: settled && !idle ? 'info' : 'warning',
      confidence:
        idle && !settled && !intervalAssumed && isMature(growth.ms, steps, this.#thresholds)
          ? 'confirmed'
          : 'suspected',
      startMs: fromMs,
      holder: card.rest,
      devices: [card.index],
      pids: pidsOf(pile),
      evidence: {
        bytesPerSecond,
        secondsToOom: settled || intervalAssumed ? null : toMaybe(headroomBytes / bytesPerSecond),
        onsetBytes: memory.at(memory.indexAt(fromMs)).bytes,
        latestMs: toMs,
        ...(settled && { ended: 'stopped' }),
        basis: 'process-count',
        grownBytes,
        steps: pile.length,
        inLiveBytes: null,
        intervalAssumed,
        ...NO_AGENT,
      },
      full: false,
      stranger: pile.every(({ process }) => process?.stranger),
    });
    const isNews = leak.severity !== before?.severity || leak.confidence !== before.confidence;
    this.#onChange({ type: isNews ? 'opened' : 'grew', leak });
  }
}

function arrivalMs(holder: Holder | undefined): number {
  return holder?.process?.firstSeenMs ?? NaN;
}
