import { type Note, note } from '../../../model/note.js';
import { GIB } from '../../../model/units.js';
import { isPython } from '../../../wording/frameworks.js';
import * as words from '../../../wording/leak.js';
import type { Trend } from '../../series/trend.js';
import type { Card } from '../../state/card.js';
import { type Holder, LEAST_CONTEXT_BYTES } from '../../state/holder.js';
import type { RunState } from '../../state/run-state.js';
import { EXPLAINING_SHARE, LEVEL_SHARE, MemoryGrowth } from '../shared/memory-growth.js';
import type { MemorySeries } from '../shared/memory-series.js';
import { LEAST_READINGS } from '../shared/needs.js';
import type { OpenGrowth } from '../shared/open-growth.js';
import { Reloads } from '../shared/reloads.js';
import type { Thresholds } from '../thresholds.js';

/** A cache of this share of a card can take in a leak for the whole of a short run. */
const LARGE_CACHE_SHARE = 0.33;
/** The most that a card with no job on it is taken to hold, where nothing says when the job came. */
const DESKTOP_BYTES = GIB / 2;
/** For each kind of owner, so that a crowd of strangers cannot push the job's out. */
const MOST_REMEMBERED = 64;

/** `counted` is growth that the counters show, or fail to explain. `cache` is one that a leak may still be filling. */
const KINDS = ['growing', 'counted', 'pool', 'swinging', 'cache'] as const;

/** A series that is neither a leak nor cleared of one. */
interface Question {
  kind: (typeof KINDS)[number];
  /** Unknown for a counter that no card shows. */
  holder: Holder | undefined;
  grownBytes: number;
  freed?: boolean;
}

/** One note on all the questions of one kind. */
function noteOn(kind: Question['kind'], all: Question[]): Note[] {
  const questions = all.filter((question) => question.kind === kind);
  if (questions.length === 0) return [];
  const holders = questions.map(({ holder }) => holder);
  const devices = new Set(holders.flatMap((holder) => holder?.card.index ?? []));
  const pids = new Set(holders.flatMap((holder) => holder?.process?.pid ?? []));
  const mostBytes = Math.max(...questions.map(({ grownBytes }) => grownBytes));
  const freed = questions.every((question) => question.freed);
  const { message, advice } = words.undecided(kind, holders, mostBytes, freed);
  return [{ ...note('leak', message, [...devices], [...pids]), ...(advice.length > 0 && { advice }) }];
}

function isStrangers({ holder }: Question): boolean {
  return holder?.process?.stranger === true;
}

/** What the readings leave open about leaks. A question stays open after its process exits. */
export class UndecidedLeaks {
  static readonly #byRun = new WeakMap<RunState, UndecidedLeaks>();

  readonly #run: RunState;
  readonly #thresholds: Thresholds;
  readonly #growth: MemoryGrowth;
  readonly #reloads: Reloads;
  readonly #ended: Question[] = [];
  /** How often the cards were read while the job was listed on one. */
  #jobReadings = 0;
  #frameNumber = -1;

  private constructor(run: RunState, thresholds: Thresholds) {
    this.#run = run;
    this.#thresholds = thresholds;
    this.#growth = MemoryGrowth.of(run, thresholds);
    this.#reloads = Reloads.of(run, thresholds);
  }

  /** One for each run, so that whatever clears memory of a leak goes by the same questions. */
  static of(run: RunState, thresholds: Thresholds): UndecidedLeaks {
    const undecided = this.#byRun.get(run) ?? new UndecidedLeaks(run, thresholds);
    this.#byRun.set(run, undecided);
    return undecided;
  }

  /** Whether a holder's memory leaks, or is not cleared of that. What is said of a whole card goes for all on it. */
  doubts(holder: Holder): boolean {
    const growth = this.#growth;
    const { card } = holder;
    if (growth.allocators.isGrowing(holder)) return true;
    if (growth.isLeaking(holder) || growth.of(holder).some((series) => this.#questionOn(series))) return true;
    if (growth.isLeaking(card.rest) || growth.unlistedBytes.has(card) || this.#reloads.on(card)) return true;
    return this.#ended.some((question) => question.holder === holder);
  }

  /** Takes in the current frame, unless it has already. */
  advance(): void {
    if (this.#frameNumber === this.#run.frame.number) return;
    this.#frameNumber = this.#run.frame.number;
    this.#growth.advance();
    this.#reloads.advance();
    const { cards, frame } = this.#run;
    if (this.#jobReadings < LEAST_READINGS && cards.some(({ holders }) => holders.some(({ inJob }) => inJob)))
      this.#jobReadings += frame.rows;
    for (const series of this.#growth.ended) this.#keep(series);
    for (const card of cards) {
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
      ...growth.piles.undecided(),
      ...this.#run.cards.flatMap((card) =>
        this.#reloads.on(card) ? note('leak', words.reloaded(card.index), [card.index]) : [],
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
    const { exited, jobStart } = this.#run;
    if (card.hadProcess) {
      return exited.some(
        ({ card: left, process, desktop }) =>
          left === card && !desktop && !process?.stranger && Number.isNaN(process?.memoryBytes),
      );
    }
    if (!growth.beforeFreeing()) return false;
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
      return {
        kind: isCounted ? 'counted' : 'growing',
        holder,
        grownBytes: growth.totalBytes,
        freed: growth === series.growth.beforeFreeing(),
      };
    }
    if (isCounted || series.leaked) return undefined;
    if (series.isPool) return { kind: 'pool', holder, grownBytes: 0 };
    if (series.swings.scatters(this.#run.timeMs, this.#thresholds.leakMinSteps))
      return { kind: 'swinging', holder, grownBytes: series.swings.depthBytes };
    return this.#mayBeFillingCache(holder, trend) ? { kind: 'cache', holder, grownBytes: 0 } : undefined;
  }

  /**
   * Every Python framework allocates through a cache, whose slack a leak uses up before the driver sees it. A run that
   * was told not to look inside, or whose agent failed to, does not take a large one on trust.
   */
  #mayBeFillingCache({ inJob, process, card }: Holder, { floor }: Trend): boolean {
    const { jobStart, timeMs, allocators } = this.#run;
    const hasFailed = [...allocators.agents.values()].some(
      ({ pid, problem }) => problem !== null && pid === process?.pid,
    );
    if ((jobStart?.agent !== false && !hasFailed) || !inJob || !isPython(process?.name ?? null)) return false;
    const isBrief = timeMs - floor.at(0).timeMs < this.#thresholds.leakConfirmMs;
    return isBrief && floor.top.bytes >= LARGE_CACHE_SHARE * card.capacityBytes;
  }

  /** A job lets go of its memory a moment before it ends. */
  #lastGrowth({ growth, leaked }: MemorySeries): OpenGrowth | undefined {
    const { timeMs } = this.#run;
    return growth.current(timeMs) ?? (leaked ? undefined : growth.beforeFreeing());
  }

  /** Whether the counters show that a holder's growth is its allocator's cache. Live growth is judged in its own series. */
  #isCache(holder: Holder, { sinceMs, riseBytes, late }: OpenGrowth): boolean {
    const { allocators, counters } = this.#growth;
    const isPools = allocators.accountedBytes(holder, sinceMs) >= EXPLAINING_SHARE * riseBytes;
    if (allocators.knowsPools(holder)) {
      // A pool has grown before a frame shows it.
      const { timeMs, startMs } = this.#run;
      const lagMs =
        this.#thresholds.frameMs + (2 * (timeMs - startMs)) / holder.card.readCount('memoryUsedBytes');
      const leftBytes = late.map(
        (since) => since.riseBytes - allocators.accountedBytes(holder, since.sinceMs - lagMs),
      );
      // A floor's older steps are smoothed, which can put one figure out.
      return isPools && leftBytes.filter((bytes) => bytes >= this.#thresholds.leakMinBytes).length < 2;
    }
    if (isPools) return true;
    if (Number.isNaN(counters.riseOf(holder, 'liveBytes', sinceMs))) return false;
    const reservedBytes = counters.riseOf(holder, 'reservedBytes', sinceMs);
    if (!Number.isNaN(reservedBytes)) return reservedBytes >= EXPLAINING_SHARE * riseBytes;
    // A counter that never moves may be counting another allocator.
    return this.#run.counters
      .of(holder, 'liveBytes')
      .some(({ min, max }) => max - min >= LEVEL_SHARE * riseBytes);
  }

  /** Why no leak could have been seen at all. */
  #blindSpots(): Note[] {
    const { cards, isSnapshot } = this.#run;
    if (isSnapshot) return [];
    const unmeasured = cards
      .filter((card) => card.readCount('memoryUsedBytes') === 0)
      .map(({ index }) => index);
    if (unmeasured.length > 0) return [note('leak', words.unmeasured(unmeasured), unmeasured)];
    if (this.#growth.seesInside) return [];
    if (this.#run.jobUnseen) return [note('leak', words.JOB_NEVER_ON_GPU)];
    const isBrief = this.#jobReadings > 0 && this.#jobReadings < LEAST_READINGS;
    return isBrief ? [note('leak', words.JOB_BRIEFLY_ON_GPU)] : [];
  }
}
