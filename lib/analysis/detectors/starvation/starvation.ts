import type { StarvationEvidence } from '../../../model/compute-evidence.js';
import { GIB } from '../../../model/units.js';
import type { OpenQuestion } from '../../../wording/cards.js';
import { isServer } from '../../../wording/frameworks.js';
import { allocatorKind } from '../../../wording/sites.js';
import * as words from '../../../wording/starvation.js';
import { rounded } from '../../series/mean.js';
import type { Allocator } from '../../state/allocators.js';
import type { Card } from '../../state/card.js';
import { FULL_EFFORT_PERCENT, type Holder, LEAST_CONTEXT_BYTES } from '../../state/holder.js';
import type { CardProcess } from '../../state/process.js';
import type { RunState } from '../../state/run-state.js';
import { type FrameContext, frameDetector, MEMORY_METRICS } from '../frame-detector.js';
import { CardFindings, OPEN_SHARE } from '../shared/card-findings.js';
import { needing } from '../shared/needs.js';
import { questionNotes } from '../shared/open-questions.js';
import { type ReloadRun, Reloads } from '../shared/reloads.js';
import type { Thresholds } from '../thresholds.js';
import { CycleStats } from './cycle-stats.js';
import { DataWait } from './data-wait.js';
import { LoadTotals } from './load-totals.js';
import { LowLoad } from './low-load.js';
import { type Cycle, StallFinder } from './stall-finder.js';
import { START_UP_MS, WorkShare } from './work-share.js';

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
/** The most that a desktop holds, in all and of a small card. */
const DESKTOP_BYTES = 2 * GIB;
const DESKTOP_SHARE = 0.25;
/** An open question is worth a note when it covers this share of the run. */
const UNDECIDED_SHARE = 0.2;
/** Stalls have ended, or a job's wait for its host is confirmed, after this many times what it took to see them. */
const LASTING_FACTOR = 4;

type Cause = Pick<StarvationEvidence, 'pattern' | 'periodMs'> &
  Pick<words.StallFacts, 'cpuIsBusy' | 'reloads'>;

const isTenant = ({ desktop }: Holder): boolean => !desktop;

/** Its agent shows that it answers prompts, or allocates for HTTP routes, and so sleeps when nobody calls. */
const isServing = ({ name, usage }: Allocator): boolean =>
  allocatorKind(name) === 'node-llama-cpp' || usage?.tags.some(({ tag }) => tag.startsWith('/')) === true;

/** One card's stalls, and its stretches of low utilisation. */
class CardStarvation {
  readonly #card: Card;
  readonly #run: RunState;
  readonly #thresholds: Thresholds;
  readonly #findings: CardFindings<'starvation'>;
  readonly #stats = new CycleStats();
  readonly #stalls: StallFinder;
  readonly #lowLoad: LowLoad;
  readonly #workShare: WorkShare;
  readonly #dataWait: DataWait;
  readonly #reloads: Reloads;
  #reloadsSeenMs = NaN;
  /** The card's totals at each end of the finding's span. */
  #from = new LoadTotals();
  #to = new LoadTotals();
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
    this.#workShare = new WorkShare(thresholds);
    this.#dataWait = new DataWait(thresholds);
    this.#reloads = Reloads.of(run, thresholds);
    this.#stalls = new StallFinder(thresholds, {
      add: (cycle) => this.#judgeStalls(cycle),
      reset: () => this.#stats.reset(),
    });
  }

  question(): OpenQuestion | undefined {
    if (Number.isNaN(this.#card.load.timeMs)) return words.UNDECIDED.unmeasured;
    const [question, questionMs = 0] = [...this.#questionMs].sort(([, a], [, b]) => b - a)[0] ?? [];
    if (this.#everRaised) return undefined;
    if (this.#reloads.on(this.#card)) return words.UNDECIDED.reloads;
    const underHalf = this.#workShare.isLow ? words.UNDECIDED.underHalf : undefined;
    const open = questionMs >= UNDECIDED_SHARE * this.#watchedMs ? question : underHalf;
    // These ask for the wait to be timed.
    const { irregular, even } = words.UNDECIDED;
    const waitPercent = this.#dataWait.percentSince(-Infinity);
    if (!open || ![irregular, even, underHalf].includes(open) || Number.isNaN(waitPercent)) return open;
    return waitPercent < this.#thresholds.starvedIdlePercent ? undefined : words.UNDECIDED.someWait;
  }

  /** Brings the figures of an open finding up to the latest reading. */
  extendFigures(): void {
    if (this.#findings.on(this.#card.index)) this.#to.copy(this.#stalls.totals);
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
    this.#workShare.add(card.load, card.holders.length === 0 || card.holders.some(isTenant));
    if (this.#lowLoad.add(card.load, this.#stalls.totals)) this.#judgeLowLoad();
    this.#judgeReloads(this.#reloads.on(card));
    if (this.#dataWait.add(this.#run, card, this.#stalls.totals)) this.#judgeDataWait();
  }

  /** Whether the card holds more than a desktop would. Unknown memory counts as a job's. */
  #holdsJob(): boolean {
    const leastBytes = Math.min(
      DESKTOP_BYTES,
      DESKTOP_SHARE * (this.#card.info.memoryTotalBytes ?? Infinity),
    );
    return this.#mainProcess?.inJob === true || !(this.#card.load.bytes < leastBytes);
  }

  #judgeStalls(cycle: Cycle): void {
    const stats = this.#stats;
    const { starvedIdlePercent, busyCpuPercent, loadedPercent, recoveryMs } = this.#thresholds;
    stats.add(cycle);
    if (this.#mainProcess?.name !== this.#mainProcessName) {
      this.#mainProcessName = this.#mainProcess?.name;
      this.#serves = isServer(this.#mainProcess?.name ?? null);
    }
    const idlePercent = 100 * stats.idleShare.value;
    // An open finding has a lower bar, so that it does not flap.
    const leastIdlePercent = starvedIdlePercent * (this.#findings.on(this.#card.index) ? OPEN_SHARE : 1);
    if (!(idlePercent >= leastIdlePercent) || stats.cycles < CYCLES_WITH_CPU) return;
    if (this.#card.load.bytes < LEAST_CONTEXT_BYTES) return;

    const cpuIsBusy = stats.stallCpu.value >= busyCpuPercent;
    if (!cpuIsBusy && !this.#holdsJob() && stats.peakPercent.value < loadedPercent) {
      // A desktop's utilisation flickers like this too, but seldom periodically.
      if (stats.periodic) this.#leaveOpen(words.UNDECIDED.even, cycle.periodMs);
      return;
    }
    // Some servers poll for requests, which keeps a core busy.
    const serves =
      this.#serves || (!cpuIsBusy && this.#run.allocators.of(this.#card.mainHolder).some(isServing));
    if (serves || (!cpuIsBusy && !this.#looksStarved(idlePercent))) {
      // Stalls that have been reported need not be shown to be periodic again.
      this.#findings.prolong(this.#card.index, this.#card.load.timeMs);
      this.extendFigures();
      const question = stats.even ? words.UNDECIDED.even : words.UNDECIDED.irregular;
      this.#leaveOpen(serves ? words.UNDECIDED.server : question, cycle.periodMs);
      return;
    }
    const periodMs = stats.meanPeriodMs.value;
    this.#stallsSeenUntilMs = this.#card.load.timeMs + LASTING_FACTOR * periodMs;
    this.#recoveryMs = Math.max(recoveryMs, LASTING_FACTOR * periodMs);
    // Samples far apart fall into short even runs by chance.
    const hasPeriod = stats.periodic || (cpuIsBusy && stats.even);
    this.#raise(stats, cpuIsBusy, {
      pattern: hasPeriod ? 'periodic' : 'irregular',
      periodMs: hasPeriod ? Math.round(stats.steadyPeriodMs.value) : null,
      cpuIsBusy,
    });
  }

  /** Tells a starved loop from a server between requests, when the CPU is not seen to be busy. */
  #looksStarved(idlePercent: number): boolean {
    const { periodic, cycles, meanPeriodMs, readingMs, stallCpu, peakCpuPercent } = this.#stats;
    const periodMs = meanPeriodMs.value;
    const isDense = periodMs <= Math.max(DENSE_PERIOD_MS, DENSE_READINGS * readingMs.value);
    const stallsOften =
      cycles >= CYCLES_WITHOUT_CPU && OPEN_SHARE * idlePercent >= this.#thresholds.starvedIdlePercent;
    if (!periodic && !(isDense && stallsOften && stallCpu.weight === 0)) return false;
    const timerPeriodMs = peakCpuPercent.value < AWAKE_CPU_PERCENT ? ASLEEP_TIMER_PERIOD_MS : TIMER_PERIOD_MS;
    const isTimer = periodMs >= timerPeriodMs && idlePercent > TIMER_IDLE_PERCENT && !isDense;
    return !isTimer;
  }

  #judgeLowLoad(): void {
    const lowLoad = this.#lowLoad;
    const { timeMs, bytes } = this.#card.load;
    const { busyCpuPercent, hostBoundMs, recoveryMs } = this.#thresholds;
    if (timeMs < this.#stallsSeenUntilMs) return;
    const verdict = this.#findings.on(this.#card.index);
    const wasStartUp =
      verdict && this.#stallsSeenUntilMs < verdict.sinceMs && timeMs - verdict.sinceMs < START_UP_MS;
    if (wasStartUp && !this.#dataWait.hasLasted && lowLoad.latestPercent >= FULL_EFFORT_PERCENT) {
      this.#findings.withdraw(this.#card.index);
      this.#everRaised = false;
    }

    if (!lowLoad.lasting || bytes < LEAST_CONTEXT_BYTES) return;

    const windowMs = lowLoad.meanWindowMs;
    if (!(lowLoad.cpu.value >= busyCpuPercent)) {
      if (lowLoad.cpu.weight === 0 && lowLoad.working && this.#holdsJob())
        this.#leaveOpen(words.UNDECIDED.light, windowMs);
    } else if (!lowLoad.working) {
      this.#leaveOpen(words.UNDECIDED.cpuOnly, windowMs);
    } else {
      this.#recoveryMs = Math.max(recoveryMs, LASTING_FACTOR * windowMs);
      const confirmed = lowLoad.utilization.weight >= CYCLES_WITH_CPU * hostBoundMs;
      this.#raise(lowLoad, confirmed, { pattern: 'host-bound', periodMs: null, cpuIsBusy: true });
    }
  }

  #judgeDataWait(): void {
    if (this.#card.load.timeMs < this.#stallsSeenUntilMs) return;
    this.#recoveryMs = Math.max(this.#recoveryMs, this.#thresholds.recoveryMs);
    this.#raise(this.#dataWait, true, { pattern: 'data-wait', periodMs: null, cpuIsBusy: false });
  }

  #judgeReloads(reloads: ReloadRun | undefined): void {
    if (!reloads?.byServer || reloads.latestMs === this.#reloadsSeenMs) return;
    const { timeMs } = this.#card.load;
    const { sinceMs, latestMs, loads, modelBytes } = reloads;
    this.#reloadsSeenMs = latestMs;
    this.#recoveryMs = this.#thresholds.longestStallMs;
    this.#stallsSeenUntilMs = timeMs + this.#recoveryMs;
    const before = new LoadTotals();
    before.utilization.copy(this.#stalls.totals.utilization);
    before.utilization.add(reloads.utilization.value, -reloads.utilization.weight);
    const periodMs = Math.round((latestMs - sinceMs) / loads);
    const together = modelBytes.reduce((sum, bytes) => sum + bytes, 0) < this.#card.capacityBytes;
    const facts = { loads, modelBytes: [...modelBytes], fitTogether: together };
    this.#raise({ sinceMs, before }, false, {
      pattern: 'reloading',
      periodMs,
      cpuIsBusy: false,
      reloads: facts,
    });
  }

  #raise(
    { sinceMs, before }: { sinceMs: number; before: LoadTotals },
    confirmed: boolean,
    cause: Cause,
  ): void {
    const { index, info, memoryFreeBytes, load } = this.#card;
    const { timeMs, spanMs, bytes, process: mainProcess } = load;
    if (!this.#findings.on(index)) {
      // A finding begins no earlier than the last one ended.
      const overlaps = this.#everRaised && before.utilization.weight < this.#to.utilization.weight;
      [this.#from, this.#to] = [new LoadTotals().copy(overlaps ? this.#to : before), new LoadTotals()];
    }
    const [from, to] = [this.#from, this.#to.copy(this.#stalls.totals)];
    const capacityBytes = info.memoryTotalBytes ?? bytes + memoryFreeBytes.last;
    const memoryUsedPercent = rounded((100 * bytes) / capacityBytes);
    const facts = { ...cause, mainProcess, readingMs: this.#run.intervalAssumed ? NaN : spanMs };
    const { idlePercent, meanUtilizationPercent } = figuresOf(from, to, cause);
    const dataWaitPercent = rounded(
      this.#dataWait.percentSince(this.#findings.on(index)?.sinceMs ?? sinceMs),
    );
    const waitsForData = Number(dataWaitPercent) >= this.#thresholds.starvedIdlePercent;
    this.#everRaised = true;
    this.#findings.raise(index, {
      severity: 'warning',
      confidence: confirmed || waitsForData ? 'confirmed' : 'suspected',
      sinceMs,
      seenMs: timeMs,
      score: idlePercent,
      signature: 100 - meanUtilizationPercent,
      pid: mainProcess?.pid,
      describe: (devices) => {
        const evidence = { device: index, ...figuresOf(from, to, cause), memoryUsedPercent, dataWaitPercent };
        return { evidence, ...words.finding(evidence, devices, { ...facts, waitsForData }) };
      },
    });
  }
}

/** The figures of a finding's whole span. */
function figuresOf(from: LoadTotals, to: LoadTotals, { pattern, periodMs, reloads }: Cause) {
  const meanPercent = to.utilization.since(from.utilization);
  const hasStalls = pattern === 'periodic' || pattern === 'irregular';
  const stalledShare = (to.stalledMs - from.stalledMs) / (to.utilization.weight - from.utilization.weight);
  return {
    pattern,
    periodMs,
    idlePercent: rounded(hasStalls ? 100 * stalledShare : 100 - meanPercent) ?? 0,
    stalls: hasStalls ? to.stalls - from.stalls : (reloads?.loads ?? 0),
    meanUtilizationPercent: rounded(meanPercent) ?? 0,
    cpuPercent: reloads
      ? null
      : rounded(hasStalls ? to.stallCpu.since(from.stallCpu) : to.cpu.since(from.cpu)),
  };
}

/** A card that keeps waiting for the host. */
export const starvation = frameDetector({
  code: 'starvation',
  metrics: MEMORY_METRICS,
  start(context) {
    const findings = new CardFindings(context, 'starved');
    const cards: CardStarvation[] = [];
    const reloads = Reloads.of(context.run, context.thresholds);
    return {
      frame(run) {
        reloads.advance();
        for (const card of run.cards) {
          (cards[card.slot] ??= new CardStarvation(card, context, findings)).frame();
        }
      },
      lacks: needing('utilisation'),
      finish() {
        for (const card of cards) card.extendFigures();
        findings.finish();
      },
      undecided: () => questionNotes('starvation', context.run.cards, ({ slot }) => cards[slot]?.question()),
    };
  },
});
