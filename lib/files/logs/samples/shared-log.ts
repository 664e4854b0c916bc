// Refuses a log that several machines wrote, where nothing in a row says which one did.
import { GpuscopeError } from '../../../model/errors.js';
import { startsTable } from '../formats/smi-table.js';
import { quote } from '../warnings.js';
import { SLOT, type Row } from './row.js';
import { countByLevels, hasOneLongStep, LONG_STEP_FACTOR, MOST_TURNS, stepsAt } from './turns.js';

/** What pdsh, srun or docker compose puts before a line of nvidia-smi's CSV, table or dmon. */
const MACHINE_PREFIX =
  /^([\w.-]{1,64})(?::| +\|) +(?:\d{4}\/\d\d\/\d\d [\d:.]+, |\d[^:]{0,200}, \d+ (?:MiB|%)|\| NVIDIA-SMI |# ?(?:gpu|Date) )/;
/** What a loop over hosts echoes before each one's output. */
const MACHINE_LINE =
  /^\W{0,40}(?:(?:host(?:name)?|node|machine|server)[:= ]{1,3}([\w.-]{1,64})|([\w-]{0,30}(?:node|host|server|machine|dgx)[\w.-]{1,40}))\W{0,40}$/i;
/** A name that is no machine's, such as a step's number, does not come again. */
const LEAST_LINES_OF_A_MACHINE = 2;

export function refuseLabelledMachines(lines: string[]): void {
  const counts = new Map<string, number>();
  for (const [, given, name = given] of lines.map(
    (line) => MACHINE_PREFIX.exec(line) ?? MACHINE_LINE.exec(line) ?? [],
  ))
    if (name) counts.set(name, (counts.get(name) ?? 0) + 1);
  // srun's first label has been taken off the table's lines by now.
  if (counts.has('1') && lines.some(startsTable)) counts.set('0', LEAST_LINES_OF_A_MACHINE);
  const [first, second] = [...counts].flatMap(([name, count]) =>
    count >= LEAST_LINES_OF_A_MACHINE && !/^gpu\d$/i.test(name) ? name : [],
  );
  if (first && second) throw severalMachines(`Lines are marked ${quote(first)} and ${quote(second)}`);
}

function severalMachines(evidence: string, otherwise = ''): GpuscopeError {
  return new GpuscopeError(
    'BAD_INPUT',
    `${evidence}, as when several machines or loggers write to one log. Give each a file of its own, or log the uuid column.${otherwise}`,
  );
}

/** Appended runs and a clock that is set also step back, but not this often in a row, each time to a later moment. */
const MOST_RETURNS = 2;

/** Two writers take twice as many readings as the time allows, so the share is a half or less. One writer's is near 1. */
const MOST_SHARE_OF_TIME = 0.75;

/** Writers that buffer, or whose clocks differ, cover the same time twice over. A clock that jumps to and fro does not. */
class ClockReturns {
  #lastMs = NaN;
  #latestMs = -Infinity;
  /** The last step back, and the steps since: how many, and the shortest forward. */
  #last = { toMs: Infinity, fromMs: -Infinity, steps: 0, shortestMs: Infinity };
  #count = 0;

  showsSharing(stamp: number): boolean {
    const stepMs = stamp - this.#lastMs;
    this.#lastMs = stamp;
    this.#latestMs = Math.max(this.#latestMs, stamp);
    if (stepMs !== 0) this.#last.steps++;
    if (stepMs > 0) this.#last.shortestMs = Math.min(this.#last.shortestMs, stepMs);
    const { toMs, fromMs, steps, shortestMs } = this.#last;
    if (stepMs < 0 && this.#latestMs > fromMs) {
      const isCoveredTwice = stamp > toMs && stamp - toMs < MOST_SHARE_OF_TIME * steps * shortestMs;
      this.#count = isCoveredTwice ? this.#count + 1 : 0;
      this.#last = { toMs: stamp, fromMs: this.#latestMs, steps: 0, shortestMs: Infinity };
    }
    return this.#count > MOST_RETURNS;
  }
}

/** A card's readings are judged this many at a time, and a short log's at a quarter and at half of that. */
const WINDOW = 48;
const JUDGED_AT = [WINDOW / 4, WINDOW / 2, WINDOW];
/** More rows than this to each second of a coarse clock are more likely one card, sampled fast. */
const MOST_TURNS_IN_A_SECOND = 4;

/** Writers that run side by side give a card several rows at a time, each of which agrees with its like in the round before. */
class Rounds {
  readonly #stamps = new Float64Array(WINDOW);
  readonly #used = new Float64Array(WINDOW);
  readonly #utilization = new Float64Array(WINDOW);
  #count = 0;
  #lastMs = NaN;
  #lastStepMs = NaN;
  #shortSteps = 0;
  /** A long log has many windows, and one may fit by chance. So it counts only if it is the first, or the one before fit. */
  #isSuspect = true;

  showsSharing(stamp: number, { values }: Row, keepsPace: boolean): boolean {
    const stepMs = stamp - this.#lastMs;
    if (this.#count === WINDOW || stepMs < 0) this.#count = this.#shortSteps = 0;
    if (keepsPace ? LONG_STEP_FACTOR * stepMs < this.#lastStepMs : stepMs === 0) this.#shortSteps++;
    this.#lastStepMs = stepMs;
    this.#stamps[this.#count] = this.#lastMs = stamp;
    this.#used[this.#count] = values[SLOT.memoryUsedBytes] ?? NaN;
    this.#utilization[this.#count] = values[SLOT.utilizationPercent] ?? NaN;
    if (!JUDGED_AT.includes(++this.#count)) return false;
    // An even pace is the usual case, and is not looked into.
    const fits = this.#shortSteps >= this.#count / MOST_TURNS && this.#fits();
    if (fits && this.#isSuspect) return true;
    if (this.#count === WINDOW) this.#isSuspect = fits;
    return false;
  }

  #fits(): boolean {
    const held = (values: Float64Array): number[] => [...values.subarray(0, this.#count)];
    const stamps = held(this.#stamps);
    const steps = stepsAt(1, stamps);
    // Rounding to seconds makes an even pace look uneven, by a second at most.
    const mayBeEven =
      stamps.every((stamp) => stamp % 1000 === 0) && Math.max(...steps) - Math.min(...steps) <= 1000;
    const turns =
      countByLevels(held(this.#used)) ?? (mayBeEven ? null : countByLevels(held(this.#utilization)));
    if (!turns || (mayBeEven && (turns > MOST_TURNS_IN_A_SECOND || !steps.includes(0)))) return false;
    return hasOneLongStep(turns, steps);
  }
}

/** Watches for a card that is really the cards of several machines. */
export class SharingCheck {
  /** Whether the log's writer reads each card once an interval. A script's rows count only if they share a stamp. */
  keepsPace = true;
  isOn = true;
  readonly #cards: ({ clock: ClockReturns; rounds: Rounds } | undefined)[] = [];

  add(index: number, stamp: number, row: Row, lineNumber: number): void {
    if (!this.isOn || Number.isNaN(stamp)) return;
    const { clock, rounds } = (this.#cards[index] ??= { clock: new ClockReturns(), rounds: new Rounds() });
    const goesBack = clock.showsSharing(stamp);
    // Where a phase is named, a script's readings may well differ by turns.
    if (!goesBack && (row.labels.phase || !rounds.showsSharing(stamp, row, this.keepsPace))) return;
    const evidence = goesBack
      ? 'times keep stepping back and forth'
      : 'rows come several at a time, and disagree';
    throw severalMachines(
      `Up to line ${lineNumber}, card ${index}'s ${evidence}`,
      ' If it is one machine, give its number of cards with --cards.',
    );
  }
}
