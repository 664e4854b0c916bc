import type { PageCard, PageData, PageFinding } from '../page-data.js';

/** `range` also covers the chosen finding and the memory axis, and `cursor` the pin. */
type ViewEvent = 'range' | 'cursor' | 'pin' | 'card';

const LEAST_SPAN_MS = 1;
// Past this many times the leak's own length, showing the card fill would squash the readings to a sliver.
const MOST_PROJECTION = 8;

/** What every chart shares: the stretch of time shown, the cursor, the chosen card and the chosen finding. */
export class View {
  readonly data: PageData;
  readonly runEndMs: number;
  /** The card that the page opens on. */
  readonly firstCard: PageCard;
  fromMs = 0;
  toMs: number;
  /** A place in `data.timeMs`. It is always on a point, so that a time never has two readouts. */
  cursor: number | null = null;
  /** A pinned cursor does not follow the pointer. */
  isPinned = false;
  card: PageCard;
  finding: PageFinding | null = null;
  /** Whether the memory axis spans only the readings in view, rather than zero to capacity. */
  magnifiesMemory = false;
  /** Zooming stops where it would show no more. */
  readonly #leastSpanMs: number;
  readonly #changes = new EventTarget();

  constructor(data: PageData, card: PageCard) {
    const { timeMs, durationMs } = data;
    this.data = data;
    this.card = this.firstCard = card;
    this.toMs = this.runEndMs = Math.max(durationMs, timeMs.at(-1) ?? 0) || 1000;
    const closestMs = timeMs.reduce(
      (least, ms, at) => Math.min(least, ms - (timeMs[at - 1] ?? -Infinity)),
      Infinity,
    );
    this.#leastSpanMs = Math.max(LEAST_SPAN_MS, Math.min(this.runEndMs, 2 * closestMs));
  }

  get spanMs(): number {
    return this.toMs - this.fromMs;
  }

  get cursorMs(): number | null {
    return this.data.timeMs[this.cursor ?? NaN] ?? null;
  }

  get showsWholeRun(): boolean {
    return this.fromMs <= 0 && this.toMs >= this.runEndMs;
  }

  on(change: ViewEvent, listener: () => void, signal?: AbortSignal): void {
    this.#changes.addEventListener(change, listener, { signal });
  }

  /** Shows a stretch, slid back inside the run, or the chosen leak's projection, if it sticks out. */
  show(fromMs: number, toMs: number): void {
    const limitMs = Math.max(this.runEndMs, (this.finding?.leak?.fullMs ?? 0) * 1.04);
    const spanMs = this.#allowedSpanMs(toMs - fromMs, limitMs);
    const widenedMs = Math.max(0, spanMs - (toMs - fromMs));
    this.fromMs = Math.max(0, Math.min(fromMs - widenedMs / 2, limitMs - spanMs));
    this.toMs = this.fromMs + spanMs;
    const { cursorMs } = this;
    if (cursorMs !== null && (cursorMs < this.fromMs || cursorMs > this.toMs)) this.pin(null);
    this.#emit('range');
  }

  /** Scales the span around a time: by default the cursor's, or else the middle. */
  zoom(
    factor: number,
    pivotMs = this.cursorMs ?? (this.fromMs + Math.min(this.toMs, this.runEndMs)) / 2,
  ): void {
    const scale = this.#allowedSpanMs(factor * this.spanMs) / this.spanMs;
    this.show(pivotMs - (pivotMs - this.fromMs) * scale, pivotMs + (this.toMs - pivotMs) * scale);
  }

  pan(spans: number): void {
    this.show(this.fromMs + spans * this.spanMs, this.toMs + spans * this.spanMs);
  }

  reset(): void {
    this.finding = null;
    this.show(0, this.runEndMs);
  }

  toggleMagnifying(): void {
    this.magnifiesMemory = !this.magnifiesMemory;
    this.#emit('range');
  }

  /** Moves the cursor, unless it is pinned. */
  pointAt(point: number | null): void {
    if (this.isPinned || point === this.cursor) return;
    this.cursor = point;
    this.#emit('cursor');
  }

  /** Null lets go of the cursor. */
  pin(point: number | null): void {
    const wasPinned = this.isPinned;
    this.cursor = point;
    this.isPinned = point !== null;
    this.#emit('cursor');
    if (wasPinned || this.isPinned) this.#emit('pin');
  }

  togglePin(point: number | null): void {
    this.pin(this.isPinned && point === this.cursor ? null : point);
  }

  chooseCard(card: PageCard | undefined): void {
    if (!card || card === this.card) return;
    this.card = card;
    this.#emit('card');
  }

  chooseFinding(finding: PageFinding): void {
    this.finding = finding;
    const { devices, leak, stalls } = finding;
    this.chooseCard(this.data.cards.find((card) => card.index === devices[0]));
    if (stalls) {
      this.show(...stalls.range);
      return;
    }
    const lengthMs = Math.max(finding.endMs - finding.startMs, this.runEndMs / 100);
    const startMs = (finding.startMs + finding.endMs - lengthMs) / 2;
    let endMs = startMs + lengthMs;
    if (leak?.fullMs != null) {
      const isNear = leak.fullMs - endMs <= MOST_PROJECTION * lengthMs;
      endMs = Math.max(endMs, isNear ? leak.fullMs : endMs + lengthMs / 2);
    }
    const marginMs = (endMs - startMs) / 16;
    this.show(Math.max(0, startMs - marginMs), endMs + marginMs);
  }

  #allowedSpanMs(wantedMs: number, mostMs = Infinity): number {
    // Stalls keep readings that are closer together than the points of a thinned run.
    const [firstMs, lastMs] = this.finding?.stalls?.range ?? [0, Infinity];
    return Math.min(mostMs, Math.max(Math.min(this.#leastSpanMs, lastMs - firstMs), wantedMs));
  }

  #emit(change: ViewEvent): void {
    this.#changes.dispatchEvent(new Event(change));
  }
}
