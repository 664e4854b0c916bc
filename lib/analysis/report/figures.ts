import type { Batch, DeviceEvent } from '../../model/batch.js';
import type { MemoryCoverage } from '../../model/coverage.js';
import { type Note, note } from '../../model/note.js';
import { type CounterReport, type Report, REPORT_FORMAT_VERSION, type Usage } from '../../model/report.js';
import * as words from '../../wording/report-notes.js';
import type { Card } from '../state/card.js';
import { MOST_COUNTERS } from '../state/counters.js';
import { MOST_OPEN_PHASES, type PhaseEdge } from '../state/phases.js';
import type { RunObserver, RunState } from '../state/run-state.js';
import { STUCK_AFTER_MS } from '../state/stuck-utilization.js';
import { AllocationFigures } from './allocation-figures.js';
import { CardMeter } from './card-meter.js';
import { Disturbances } from './disturbances.js';
import { agentWarnings, jobFigures } from './job-figures.js';
import { type JobUsage, UNKNOWN_JOB_USAGE } from './job-memory.js';
import { JobPeak } from './job-peak.js';
import { type Occurrence, PhaseOccurrences } from './phase-occurrences.js';
import { PhaseTable } from './phase-table.js';
import { MAX_PROCESSES, ProcessTable, toProcessReports } from './process-table.js';
import { RowQueue } from './row-queue.js';
import { SensorWarnings } from './sensor-warnings.js';
import { ShortWindows } from './short-windows.js';
import { Tally } from './tally.js';
import { WarningList } from './warning-list.js';

/** Utilisation that was stuck for more of a run than this leaves no mean worth giving. */
const STUCK_SHARE = 0.1;

type ReportFigures = Omit<Report, 'findings' | 'oom' | 'undecided' | 'coverage'> & {
  memoryCoverage: MemoryCoverage[];
};

function withoutJob(usage: Usage): Usage {
  const bare = { ...usage, subject: null };
  delete bare.subjectBasis;
  return bare;
}

/** Works out every figure of a report, but none of its verdicts. */
export class Figures implements RunObserver {
  readonly #run: RunState;
  /** In the order of `RunState.devices`. */
  readonly #cards: { meter: CardMeter; jobPeak: JobPeak }[] = [];
  readonly #allocations: AllocationFigures;
  readonly #processes = new ProcessTable();
  readonly #occurrences = new PhaseOccurrences();
  readonly #phases = new PhaseTable();
  readonly #warnings = new WarningList();
  readonly #disturbances = new Disturbances();
  readonly #sensorWarnings = new SensorWarnings();
  readonly #shortWindows = new ShortWindows();
  readonly #queue = new RowQueue((timeMs, from, to) => {
    for (const { meter, jobPeak } of this.#cards) {
      meter.addRows(timeMs, from, to);
      if (this.#run.job.named) jobPeak.addRows(from, to);
    }
  });
  /** The cards on which an edge got no list, by what became of the job's figures. */
  readonly #pastBudget = { inferred: new Set<number>(), unknown: new Set<number>() };
  #hasRows = false;

  constructor(run: RunState) {
    this.#run = run;
    this.#allocations = new AllocationFigures(run);
    run.observe(this);
  }

  batch({ dropped, warnings, skippedLists = [] }: Batch): void {
    this.#disturbances.droppedTicks += dropped;
    for (const warning of warnings) this.#warnings.add(warning);
    for (const card of this.#run.devices) this.#of(card).meter.beginBatch();
    for (const { timeMs, device } of skippedLists) {
      const card = this.#run.card(device);
      if (card) this.#of(card).meter.job.expectSkip(timeMs);
    }
  }

  rows(timeMs: Float64Array, from: number, to: number): void {
    this.#hasRows = true;
    this.#queue.rows(timeMs, from, to);
  }

  event(event: DeviceEvent): void {
    const { timeMs, device, kind, value } = event;
    this.#disturbances.addEvent(event);
    const meters = this.#run.devices.flatMap((card) =>
      (device ?? card.index) === card.index ? this.#of(card).meter : [],
    );
    if (kind === 'gap') for (const meter of meters) meter.interrupt();
    if (kind === 'status' && value !== 'ok')
      this.#queue.wait(timeMs, 'event', () => meters.forEach((meter) => meter.fail()));
  }

  list(card: Card, timeMs: number): void {
    const { meter, jobPeak } = this.#of(card);
    const list = card.processes;
    if (list) this.#processes.add(card.index, list);
    const heldBytes = list?.map(({ memoryBytes }) => memoryBytes) ?? [];
    const holdings = { timeMs, list, heldBytes, unlistedBytes: card.besidesListBytes };
    this.#queue.wait(timeMs, 'list', () => {
      const isCurrent = meter.addList(holdings);
      if (this.#run.job.named) jobPeak.addList(holdings, isCurrent);
    });
  }

  phase(edge: PhaseEdge): void {
    this.#queue.wait(edge.timeMs, 'phase', (nextMs, nextRow) => {
      for (const { meter } of this.#cards) {
        this.#occurrences.extend(meter.info.index, meter.cut(edge.timeMs, nextMs, nextRow));
      }
      for (const occurrence of this.#occurrences.cross(edge)) this.#endPhase(occurrence, edge.timeMs);
    });
  }

  /** Call once the run has finished. */
  report(): ReportFigures {
    this.#queue.release();
    const { job, jobEnd, simulated } = this.#run;
    // A job that no card measured still took its time.
    const unmeasured = Number.isNaN(this.#run.startMs);
    const startMs = unmeasured ? (jobEnd?.startMs ?? 0) : this.#run.startMs;
    const durationMs = (unmeasured ? (jobEnd?.endMs ?? 0) : this.#run.timeMs) - startMs;

    const cards = this.#cards.toSorted((a, b) => a.meter.info.index - b.meter.info.index);
    const meters = cards.map(({ meter }) => meter);
    const jobMeters = meters.filter(({ info }) =>
      [info.index, ...(info.migInstances ?? [])].some((index) => job.devices.has(index)),
    );
    const jobKnown = job.named && !job.pidsForeign;
    const jobVisible = jobKnown && (jobMeters.length > 0 || !job.pidsHidden);
    const reported = (usage: Usage): Usage => (jobVisible ? usage : withoutJob(usage));
    const unread = new Tally().usage({ energyEveryMs: 0, powerLagMs: 0, limitWatts: NaN, listsOnly: false });

    const usages = cards.map(({ meter, jobPeak }) => {
      const { total } = meter;
      const listed = this.#usage('the run', durationMs, meter, total);
      const usage = reported(Object.assign({}, listed, this.#jobUsage(meter, total, listed)));
      const samples = this.#hasRows ? total.rows : total.readLists;
      return {
        device: Object.assign({}, meter.info, usage, { samples }),
        memory: jobPeak.coverage(reported(listed), total),
      };
    });
    const phases = this.#phases.phases().map((phase) => {
      const byIndex = new Map(phase.devices.map((usage) => [usage.index, usage]));
      const all = meters.map(({ info: { index }, job }) => {
        const usage = reported(byIndex.get(index) ?? unread);
        const isRefuted = usage.subjectBasis === 'inferred' && !job.boreOut(phase.startMs + phase.durationMs);
        return { index, ...usage, ...(isRefuted && UNKNOWN_JOB_USAGE) };
      });
      return { ...phase, devices: all };
    });
    const devices = usages.map(({ device }) => device);
    const outdated = meters.flatMap(({ info, total }) =>
      total.outdatedAtStart || total.outdatedAtEnd ? info.index : [],
    );
    const entries = this.#processes.entries();
    const identified = entries.filter(({ process }) => !process.unidentified);
    return {
      formatVersion: REPORT_FORMAT_VERSION,
      simulated,
      startMs,
      durationMs,
      devices,
      processes: toProcessReports(identified, devices, outdated),
      phases,
      counters: this.#counters(),
      job: jobFigures(this.#run),
      allocations: this.#allocations.report(),
      memoryCoverage: usages.flatMap(({ device, memory }) => (device.migInstances ? [] : memory)),
      disturbances: this.#disturbances.notes(
        jobKnown && jobMeters.length > 0 ? jobMeters : meters,
        jobKnown ? identified.filter(({ process }) => !process.inJob) : [],
      ),
      warnings: [
        ...this.#warnings.notes(),
        ...this.#ownWarnings(meters, entries.length - identified.length),
        ...(jobVisible ? this.#edgeWarnings() : []),
        ...agentWarnings(
          this.#run,
          identified.map(({ process }) => process),
        ),
      ],
    };
  }

  #of(card: Card): { meter: CardMeter; jobPeak: JobPeak } {
    return (this.#cards[card.place] ??= {
      meter: new CardMeter(card, this.#run.job),
      jobPeak: new JobPeak(card, this.#run),
    });
  }

  #counters(): CounterReport[] {
    return this.#run.counters
      .all()
      .filter(({ fromAgent }) => !fromAgent)
      .sort(
        (a, b) => a.name.localeCompare(b.name, 'en') || a.key.localeCompare(b.key, 'en', { numeric: true }),
      )
      .map(({ name, pid, device, allocator, samples, first, last, min, max }) => {
        return { name, pid, device, allocator, samples, first, last, min, max };
      });
  }

  #endPhase({ order, name, startMs, tallies }: Occurrence, endMs: number): void {
    const durationMs = endMs - startMs;
    const label = `phase ${JSON.stringify(name)}`;
    const devices = this.#cards.flatMap(({ meter }) => {
      const { index } = meter.info;
      const tally = tallies.get(index);
      if (!tally) return [];
      const listed = this.#usage(label, durationMs, meter, tally);
      return Object.assign({ index }, listed, this.#jobUsage(meter, tally, listed));
    });
    this.#phases.add(order, { name, startMs, durationMs, devices });
  }

  #usage(label: string, durationMs: number, meter: CardMeter, tally: Tally): Usage {
    const { sensors, info } = meter;
    const usage = tally.usage(Object.assign({ listsOnly: !this.#hasRows }, sensors));
    this.#sensorWarnings.addDoubt(info.index, tally.energy(sensors).doubt);
    const stuckMs = this.#run.card(info.index)?.stuck.totalMs ?? 0;
    if (tally === meter.total && stuckMs >= Math.max(STUCK_AFTER_MS, STUCK_SHARE * durationMs))
      usage.meanUtilizationPercent = null;
    this.#shortWindows.check(label, durationMs, meter, tally, usage);
    return usage;
  }

  #jobUsage({ info, job }: CardMeter, tally: Tally, { subject }: Usage): JobUsage {
    const usage = job.usage(tally, subject);
    if (usage.subjectBasis && (tally.outdatedAtStart || tally.outdatedAtEnd))
      this.#pastBudget[usage.subjectBasis].add(info.index);
    return usage;
  }

  #edgeWarnings(): Note[] {
    return (['inferred', 'unknown'] as const).flatMap((basis) => {
      const devices = [...this.#pastBudget[basis]].sort((a, b) => a - b);
      return devices.length > 0
        ? note(`job-memory-${basis}`, words.edgesPastBudget(basis, devices), devices)
        : [];
    });
  }

  #ownWarnings(meters: CardMeter[], unidentified: number): Note[] {
    const { phases, counters } = this.#run;
    const fromProcesses = !this.#hasRows && meters.some(({ total }) => total.listedMemory.peakBytes > 0);
    const messages = {
      'phases-unclosed': phases.overflowed && words.phasesUnclosed(MOST_OPEN_PHASES),
      'counters-left-out': counters.overflowed && words.countersLeftOut(MOST_COUNTERS),
      'processes-left-out': this.#processes.truncated && words.processesLeftOut(MAX_PROCESSES),
      'processes-unidentified': unidentified > 0 && words.processesUnidentified(unidentified),
      'memory-from-processes': fromProcesses && words.MEMORY_FROM_PROCESSES,
    };
    return [
      ...this.#disturbances.missingReadings().filter(({ code }) => !this.#warnings.has(code)),
      ...this.#sensorWarnings.notes(this.#run.devices),
      ...this.#shortWindows.warnings(),
      ...this.#phases.warnings(),
      ...Object.entries(messages).flatMap(([code, message]) => (message ? note(code, message) : [])),
    ];
  }
}
