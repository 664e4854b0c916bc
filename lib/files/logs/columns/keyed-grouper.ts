import type { LogContext } from '../context.js';
import type { CardSeries } from '../samples/card-series.js';
import { Machines } from '../samples/machines.js';
import { SLOT, type Label, type Row } from '../samples/row.js';
import { hasRole, type Layout } from './column.js';
import type { RowGrouper } from './grouping.js';

/** A clock that counts whole seconds can move on in the middle of a sample. */
const COARSE_STEP_MS = 1000;

/** A card's figure, the process's that add up to it, and the columns that give those. */
const SUMS = [
  ['memoryUsedBytes', 'memoryBytes', ['processMemoryBytes', 'reservedBytes']],
  ['utilizationPercent', 'utilizationPercent', ['processUtilizationPercent']],
] as const;

/** What tells a layout's rows apart: the card's index, else one of its labels, else the process. */
export function rowKeyOf({ columns }: Layout): 'index' | Label | 'pid' | undefined {
  if (columns.some(({ role, card }) => role === 'index' || card !== undefined)) return 'index';
  const manyHosts = new Set(columns.find(({ role }) => role === 'host')?.known).size > 1;
  const filled = columns.filter(({ known }) => known.length > 0);
  const choices: Label[] = manyHosts ? ['uuid', 'host'] : ['uuid', 'pciBusId', 'serial'];
  const label = choices.find((choice) => hasRole(filled.length > 0 ? filled : columns, choice));
  return label ?? (hasRole(columns, 'pid') ? 'pid' : undefined);
}

/** Groups rows that name their card or their process. A sample ends when one of them comes again. */
export class KeyedGrouper implements RowGrouper {
  readonly #context: LogContext;
  readonly #machines: Machines;
  readonly #spanMs: number;
  readonly #identity: Label | undefined;
  readonly #listsProcesses: boolean;
  readonly #sums: (typeof SUMS)[number][];
  /** The sample last written to, and its stamp. */
  #sample = -2;
  #stamp = NaN;
  #lastIndex = -1;
  #opensBlock = false;
  #samplesInBlock = 0;
  /** False while adding processes to a sample that another query began. */
  #ownsSample = false;
  #lastBegun = -1;
  /** False while another query alternates with this one, and gives the cards' own figures. */
  #isAlone = true;
  #listOpen = false;
  /** Whether a header that starts a list of processes has no row under it yet. */
  #isEmpty = false;
  readonly #hasClock: boolean;
  readonly #omitsIdleCards: boolean;

  /** Rows whose stamps are further apart than `spanMs` belong to different samples. */
  constructor(layout: Layout, spanMs: number, context: LogContext) {
    const { columns } = layout;
    this.#context = context;
    this.#machines = new Machines(context);
    this.#spanMs = spanMs;
    this.#hasClock = layout.clock !== null;
    this.#omitsIdleCards = !hasRole(columns, 'index');
    const key = rowKeyOf(layout);
    this.#identity = key === 'index' || key === 'pid' ? undefined : key;
    this.#listsProcesses = hasRole(columns, 'pid');
    this.#sums = SUMS.filter(
      ([metric, , roles]) => !hasRole(columns, metric) && roles.some((role) => hasRole(columns, role)),
    );
  }

  add(row: Row, stamp: number): boolean {
    const { samples } = this.#context;
    const card = this.#cardOf(row);
    if (!card) return false;
    if (this.#listsProcesses && !this.#ownsSample && Number.isNaN(this.#stamp)) this.#stamp = stamp;
    if (this.#sample !== samples.current || this.#context.hasDate || this.#startsSample(card, row, stamp)) {
      this.#begin(stamp);
      this.#sample = samples.current;
    }
    this.#opensBlock = this.#isEmpty = false;
    this.#lastIndex = card.info.index;
    samples.write(card, row);
    if (this.#listsProcesses) {
      this.#listOpen = true;
      samples.addProcess(
        card,
        row.get('pid'),
        row.labels.processName ?? null,
        row.get('processMemoryBytes'),
        row.get('processUtilizationPercent'),
      );
    }
    return true;
  }

  openBlock(opener: 'header' | 'date'): void {
    const { samples, hasDate } = this.#context;
    // A header that comes less often than samples do, as pmon's does, may fall in the middle of one.
    this.#opensBlock = opener === 'date' || this.#samplesInBlock <= 1;
    this.#samplesInBlock = 0;
    this.#isEmpty = opener === 'header' && this.#listsProcesses && !this.#hasClock;
    if (!this.#listsProcesses || hasDate || samples.current < 0 || this.#sample === samples.current) return;
    if (samples.cards.some(({ listedSample }) => listedSample === samples.current)) return;
    // Another query has just read the cards, and these are their processes, even if there are none.
    this.#sample = samples.current;
    this.#stamp = NaN;
    this.#ownsSample = this.#opensBlock = this.#isEmpty = false;
    this.#listOpen = this.#identity !== undefined || samples.cards.length === 1;
  }

  /** A header with nothing under it says that no process was running. */
  closeBlock(): void {
    if (!this.#isEmpty) return;
    const { samples } = this.#context;
    if (
      samples.cards.length === 0 &&
      (this.#identity !== undefined || !this.#omitsIdleCards || !this.#loneCard())
    )
      return;
    this.#begin(NaN);
    this.#isEmpty = false;
    this.#listOpen = true;
    this.finish();
  }

  /** Completes the process lists of the sample being read. */
  finish(): void {
    if (!this.#listOpen) return;
    this.#listOpen = false;
    const { samples } = this.#context;
    for (const card of samples.cards) {
      samples.closeProcessList(card);
      // pmon has a row for every card that it watches, but a query has none for a card without processes.
      if (this.#ownsSample && this.#isAlone && (card.lastSample === samples.current || this.#omitsIdleCards))
        this.#sumProcesses(card);
    }
  }

  #begin(stamp: number): void {
    const { samples } = this.#context;
    this.finish();
    this.#isAlone = this.#lastBegun === samples.current;
    this.#context.beginSample(stamp);
    this.#lastBegun = samples.current;
    this.#samplesInBlock++;
    this.#stamp = stamp;
    this.#ownsSample = true;
  }

  #cardOf(row: Row): CardSeries | null {
    const identity = this.#identity && row.labels[this.#identity];
    if (this.#identity === 'host') row.index = 0;
    else if (this.#identity) return identity ? this.#context.samples.cardByIdentity(identity) : null;
    return row.index >= 0 ? this.#machines.cardOf(row) : this.#loneCard();
  }

  /** The card of processes that name none. */
  #loneCard(): CardSeries | null {
    const { samples, warnings } = this.#context;
    if (samples.cards.length === 0) {
      warnings.once(
        'cards-assumed',
        'The processes do not name their card, so all are taken to be on one. Log gpu_uuid too.',
      );
    }
    if (samples.cards.length <= 1) return samples.cards[0] ?? samples.cardAt(0);
    warnings.once(
      'processes-ignored',
      'The processes are left out, since their rows do not say which card each is on. Log uuid and gpu_uuid.',
    );
    return null;
  }

  #startsSample(card: CardSeries, row: Row, stamp: number): boolean {
    if (this.#stamp - stamp > Math.max(this.#spanMs, COARSE_STEP_MS)) return true;
    const stepMs = Math.abs(stamp - this.#stamp);
    const wrapped = card.info.index <= this.#lastIndex;
    const seen = card.lastSample === this.#sample;
    if (!this.#listsProcesses) {
      // A card that follows the one before is in its sample, however slow the driver was.
      return (
        seen ||
        (stepMs > this.#spanMs &&
          card.info.index !== this.#lastIndex + 1 &&
          (wrapped || stepMs > COARSE_STEP_MS))
      );
    }
    if (stepMs > this.#spanMs && (wrapped || stepMs > COARSE_STEP_MS)) return true;
    if (this.#opensBlock && Number.isNaN(stepMs) && wrapped) return true;
    const pid = row.values[SLOT.pid] ?? NaN;
    if (Number.isNaN(pid) || card.processes.size === 0) return seen && this.#ownsSample;
    // Without a card column, a process on several cards has several rows in one sample.
    const onAnotherCard = row.index < 0 && !this.#identity && stepMs <= this.#spanMs;
    return card.processes.has(pid) && !onAnotherCard;
  }

  /** A log of processes alone has no other figures for the card. */
  #sumProcesses(card: CardSeries): void {
    const { samples, warnings } = this.#context;
    for (const [metric, field] of this.#sums) {
      const known = [...card.processes.values()].flatMap((process) => process[field] ?? []);
      if (known.length === 0 && card.processes.size > 0) continue;
      const sum = known.reduce((total, value) => total + value, 0);
      samples.set(card, SLOT[metric], metric === 'utilizationPercent' ? Math.min(100, sum) : sum);
      warnings.once(
        'processes-summed',
        "The log lists only processes, so a card's figures are the sum of theirs, without what the driver and unlisted processes use.",
      );
    }
  }
}
