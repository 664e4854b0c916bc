// What the page's script is given. Times are milliseconds since the run's start, and memory is in MiB.
import type { Maybe } from '../../model/metrics.js';

export const PAGE_DATA_ID = 'chart-data';

export const PLOTTED_METRICS = [
  'memoryUsedBytes',
  'utilizationPercent',
  'powerWatts',
  'powerLimitWatts',
  'smClockMhz',
  'memoryClockMhz',
  'temperatureCelsius',
] as const;

export type PlottedMetric = (typeof PLOTTED_METRICS)[number];

/** A value for each of `PageData.timeMs`; null where it is unknown. */
export interface Series {
  high: Maybe[];
  /** Absent, with `mean`, when no point stands for readings that differ. */
  low?: Maybe[];
  mean?: Maybe[];
  /** The report's mean over the whole run, so that the charts and the tables agree. */
  runMean?: Maybe;
}

/** That of a ledger's live band. */
export const LIVE_STYLE = 0;

export interface NamedSeries extends Series {
  label: string;
  /** Which colour and hatching a band has, where that is not its place in the stack. */
  style?: number;
}

export interface PageCard {
  /** Null for the allocators that are on no card. */
  index: Maybe;
  /** Such as `GPU 0`. */
  title: string;
  name: string | null;
  capacityMib: Maybe;
  series: Partial<Record<PlottedMetric, Series>>;
  /** Memory by process, from the bottom of the stack. */
  bands: NamedSeries[];
  /** The ledger's parts, with live memory first; empty where no allocator was seen. */
  ledger: NamedSeries[];
  /** By the allocator's own count, which sees between the ledger's readings. */
  peakLiveMib: number;
}

export interface PageLeak {
  onsetMib: number;
  mibPerMs: number;
  latestMs: number;
  /** When the card fills; null when the headroom is unknown, or it has filled. */
  fullMs: Maybe;
  /** Whether the fit is to an allocator's live bytes, and so belongs on the ledger. */
  isLive: boolean;
}

export type TimeSpan = [startMs: number, endMs: number];

/** A few stalls that are typical of a starved card. */
export interface PageStalls {
  /** What to show, so that they are in view. */
  range: TimeSpan;
  spans: TimeSpan[];
  /** The card's utilisation over that range, even where the rest of the run was thinned. */
  timeMs: number[];
  percent: Maybe[];
}

export interface PageFinding {
  /** The one that the evidence is about comes first. */
  devices: Maybe[];
  /** The chart that shows it best. */
  metric: PlottedMetric | 'ledger';
  startMs: number;
  endMs: number;
  isAlarm: boolean;
  leak: PageLeak | null;
  stalls: PageStalls | null;
}

export interface FlameFrame {
  /** A group is an allocator or a tag. */
  kind: 'own' | 'library' | 'group' | 'unknown';
  label: string;
  /** The file in full; empty for what is no frame of a stack. */
  path: string;
}

export interface PageFlame {
  id: 'peak' | 'end' | 'grown';
  title: string;
  frames: FlameFrame[];
  /** Their frames are places in `frames`, outermost first. */
  sites: { frames: number[]; bytes: number; heldBy: string | null }[];
}

export interface PageData {
  /** Unix time of the start; null when the source had no calendar. */
  clockMs: Maybe;
  durationMs: number;
  timeMs: number[];
  /** From the first to the last of the readings that each point stands for; absent when every reading is a point. */
  lengthMs?: number[];
  /** The stretch that one point may stand for; null when every reading is a point. */
  thinnedToMs: Maybe;
  cards: PageCard[];
  /** The card that ran out of memory. */
  oomDevice: Maybe;
  counters: (NamedSeries & { inMib: boolean })[];
  omittedCounters: number;
  phases: { name: string; start: number; end: number; row: number }[];
  omittedPhases: number;
  events: { timeMs: number; device: Maybe; title: string }[];
  /** The most urgent first. A verdict's `data-finding` is a place here. */
  findings: PageFinding[];
  flames: PageFlame[];
}
