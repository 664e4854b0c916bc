import { type Finding, type FindingEvent, type FindingOf, SEVERITY_RANK } from '../../model/finding.js';
import { note, type Note } from '../../model/note.js';
import {
  anObject,
  arrayOf,
  aString,
  checkOptions,
  integerBetween,
  numberBetween,
  oneOf,
  type Rules,
} from '../../model/options.js';
import type { RunState } from '../state/run-state.js';
import type { FindingDraft } from './detector.js';
import type { Thresholds } from './thresholds.js';

interface OpenFinding {
  finding: FindingOf;
  /** As last emitted. */
  told: FindingOf;
  openedMs: number;
  toldMs: number;
}

/** How many finished findings each detector keeps, so that a run of any length stays bounded. */
const MOST_CLOSED = 200;

/** Beyond this many finished `info` findings, one that repeats what another says of its cards may go. */
const MOST_REMARKS = 4;
/** The `info` findings under these codes say the same of every job, so a long report need not keep them all. */
const REPETITIVE_CODES = ['memory-cached', 'memory-pressure'];

const DRAFT_RULES: Rules<FindingDraft> = {
  severity: oneOf(Object.keys(SEVERITY_RANK)),
  confidence: oneOf(['suspected', 'confirmed']),
  devices: arrayOf(integerBetween(0)),
  pids: arrayOf(integerBetween(0)),
  startMs: numberBetween(-Number.MAX_SAFE_INTEGER),
  summary: aString,
  evidence: anObject,
  advice: arrayOf(aString),
};

/** An old finding changes slowly, so it is restated ever more rarely: at worst 120 times less often. */
export function restMs(ageMs: number, { updateEveryMs }: Thresholds): number {
  return Math.min(Math.max(updateEveryMs, ageMs / 10), 120 * updateEveryMs);
}

/** One detector's findings, through their life cycle. */
export class FindingLog {
  readonly #code: string;
  readonly #idPrefix: string;
  readonly #run: RunState;
  readonly #thresholds: Thresholds;
  readonly #onEvent: (event: FindingEvent) => void;
  readonly #open = new Map<string, OpenFinding>();
  readonly #closed: FindingOf[] = [];
  #opened = 0;
  /** How many finished findings were dropped to stay within `MOST_CLOSED`, and how many as repeats. */
  #omitted = 0;
  #repeats = 0;

  constructor(
    code: string,
    idPrefix: string,
    run: RunState,
    thresholds: Thresholds,
    onEvent: (event: FindingEvent) => void,
  ) {
    this.#code = code;
    this.#idPrefix = idPrefix;
    this.#run = run;
    this.#thresholds = thresholds;
    this.#onEvent = onEvent;
  }

  get #nowMs(): number {
    return this.#run.timeMs || 0;
  }

  // Properties rather than methods, so that a detector may destructure its context.
  readonly report = (key: string, draft: FindingDraft): void => {
    const nowMs = this.#nowMs;
    const entry = this.#open.get(key);
    const finding = this.#complete(draft, entry?.finding);
    if (!entry) {
      this.#open.set(key, { finding, told: finding, openedMs: nowMs, toldMs: nowMs });
      this.#emit('opened', finding);
      return;
    }
    entry.finding = finding;
    const urgent = finding.severity !== entry.told.severity || finding.confidence !== entry.told.confidence;
    if (urgent || nowMs - entry.toldMs >= restMs(nowMs - entry.openedMs, this.#thresholds)) this.#tell(entry);
  };

  readonly close = (key: string, endMs: number = this.#nowMs): void => {
    const finding = this.#end(key, endMs);
    if (!finding) return;
    this.#emit('closed', finding);
    this.#closed.push(finding);
    if (REPETITIVE_CODES.includes(this.#code)) this.#dropRepeat();
    if (this.#closed.length <= MOST_CLOSED) return;
    const mildest = Math.min(...this.#closed.map(({ severity }) => SEVERITY_RANK[severity]));
    const oldest = this.#closed.findIndex(({ severity }) => SEVERITY_RANK[severity] === mildest);
    this.#closed.splice(oldest, 1);
    this.#omitted++;
  };

  readonly withdraw = (key: string): void => {
    const finding = this.#end(key, this.#nowMs);
    if (finding) this.#emit('withdrawn', finding);
  };

  readonly withdrawClosed = (isWrong: (finding: FindingOf) => boolean): void => {
    for (const finding of this.#closed.filter(isWrong)) {
      this.#closed.splice(this.#closed.indexOf(finding), 1);
      this.#emit('withdrawn', finding);
    }
    if (this.#closed.length === 0) this.#repeats = 0;
  };

  /** Emits the updates that the rate limit held back. */
  flush(): void {
    for (const entry of this.#open.values()) this.#tell(entry);
  }

  findings(): Finding[] {
    return [...this.#closed, ...Array.from(this.#open.values(), ({ finding }) => finding)] as Finding[];
  }

  omissions(): Note[] {
    const shorter = 'Analyse a shorter stretch to see them.';
    return [
      this.#repeats > 0 &&
        `Shorter info findings that say the same of the same cards were left out: ${this.#repeats}. ${shorter}`,
      this.#omitted > 0 &&
        `${this.#omitted} earlier findings were left out, to keep the latest and most severe ${MOST_CLOSED}. ${shorter}`,
    ].flatMap((message) => (message ? note(this.#code, message) : []));
  }

  /** Drops the shortest finished remark whose cards all have another. */
  #dropRepeat(): void {
    const remarks = this.#closed.filter(({ severity }) => severity === 'info');
    if (remarks.length <= MOST_REMARKS) return;
    const lengthMs = ({ startMs, endMs }: FindingOf): number => (endMs ?? startMs) - startMs;
    const repeat = remarks
      .sort((a, b) => lengthMs(a) - lengthMs(b))
      .find((remark) =>
        remark.devices.every((card) =>
          remarks.some((other) => other !== remark && other.devices.includes(card)),
        ),
      );
    if (!repeat) return;
    this.#closed.splice(this.#closed.indexOf(repeat), 1);
    this.#repeats++;
  }

  #tell(entry: OpenFinding): void {
    if (entry.finding === entry.told || JSON.stringify(entry.finding) === JSON.stringify(entry.told)) return;
    entry.told = entry.finding;
    entry.toldMs = this.#nowMs;
    this.#emit('updated', entry.finding);
  }

  #end(key: string, endMs: number): FindingOf | undefined {
    const finding = this.#open.get(key)?.finding;
    if (!finding) return undefined;
    this.#open.delete(key);
    return {
      ...finding,
      endMs: Math.max(finding.startMs, Number.isFinite(endMs) ? endMs : this.#nowMs),
    };
  }

  #emit(type: FindingEvent['type'], finding: FindingOf): void {
    this.#onEvent({ type, finding: finding as Finding });
  }

  #complete(draft: FindingDraft, before: FindingOf | undefined): FindingOf {
    checkOptions('report', draft, DRAFT_RULES, ['severity', 'summary']);
    const devices = [...(draft.devices ?? [])];
    return {
      id: before?.id ?? `${this.#idPrefix}-${++this.#opened}`,
      code: this.#code,
      severity: draft.severity,
      confidence: draft.confidence ?? 'confirmed',
      devices,
      deviceUuids: devices.flatMap((device) => this.#run.card(device)?.info.uuid ?? []),
      pids: [...(draft.pids ?? [])],
      startMs: draft.startMs ?? before?.startMs ?? this.#nowMs,
      endMs: null,
      summary: draft.summary,
      // Also parts the finding from state that the detector goes on changing.
      evidence: JSON.parse(JSON.stringify(draft.evidence ?? {})) as object,
      advice: [...(draft.advice ?? [])],
    };
  }
}
