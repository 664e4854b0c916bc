import type {
  AllocationRecord,
  AllocationsReport,
  AllocatorReport,
  Ledger,
  Site,
} from '../../model/allocations.js';
import { type Maybe, toMaybe } from '../../model/metrics.js';
import { grownSites, type SiteList, withRemainder } from '../../model/sites.js';
import type { Allocator } from '../state/allocators.js';
import { ledgerOf } from '../state/ledger.js';
import type { RunObserver, RunState } from '../state/run-state.js';
import { LivePhases } from './live-phases.js';

function ownerOf({ pid, device, name }: Allocator): Pick<Site, 'pid' | 'device' | 'allocator'> {
  return { pid, device, allocator: name };
}

function figuresOf(allocator: Allocator): AllocatorReport {
  const { pid, device, name, usage } = allocator;
  return {
    pid,
    device,
    name,
    peakLiveBytes: toMaybe(allocator.peakLiveBytes),
    peakReservedBytes: toMaybe(allocator.peakReservedBytes),
    retainedLiveBytes: allocator.change('liveBytes'),
    parameterBytes: usage?.parameterBytes ?? null,
    gradientBytes: usage?.gradientBytes ?? null,
    optimizerBytes: usage?.optimizerBytes ?? null,
    retries: allocator.change('retries'),
  };
}

function lastList({ sites: { sample, end } }: Allocator): SiteList | undefined {
  return sample && (!end || sample.timeMs > end.timeMs) ? sample : end;
}

function peakSites(allocator: Allocator): Site[] {
  const list = allocator.sites.peak;
  const liveBytes = Math.max(allocator.peakLiveBytes || 0, list?.liveBytes ?? 0);
  return withRemainder(ownerOf(allocator), list?.sites ?? [], liveBytes);
}

function endSites(allocator: Allocator): Site[] {
  const list = lastList(allocator);
  const liveBytes = allocator.usage?.liveBytes ?? list?.liveBytes ?? 0;
  // Once memory has been freed since a sample, there is no telling whose it was.
  const holds = list && (list.moment === 'end' || list.liveBytes <= liveBytes);
  return withRemainder(ownerOf(allocator), holds ? list.sites : [], liveBytes);
}

const largestFirst = (a: { liveBytes: number }, b: { liveBytes: number }) => b.liveBytes - a.liveBytes;

/** Works out what a report says of the job's allocators. */
export class AllocationFigures implements RunObserver {
  readonly #run: RunState;
  readonly #phases: LivePhases;
  readonly #ledgers = new Map<Maybe, Ledger>();

  constructor(run: RunState) {
    this.#run = run;
    this.#phases = new LivePhases(run);
    run.observe(this);
  }

  allocation({ device }: Allocator, { kind }: AllocationRecord): void {
    if (kind !== 'usage') return;
    const ledger = ledgerOf(this.#run, device);
    if (ledger.processes.length > 0) this.#ledgers.set(device, ledger);
  }

  report(): AllocationsReport | null {
    const allocators = this.#run.allocators
      .all()
      .sort((a, b) => a.key.localeCompare(b.key, 'en', { numeric: true }));
    if (allocators.length === 0) return null;
    const grown = allocators.flatMap((allocator) => {
      const { first, sample, end } = allocator.sites;
      // Samples are taken at the same point of a step, which the end need not be.
      const last = sample === first ? end : sample;
      return first && last ? grownSites(first, last) : [];
    });
    const tags = allocators.flatMap(
      (allocator) => allocator.usage?.tags.map((tag) => ({ ...ownerOf(allocator), ...tag })) ?? [],
    );
    return {
      allocators: allocators.map(figuresOf),
      ledgers: [...this.#ledgers.values()].sort((a, b) => (a.device ?? Infinity) - (b.device ?? Infinity)),
      peak: allocators.flatMap(peakSites).sort(largestFirst),
      end: allocators.flatMap(endSites).sort(largestFirst),
      grown: grown.sort((a, b) => b.grownBytes - a.grownBytes),
      phases: this.#phases.report(),
      tags: tags.sort(largestFirst),
    };
  }
}
