import { type Note, note } from '../../../model/note.js';
import { GIB } from '../../../model/units.js';
import * as words from '../../../wording/leak.js';
import type { Card } from '../../state/card.js';
import { type Holder, LEAST_CONTEXT_BYTES } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import type { MemoryGrowth } from '../shared/memory-growth.js';
import type { MemorySeries } from '../shared/memory-series.js';
import type { OpenGrowth } from '../shared/open-growth.js';

/** JAX takes the least of the frameworks that take a pool up front: 75%. */
const POOL_SHARE = 0.7;
/** The most that a card with no job on it is taken to hold, where nothing says when the job came. */
const DESKTOP_BYTES = GIB / 2;
/** For each kind of owner, so that a crowd of strangers cannot push the job's out. */
const MOST_REMEMBERED = 64;

/** `counted` is growth that the counters show, or fail to explain. */
const KINDS = ['growing', 'counted', 'pool'] as const;

/** A series that is neither a leak nor cleared of one. */
interface Question {
  kind: (typeof KINDS)[number];
  /** Unknown for a counter that no card shows. */
  holder: Holder | undefined;
  grownBytes: number;
}

/** One note on all the questions of one kind. */
function noteOn(kind: Question['kind'], all: Question[]): Note[] {
  const questions = all.filter((question) => question.kind === kind);
  if (questions.length === 0) return [];
  const holders = questions.map(({ holder }) => holder);
  const devices = new Set(holders.flatMap((holder) => holder?.card.index ?? []));
  const pids = new Set(holders.flatMap((holder) => holder?.process?.pid ?? []));
  const mostBytes = Math.max(...questions.map(({ grownBytes }) => grownBytes));
  return [note('leak', words.undecided(kind, holders, mostBytes), [...devices], [...pids])];
}

function isStrangers({ holder }: Question): boolean {
  return holder?.process?.stranger === true;
}

/** What the readings leave open about leaks. A question stays open after its process exits. */
export class UndecidedLeaks {
  readonly #run: RunState;
  readonly #growth: MemoryGrowth;
  readonly #ended: Question[] = [];

  constructor(run: RunState, growth: MemoryGrowth) {
    this.#run = run;
    this.#growth = growth;
  }

  advance(): void {
    for (const series of this.#growth.ended) this.#keep(series);
    for (const card of this.#run.cards) {
      // Where no process's memory is given, the card's series stands for it, and outlasts it.
      const series = this.#growth.ofCard(card);
      if (!series || series.trend.ramp || !this.#wasLeft(card, series)) continue;
      this.#keep(series, false);
      series.growth.forget();
    }
  }

  notes(): Note[] {
    const growth = this.#growth;
    const open = growth.series.flatMap((series) =>
      series.trend.ramp || growth.isLeaking(series.holder) ? [] : (this.#questionOn(series) ?? []),
    );
    const all = [...this.#ended, ...open];
    // The job's and strangers' stay apart, since only the job's bear on its gates.
    const byOwner = [all.filter((question) => !isStrangers(question)), all.filter(isStrangers)];
    return [
      ...this.#blindSpots(),
      ...growth.allocators.notes(),
      ...byOwner.flatMap((questions) => KINDS.flatMap((kind) => noteOn(kind, questions))),
      ...[...growth.unlistedBytes].map(([{ index }, bytes]) =>
        note('leak', words.unlistedGrowth(index, bytes), [index]),
      ),
    ];
  }

  #keep(series: MemorySeries, pools = true): void {
    const question = series.leaked ? undefined : this.#questionOn(series);
    if (!question || (question.kind === 'pool' && !pools)) return;
    const alike = this.#ended.filter((other) => isStrangers(other) === isStrangers(question));
    if (alike.length < MOST_REMEMBERED) this.#ended.push(question);
  }

  /** Whether a process that may be the job's has just left the card. With no list, a card then falls back to empty. */
  #wasLeft(card: Card, { trend, growth }: MemorySeries): boolean {
    const { exited, timeMs, jobStart } = this.#run;
    if (card.hadProcess) {
      return exited.some(
        ({ card: left, process, desktop }) =>
          left === card && !desktop && !process?.stranger && Number.isNaN(process?.memoryBytes),
      );
    }
    if (!growth.beforeFreeing(timeMs)) return false;
    const emptyBytes = jobStart?.spawned
      ? trend.floor.at(0).bytes
      : Math.min(trend.floor.at(0).bytes, DESKTOP_BYTES);
    return card.rest.bytes < emptyBytes + LEAST_CONTEXT_BYTES;
  }

  #questionOn(series: MemorySeries): Question | undefined {
    const { holder, counter, trend } = series;
    const whole = !counter && !holder?.process;
    if (whole && holder?.card.listedBytes !== 0) return undefined;
    const growth = this.#lastGrowth(series);
    const isCounted =
      !holder || this.#run.counters.of(holder, 'liveBytes').length > 0 || counter !== undefined;
    if (growth && (counter || !holder || !this.#isCache(holder, growth))) {
      return { kind: isCounted ? 'counted' : 'growing', holder, grownBytes: growth.totalBytes };
    }
    if (isCounted) return undefined;
    // What a card held before the job came is not the job's pool.
    const { card } = holder;
    const beforeBytes = whole && this.#run.jobStart?.spawned ? trend.floor.at(0).bytes : 0;
    const isPool = trend.floor.top.bytes - beforeBytes >= POOL_SHARE * card.capacityBytes;
    return isPool ? { kind: 'pool', holder, grownBytes: 0 } : undefined;
  }

  /** A job lets go of its memory a moment before it ends. */
  #lastGrowth({ growth, leaked }: MemorySeries): OpenGrowth | undefined {
    const { timeMs } = this.#run;
    return growth.current(timeMs) ?? (leaked ? undefined : growth.beforeFreeing(timeMs));
  }

  /** Whether the counters show that a holder's growth is its allocator's cache. Live growth is judged in its own series. */
  #isCache(holder: Holder, { sinceMs, riseBytes }: OpenGrowth): boolean {
    const growth = this.#growth;
    if (growth.allocators.accountsFor(holder, sinceMs, riseBytes)) return true;
    if (Number.isNaN(growth.counterRise(holder, 'liveBytes', sinceMs))) return false;
    if (growth.counterRise(holder, 'reservedBytes', sinceMs) >= riseBytes / 2) return true;
    // A counter that never moves may be counting another allocator.
    return this.#run.counters.of(holder, 'liveBytes').some(({ min, max }) => max - min >= riseBytes / 4);
  }

  /** Why no leak could have been seen at all. */
  #blindSpots(): Note[] {
    const { cards, isSnapshot } = this.#run;
    if (isSnapshot) return [];
    const unmeasured = cards
      .filter((card) => card.readCount('memoryUsedBytes') === 0)
      .map(({ index }) => index);
    if (unmeasured.length > 0) return [note('leak', words.unmeasured(unmeasured), unmeasured)];
    if (!this.#run.jobUnseen || this.#growth.seesInside) return [];
    return [note('leak', words.JOB_NEVER_ON_GPU)];
  }
}
