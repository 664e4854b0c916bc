import type { AllocationRecord, LivePhase } from '../../model/allocations.js';
import type { Maybe } from '../../model/metrics.js';
import type { Allocator } from '../state/allocators.js';
import type { PhaseEdge, PhaseSpan } from '../state/phases.js';
import type { RunObserver, RunState } from '../state/run-state.js';
import { MAX_PHASES } from './phase-table.js';

interface OpenPhase {
  startBytes: number;
  peakBytes: number;
  /** Whether an allocator was read during it. If none was, its figures are unknown. */
  read: boolean;
}

/** Live memory by phase name: that of the phase's own process, or of all where it names none. */
export class LivePhases implements RunObserver {
  readonly #run: RunState;
  readonly #open = new Map<PhaseSpan, OpenPhase>();
  readonly #byName = new Map<string, LivePhase>();
  readonly #peakBefore = new WeakMap<Allocator, number>();

  constructor(run: RunState) {
    this.#run = run;
    run.observe(this);
  }

  allocation(allocator: Allocator, record: AllocationRecord): void {
    if (record.kind !== 'usage' || record.liveBytes === null) return;
    // A new record was set since the last reading, so the allocator held that much more in between.
    const isRecord = allocator.peakLiveBytes > (this.#peakBefore.get(allocator) ?? Infinity);
    const spikeBytes = isRecord ? allocator.peakLiveBytes - record.liveBytes : 0;
    this.#peakBefore.set(allocator, allocator.peakLiveBytes);
    for (const [{ pid }, phase] of this.#open) {
      if (pid !== null && pid !== allocator.pid) continue;
      phase.read = true;
      phase.peakBytes = Math.max(phase.peakBytes, this.#liveBytes(pid) + spikeBytes);
    }
  }

  phase({ ended, begun }: PhaseEdge): void {
    for (const span of ended) this.#end(span);
    if (!begun) return;
    const startBytes = this.#liveBytes(begun.pid);
    this.#open.set(begun, { startBytes, peakBytes: startBytes, read: false });
  }

  report(): LivePhase[] {
    return [...this.#byName.values()];
  }

  #end(span: PhaseSpan): void {
    const { name, pid } = span;
    const open = this.#open.get(span);
    this.#open.delete(span);
    if (!open?.read || (this.#byName.size >= MAX_PHASES && !this.#byName.has(name))) return;
    const phase = this.#byName.get(name) ?? { name, peakLiveBytes: 0, retainedLiveBytes: 0 };
    phase.peakLiveBytes = Math.max(phase.peakLiveBytes, open.peakBytes);
    phase.retainedLiveBytes += this.#liveBytes(pid) - open.startBytes;
    this.#byName.set(name, phase);
  }

  #liveBytes(pid: Maybe): number {
    return this.#run.allocators
      .all()
      .filter((allocator) => pid === null || allocator.pid === pid)
      .reduce((sum, { usage }) => sum + (usage?.liveBytes ?? 0), 0);
  }
}
