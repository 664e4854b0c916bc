import { Phases, type PhaseSpan } from '../../analysis/state/phases.js';
import type { AllocationRecord } from '../../model/allocations.js';
import type { Batch, DeviceEvent, Mark } from '../../model/batch.js';
import type { Report } from '../../model/report.js';
import { cardName } from '../../wording/cards.js';
import type { Exporter } from '../exporter.js';
import { eventTitle } from '../text/verdict.js';
import { CardTrace } from './card.js';
import { counter, pidOf, type Stretch, type TraceEvent, Tracks } from './events.js';

const RUN = pidOf(null);
// Phases wait to be laid out together, since an inner one ends before the one around it.
const MOST_WAITING_PHASES = 100_000;

/** Writes Chrome's trace-event JSON, which Perfetto opens. */
export class TraceExporter implements Exporter {
  readonly #pending = ['{"displayTimeUnit":"ms","traceEvents":['];
  #separator = '\n';
  readonly #emit = (event: TraceEvent): void => {
    this.#pending.push(this.#separator, JSON.stringify(event));
    this.#separator = ',\n';
  };
  readonly #tracks = new Tracks(this.#emit);
  readonly #cards = new Map<number, CardTrace>();
  readonly #gapEndMsByPid = new Map<number, number>();
  readonly #phases = new Phases();
  readonly #waitingPhases: PhaseSpan[] = [];
  #phaseParts = 0;

  push(batch: Batch): string {
    for (const card of batch.devices) this.#card(card.index).addRows(batch.timeMs, card);
    for (const list of batch.processes) this.#card(list.device).addList(list);
    for (const event of batch.events) this.#addEvent(event);
    for (const mark of batch.marks) this.#addMark(mark);
    for (const record of batch.allocations ?? []) this.#addUsage(record);
    if (this.#waitingPhases.length > MOST_WAITING_PHASES) this.#writePhases();
    return this.#take();
  }

  finish(report: Report): string {
    const { simulated, startMs, findings, oom } = report;
    const endMs = startMs + report.durationMs;
    const label = simulated ? ' (simulated)' : '';
    this.#tracks.nameGroup(RUN, `gpuscope${label}`);
    for (const [index, card] of this.#cards) {
      const name = report.devices.find((device) => device.index === index)?.name;
      this.#tracks.nameGroup(pidOf(index), `${cardName(index)}${name ? `: ${name}` : ''}${label}`);
      card.finish(endMs);
    }
    const findingSpans = findings.map((finding) => ({
      name: finding.code,
      start: finding.startMs,
      end: finding.endMs ?? endMs,
      args: finding,
    }));
    this.#waitingPhases.push(...this.#phases.endAll(endMs).ended);
    this.#writePhases();
    this.#tracks.spans(RUN, 'Findings', findingSpans);
    if (oom) this.#tracks.instant(RUN, 'Events', endMs, 'Out of GPU memory', oom);
    const otherData = { source: 'gpuscope', simulated };
    return `${this.#take()}\n],"otherData":${JSON.stringify(otherData)}}\n`;
  }

  #card(index: number): CardTrace {
    let card = this.#cards.get(index);
    if (!card) this.#cards.set(index, (card = new CardTrace(index, this.#tracks, this.#emit)));
    return card;
  }

  #addEvent(event: DeviceEvent): void {
    const { timeMs, kind, value } = event;
    const pid = pidOf(event.device);
    if (kind !== 'gap') {
      this.#tracks.instant(pid, 'Events', timeMs, eventTitle(event), { [kind]: value });
      return;
    }
    const start = Math.max(timeMs - Number(value), this.#gapEndMsByPid.get(pid) ?? 0);
    this.#gapEndMsByPid.set(pid, timeMs);
    this.#tracks.spans(pid, 'Gaps', [{ name: eventTitle(event), start, end: timeMs, args: {} }]);
  }

  #addMark(mark: Mark): void {
    const { timeMs, kind, value, device, pid, allocator } = mark;
    const name = allocator ? `${allocator} ${mark.name}` : mark.name;
    if (kind === 'phase') {
      this.#waitingPhases.push(...this.#phases.add(mark).ended);
    } else if (kind === 'step') {
      this.#tracks.instant(RUN, 'Steps', timeMs, 'step', { step: value, pid, device });
    } else if (value !== null && Number.isFinite(value)) {
      this.#emit(counter(pidOf(device), pid === null ? name : `${name} of ${pid}`, timeMs, 'value', value));
    }
  }

  #addUsage(record: AllocationRecord): void {
    if (record.kind !== 'usage') return;
    const { timeMs, device, pid, allocator, liveBytes, reservedBytes } = record;
    for (const [part, bytes] of Object.entries({ live: liveBytes, reserved: reservedBytes })) {
      const name = `${allocator} ${part}${pid === null ? '' : ` of ${pid}`}`;
      if (bytes !== null) this.#emit(counter(pidOf(device), name, timeMs, 'bytes', bytes));
    }
  }

  /** Each process gets its own track, and so does each later part, whose spans may cross the earlier ones. */
  #writePhases(): void {
    const part = ++this.#phaseParts > 1 ? `, part ${this.#phaseParts}` : '';
    const spansByTrack = new Map<string, Stretch[]>();
    for (const span of this.#waitingPhases.splice(0)) {
      const track = `Phases${span.pid === null ? '' : ` of ${span.pid}`}${part}`;
      const spans = spansByTrack.get(track) ?? [];
      spans.push({ name: span.name, start: span.startMs, end: span.endMs, args: {} });
      spansByTrack.set(track, spans);
    }
    for (const [track, spans] of spansByTrack) this.#tracks.spans(RUN, track, spans);
  }

  #take(): string {
    return this.#pending.splice(0).join('');
  }
}
