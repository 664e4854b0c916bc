import { gzipSync } from 'node:zlib';
import { type FunctionInput, type LocationInput, Profile, StringTable } from 'pprof-format';
import { PPROF_COMMENT, type Site, type StackFrame } from '../model/allocations.js';
import { GpuscopeError } from '../model/errors.js';
import { printable } from '../model/printable.js';
import type { Report } from '../model/report.js';
import { nameFunction } from '../wording/sites.js';
import { SIMULATED_NOTICE } from './text/verdict.js';

/** `inuse_space` is last, since some viewers show only the last. */
const SAMPLE_TYPES = [
  ['peak_objects', 'count'],
  ['peak_space', 'bytes'],
  ['grown_space', 'bytes'],
  ['inuse_objects', 'count'],
  ['inuse_space', 'bytes'],
] as const;

const NO_STACK: StackFrame = { file: '', line: 0, name: '(no stack)' };
const NO_STACKS_KEPT = 'No stacks were kept. Run the job with --allocations.';

/** Numbers a profile's texts, functions and lines. */
class Symbols {
  readonly strings = new StringTable();
  readonly functions = new Map<string, FunctionInput & { id: number }>();
  readonly locations = new Map<string, LocationInput & { id: number }>();

  /** pprof prints these on a terminal. */
  text(text: string): number {
    return this.strings.dedup(printable(text));
  }

  location(frame: StackFrame): number {
    const [name, filename] = [this.text(nameFunction(frame)), this.text(frame.file)];
    const callee = this.functions.get(`${name} ${filename}`) ?? {
      id: this.functions.size + 1,
      name,
      filename,
    };
    this.functions.set(`${name} ${filename}`, callee);
    const key = `${callee.id} ${frame.line}`;
    const line = [{ functionId: callee.id, line: Math.round(frame.line) }];
    const location = this.locations.get(key) ?? { id: this.locations.size + 1, mappingId: 1, line };
    this.locations.set(key, location);
    return location.id;
  }
}

/** A report's sites as a gzipped pprof profile. */
export function pprofOf({ allocations, simulated, startMs, durationMs }: Report): Uint8Array {
  const { peak = [], grown = [], end = [] } = allocations ?? {};
  if (peak.length + end.length === 0) {
    throw new GpuscopeError(
      'BAD_INPUT',
      "There are no allocations for a pprof profile: no framework's allocator was seen to hold memory. Run the job under `gpuscope run --allocations`, or analyse a PyTorch memory snapshot.",
    );
  }
  const symbols = new Symbols();
  const sampleOf = ({ stack, pid, device, allocator, tag, heldBy }: Site, values: number[]) => ({
    locationId: (stack.length > 0 ? stack : [NO_STACK]).map((frame) => symbols.location(frame)),
    value: values.map(Math.round),
    label: Object.entries({ gpu: device, pid, allocator, tag, held_by: heldBy }).flatMap(([key, value]) =>
      value === null ? [] : { key: symbols.text(key), str: symbols.text(String(value)) },
    ),
  });
  const sample = [
    ...peak.map((site) => sampleOf(site, [site.count, site.liveBytes, 0, 0, 0])),
    ...grown.map((site) => sampleOf(site, [0, 0, site.grownBytes, 0, 0])),
    ...end.map((site) => sampleOf(site, [0, 0, 0, site.count, site.liveBytes])),
  ];
  const hasStacks = (sites: Site[]) => sites.some(({ frame }) => frame);
  // A job that let go of everything, or whose stacks were off again by its end, opens on what there is to see.
  const shown = hasStacks(end) ? 'inuse' : hasStacks(peak) ? 'peak' : hasStacks(grown) ? 'grown' : undefined;
  const comments = [
    PPROF_COMMENT,
    ...(simulated ? [SIMULATED_NOTICE] : []),
    ...(shown ? [] : [NO_STACKS_KEPT]),
  ];
  const profile = new Profile({
    sampleType: SAMPLE_TYPES.map(([type, unit]) => ({ type: symbols.text(type), unit: symbols.text(unit) })),
    defaultSampleType: symbols.text(`${shown ?? (end.length > 0 ? 'inuse' : 'peak')}_space`),
    sample,
    // Without this, pprof looks for a program to read the names from.
    mapping: [{ id: 1, hasFunctions: true, hasFilenames: true, hasLineNumbers: true }],
    location: [...symbols.locations.values()],
    function: [...symbols.functions.values()],
    comment: comments.map((comment) => symbols.text(comment)),
    timeNanos: BigInt(Math.round(startMs)) * 1_000_000n,
    durationNanos: BigInt(Math.round(durationMs)) * 1_000_000n,
    stringTable: symbols.strings,
  });
  return gzipSync(profile.encode());
}
