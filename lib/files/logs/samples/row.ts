import { METRICS } from '../../../model/metrics.js';

/** An allocator's own figures, which a script logs. */
export const COUNTERS = ['liveBytes', 'reservedBytes'] as const;

/** Every number that a log can give about a card or a process. The metrics come first. */
export const QUANTITIES = [
  ...METRICS,
  ...COUNTERS,
  'memoryTotalBytes',
  'maxSmClockMhz',
  'maxLinkWidth',
  'memoryReservedBytes',
  'pid',
  'processMemoryBytes',
  'processUtilizationPercent',
] as const;

export type Quantity = (typeof QUANTITIES)[number];

/** NaN where unknown. */
export type Readings = Partial<Record<Quantity, number>>;

export function isQuantity(name: string): name is Quantity {
  return (QUANTITIES as readonly string[]).includes(name);
}

export function isCounter(name: string | undefined): name is (typeof COUNTERS)[number] {
  return COUNTERS.some((counter) => counter === name);
}

/** Where each quantity is in `Row.values`. */
export const SLOT = Object.fromEntries(QUANTITIES.map((name, slot) => [name, slot])) as Record<
  Quantity,
  number
>;

export type Label =
  'uuid' | 'pciBusId' | 'serial' | 'name' | 'driverVersion' | 'host' | 'processName' | 'phase';

/** What one line says about one card. Readers refill the same one, so that a line allocates nothing. */
export class Row {
  /** NaN where unknown. */
  readonly values = new Float64Array(QUANTITIES.length).fill(NaN);
  readonly labels: Partial<Record<Label, string | null>>;
  /** The card's index, or -1 when the line does not give it. */
  index: number;
  powerSource: 'instant' | 'average' | null = null;
  /** Whether the driver said that the card has fallen off the bus. */
  lost = false;

  constructor(index = -1, labels: Row['labels'] = {}) {
    this.index = index;
    this.labels = labels;
  }

  get(quantity: Quantity): number {
    return this.values[SLOT[quantity]] ?? NaN;
  }

  copy(other: Row): void {
    this.values.set(other.values);
    Object.assign(this.labels, other.labels);
    this.powerSource = other.powerSource;
    this.lost = other.lost;
  }
}
