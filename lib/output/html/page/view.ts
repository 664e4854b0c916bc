import type { PageCard, PageData, PageFinding } from '../page-data.js';

type ViewEvent = 'range' | 'cursor' | 'card';

const LEAST_SPAN_MS = 1;
// Past this many times the leak's own length, showing the card fill would squash the readings to a sliver.
const MOST_PROJECTION = 8;

/** What every chart shares: the stretch of time shown, the cursor, the chosen card and the chosen finding. */
export class View {
  readonly data: PageData;
  fromMs = 0;
  toMs: number;
  cursorMs: number | null = null;
  card: PageCard;
  finding: PageFinding | null = null;
  /** Whether the memory axis spans only the readings in view, rather than zero to capacity. */
  magnifiesMemory = false;
  readonly #runEndMs: number;
  readonly #changes = new EventTarget();

  constructor(data: PageData, card: PageCard) {
    this.data = data;
    this.card = card;
    this.#runEndMs = Math.max(data.durationMs, data.timeMs.at(-1) ?? 0) || 1000;
    this.toMs = this.#runEndMs;
  }

  get spanMs(): number {
    return this.toMs - this.fromMs;
  }

  get showsWholeRun(): boolean {
    return this.fromMs <= 0 && this.toMs >= this.#runEndMs;
  }

  on(change: ViewEvent, listener: () => void, signal?: AbortSignal): void {
    this.#changes.addEventListener(change, listener, { signal });
  }

  /** Shows a stretch, slid back inside the run, or the chosen leak's projection, if it sticks out. */
  show(fromMs: number, toMs: number): void {
    const limitMs = Math.max(this.#runEndMs, (this.finding?.leak?.fullMs ?? 0) * 1.04);
    const spanMs = Math.min(limitMs, Math.max(LEAST_SPAN_MS, toMs - fromMs));
    this.fromMs = Math.max(0, Math.min(fromMs, limitMs - spanMs));
    this.toMs = this.fromMs + spanMs;
    if (this.cursorMs !== null && (this.cursorMs < this.fromMs || this.cursorMs > this.toMs))
      this.cursorMs = null;
    this.#emit('range');
  }

  /** Scales the span, around the cursor if there is one. */
  zoom(factor: number): void {
    const pivotMs = this.cursorMs ?? (this.fromMs + Math.min(this.toMs, this.#runEndMs)) / 2;
    this.show(pivotMs - (pivotMs - this.fromMs) * factor, pivotMs + (this.toMs - pivotMs) * factor);
  }

  pan(spans: number): void {
    this.show(this.fromMs + spans * this.spanMs, this.toMs + spans * this.spanMs);
  }

  reset(): void {
    this.finding = null;
    this.show(0, this.#runEndMs);
  }

  toggleMagnifying(): void {
    this.magnifiesMemory = !this.magnifiesMemory;
    this.#emit('range');
  }

  pointAt(timeMs: number | null): void {
    this.cursorMs = timeMs === null ? null : Math.max(this.fromMs, Math.min(this.toMs, timeMs));
    this.#emit('cursor');
  }

  chooseCard(card: PageCard | undefined): void {
    if (!card || card === this.card) return;
    this.card = card;
    this.#emit('card');
  }

  chooseFinding(finding: PageFinding): void {
    this.finding = finding;
    const { devices, startMs, leak } = finding;
    this.chooseCard(this.data.cards.find((card) => card.index === devices[0]));
    const lengthMs = Math.max(finding.endMs - startMs, this.#runEndMs / 100);
    let endMs = startMs + lengthMs;
    if (leak?.fullMs != null) {
      const isNear = leak.fullMs - endMs <= MOST_PROJECTION * lengthMs;
      endMs = Math.max(endMs, isNear ? leak.fullMs : endMs + lengthMs / 2);
    }
    const marginMs = (endMs - startMs) / 16;
    this.show(Math.max(0, startMs - marginMs), endMs + marginMs);
  }

  #emit(change: ViewEvent): void {
    this.#changes.dispatchEvent(new Event(change));
  }
}
