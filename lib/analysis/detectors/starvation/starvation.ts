import type { StarvationEvidence } from '../../../model/compute-evidence.js';
import { GIB } from '../../../model/units.js';
import type { OpenQuestion } from '../../../wording/cards.js';
import { likelyFrameworks } from '../../../wording/frameworks.js';
import * as words from '../../../wording/starvation.js';
import { rounded } from '../../series/mean.js';
import type { Card } from '../../state/card.js';
import { LEAST_CONTEXT_BYTES } from '../../state/holder.js';
import type { CardProcess } from '../../state/process.js';
import type { RunState } from '../../state/run-state.js';
import { type FrameContext, frameDetector, MEMORY_METRICS } from '../frame-detector.js';
import { CardFindings } from '../shared/card-findings.js';
import { needing } from '../shared/needs.js';
import { questionNotes } from '../shared/open-questions.js';
import type { Thresholds } from '../thresholds.js';
import { CycleStats } from './cycle-stats.js';
import { LowLoad } from './low-load.js';
import { type Cycle, StallFinder } from './stall-finder.js';

/** With a busy CPU in the stalls, this many cycles show starvation. */
const CYCLES_WITH_CPU = 3;
/** With neither a period nor a CPU reading, it takes this many cycles, each no longer than a few readings. */
const CYCLES_WITHOUT_CPU = 16;
const DENSE_READINGS = 6;
const DENSE_PERIOD_MS = 3000;
/** Brief bursts this far apart, or closer if the process is mostly asleep, come from a client or a timer. */
const TIMER_PERIOD_MS = 20_000;
const ASLEEP_TIMER_PERIOD_MS = 8000;
const AWAKE_CPU_PERCENT = 10;
const TIMER_IDLE_PERCENT = 85;
/** Loading and compiling can look host-bound for this long before the work begins. */
const START_UP_MS = 180_000;

/** An open question is worth a note when it covers this share of the run. */
const UNDECIDED_SHARE = 0.2;

/** Programs that only serve requests, beside those that are known by their framework. */
const SERVER_NAME =
  /(^|[\\/])(tritonserver|text-(generation|embeddings)|sglang|tensorflow_mode|gunicorn|uvicorn)/i;

type StallFigures = Omit<StarvationEvidence, 'device' | 'memoryUsedPercent'>;

/** One card's stalls, and its stretches of low utilisation. */
class CardStarvation {
  readonly #card: Card;
  readonly #run: RunState;
  readonly #thresholds: Thresholds;
  readonly #findings: CardFindings<'starvation'>;
  readonly #stats = new CycleStats();
  readonly #stalls: StallFinder;
  readonly #lowLoad: LowLoad;
  #mainProcess: CardProcess | undefined;
  #mainProcessName: string | null | undefined;
  #serves = false;
  #stallsSeenUntilMs = -Infinity;
  #recoveryMs = 0;
  #everRaised = false;
  #watchedMs = 0;
  readonly #questionMs = new Map<OpenQuestion, number>();

  constructor(
    card: Card,
    { run, thresholds }: FrameContext<'starvation'>,
    findings: CardFindings<'starvation'>,
  ) {
    this.#card = card;
    this.#run = run;
    this.#thresholds = thresholds;
    this.#findings = findings;
    this.#lowLoad = new LowLoad(thresholds);
    this.#stalls = new StallFinder(thresholds, {
      add: (cycle) => this.#judgeStalls(cycle),
      reset: () => this.#stats.reset(),
    });
  }

  question(): OpenQuestion | undefined {
    if (Number.isNaN(this.#card.load.timeMs)) return words.UNDECIDED.unmeasured;
    const [question, questionMs = 0] = [...this.#questionMs].sort(([, a], [, b]) => b - a)[0] ?? [];
    return !this.#everRaised && questionMs >= UNDECIDED_SHARE * this.#watchedMs ? question : undefined;
  }

  #leaveOpen(question: OpenQuestion, spanMs: number): void {
    this.#questionMs.set(question, (this.#questionMs.get(question) ?? 0) + spanMs);
  }

  frame(): void {
    const card = this.#card;
    const { fresh, spanMs, percent, process: mainProcess } = card.load;
    if (!fresh) return;
    const tooSparse = spanMs > this.#thresholds.longestStallMs;
    this.#watchedMs += spanMs;
    if (tooSparse && percent < this.#thresholds.loadedPercent)
      this.#leaveOpen(words.UNDECIDED.sparse, spanMs);
    if (spanMs === 0 || tooSparse) {
      this.#stalls.interrupt();
      return;
    }

    if (this.#mainProcess && card.processes && !card.processes.includes(this.#mainProcess))
      this.#stalls.reset();
    this.#mainProcess = mainProcess;
    if (this.#findings.on(card.index)) this.#findings.quiet(card.index, spanMs, this.#recoveryMs);
    this.#stalls.add(card.load);
    if (this.#lowLoad.add(card.load)) this.#judgeLowLoad();
  }

  /** Whether the card holds more than a desktop would. Unknown memory counts as a job's. */
  #holdsJob(): boolean {
    const leastBytes = Math.min(2 * GIB, (this.#card.info.memoryTotalBytes ?? Infinity) / 4);
    return this.#mainProcess?.inJob === true || !(this.#card.load.bytes < leastBytes);
  }

  #judgeStalls(cycle: Cycle): void {
    const stats = this.#stats;
    const { starvedIdlePercent, busyCpuPercent, loadedPercent, recoveryMs } = this.#thresholds;
    stats.add(cycle);
    if (this.#mainProcess?.name !== this.#mainProcessName) {
      this.#mainProcessName = this.#mainProcess?.name;
      this.#serves = isServer(this.#mainProcess);
    }
    const idlePercent = 100 * stats.idleShare.value;
    // An open finding has a lower bar, so that it does not flap.
    const leastIdlePercent = starvedIdlePercent / (this.#findings.on(this.#card.index) ? 2 : 1);
    if (!(idlePercent >= leastIdlePercent) || stats.cycles < CYCLES_WITH_CPU) return;
    if (this.#card.load.bytes < LEAST_CONTEXT_BYTES) return;

    const cpuIsBusy = stats.stallCpu.value >= busyCpuPercent;
    if (!cpuIsBusy && !this.#holdsJob() && stats.peakPercent.value < loadedPercent) {
      // A desktop's utilisation flickers like this too, but seldom periodically.
      if (stats.periodic) this.#leaveOpen(words.UNDECIDED.even, cycle.periodMs);
      return;
    }
    if (!cpuIsBusy && !this.#looksStarved(idlePercent)) {
      // Stalls that have been reported need not be shown to be periodic again.
      this.#findings.prolong(this.#card.index, this.#card.load.timeMs);
      const question = stats.even ? words.UNDECIDED.even : words.UNDECIDED.irregular;
      this.#leaveOpen(this.#serves ? words.UNDECIDED.server : question, cycle.periodMs);
      return;
    }
    const periodMs = stats.meanPeriodMs.value;
    this.#stallsSeenUntilMs = this.#card.load.timeMs + 3 * periodMs;
    this.#recoveryMs = Math.max(recoveryMs, 4 * periodMs);
    // Samples far apart fall into short even runs by chance.
    const hasPeriod = stats.periodic || (cpuIsBusy && stats.even);
    this.#raise(stats.sinceMs, cpuIsBusy, cpuIsBusy, {
      pattern: hasPeriod ? 'periodic' : 'irregular',
      periodMs: hasPeriod ? Math.round(stats.steadyPeriodMs.value) : null,
      idlePercent: rounded(idlePercent) ?? 0,
      stalls: stats.cycles,
      meanUtilizationPercent: rounded(stats.utilization.value) ?? 0,
      cpuPercent: rounded(stats.stallCpu.value),
    });
  }

  /** Tells a starved loop from a server between requests, when the CPU is not seen to be busy. */
  #looksStarved(idlePercent: number): boolean {
    const { periodic, cycles, meanPeriodMs, readingMs, stallCpu, peakCpuPercent } = this.#stats;
    const periodMs = meanPeriodMs.value;
    const isDense = periodMs <= Math.max(DENSE_PERIOD_MS, DENSE_READINGS * readingMs.value);
    const stallsOften =
      cycles >= CYCLES_WITHOUT_CPU && idlePercent >= 2 * this.#thresholds.starvedIdlePercent;
    if (!periodic && !(isDense && stallsOften && stallCpu.weight === 0)) return false;
    const timerPeriodMs = peakCpuPercent.value < AWAKE_CPU_PERCENT ? ASLEEP_TIMER_PERIOD_MS : TIMER_PERIOD_MS;
    const isTimer = periodMs >= timerPeriodMs && idlePercent > TIMER_IDLE_PERCENT && !isDense;
    return !isTimer && !this.#serves;
  }

  #judgeLowLoad(): void {
    const lowLoad = this.#lowLoad;
    const { timeMs, spanMs, bytes } = this.#card.load;
    const { busyCpuPercent, loadedPercent, hostBoundMs, recoveryMs } = this.#thresholds;
    if (timeMs < this.#stallsSeenUntilMs) return;
    const verdict = this.#findings.on(this.#card.index);
    const wasStartUp =
      verdict && this.#stallsSeenUntilMs < verdict.sinceMs && timeMs - verdict.sinceMs < START_UP_MS;
    if (wasStartUp && lowLoad.latestPercent >= 2 * loadedPercent) {
      this.#findings.withdraw(this.#card.index);
      this.#everRaised = false;
    }

    if (!lowLoad.lasting || bytes < LEAST_CONTEXT_BYTES) return;

    const percent = lowLoad.utilization.value;
    const windowMs = lowLoad.meanWindowMs;
    if (!(lowLoad.cpu.value >= busyCpuPercent)) {
      if (lowLoad.cpu.weight === 0 && lowLoad.working && this.#holdsJob())
        this.#leaveOpen(words.UNDECIDED.light, windowMs);
    } else if (!lowLoad.working) {
      this.#leaveOpen(words.UNDECIDED.cpuOnly, windowMs);
    } else {
      this.#recoveryMs = Math.max(recoveryMs, 10 * spanMs);
      this.#raise(lowLoad.sinceMs, true, lowLoad.utilization.weight >= 3 * hostBoundMs, {
        pattern: 'host-bound',
        periodMs: null,
        idlePercent: rounded(100 - percent) ?? 0,
        stalls: 0,
        meanUtilizationPercent: rounded(percent) ?? 0,
        cpuPercent: rounded(lowLoad.cpu.value),
      });
    }
  }

  #raise(sinceMs: number, cpuIsBusy: boolean, confirmed: boolean, figures: StallFigures): void {
    const { index, info, memoryFreeBytes, load } = this.#card;
    const { timeMs, spanMs, bytes, process: mainProcess } = load;
    const capacityBytes = info.memoryTotalBytes ?? bytes + memoryFreeBytes.last;
    const evidence = { device: index, ...figures, memoryUsedPercent: rounded((100 * bytes) / capacityBytes) };
    const facts = { mainProcess, cpuIsBusy, readingMs: this.#run.intervalAssumed ? NaN : spanMs };
    this.#everRaised = true;
    this.#findings.raise(index, {
      severity: 'warning',
      confidence: confirmed ? 'confirmed' : 'suspected',
      sinceMs,
      seenMs: timeMs,
      score: figures.idlePercent,
      signature: 100 - figures.meanUtilizationPercent,
      pid: mainProcess?.pid,
      describe: (devices) => ({ evidence, ...words.finding(evidence, devices, facts) }),
    });
  }
}

function isServer(mainProcess: CardProcess | undefined): boolean {
  if (!mainProcess?.name) return false;
  if (SERVER_NAME.test(mainProcess.name)) return true;
  return likelyFrameworks([mainProcess.name]).every((framework) =>
    ['vllm', 'sglang', 'llama.cpp', 'ollama'].includes(framework),
  );
}

/** A card that keeps waiting for the host. */
export const starvation = frameDetector({
  code: 'starvation',
  metrics: MEMORY_METRICS,
  start(context) {
    const findings = new CardFindings(context, 'starved');
    const cards: CardStarvation[] = [];
    return {
      frame(run) {
        for (const card of run.cards) {
          (cards[card.slot] ??= new CardStarvation(card, context, findings)).frame();
        }
      },
      lacks: needing('utilisation'),
      finish: () => findings.finish(),
      undecided: () => questionNotes('starvation', context.run.cards, ({ slot }) => cards[slot]?.question()),
    };
  },
});
