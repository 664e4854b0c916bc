// The parts of a stored report that are shown, compared and gated. A field that older reports lack takes `v.optional`.
import * as v from 'valibot';
import { GpuscopeError } from './errors.js';
import { isObject } from './options.js';
import { REPORT_FORMAT_VERSION, type Report } from './report.js';
import {
  boolean,
  choice,
  listOf,
  maybeNumber,
  maybeText,
  notes,
  number,
  readStored,
  shape,
  text,
} from './stored.js';

const memory = {
  peakMemoryBytes: maybeNumber,
  baselineMemoryBytes: maybeNumber,
  peakAboveBaselineBytes: maybeNumber,
  retainedBytes: maybeNumber,
};

const usage = {
  index: number,
  ...memory,
  subject: v.nullable(shape(memory)),
  meanUtilizationPercent: maybeNumber,
  meanPowerWatts: maybeNumber,
  peakPowerWatts: maybeNumber,
  energyJoules: maybeNumber,
};

const frame = shape({ file: text, line: number, name: maybeText });
const owner = { pid: maybeNumber, device: maybeNumber };
const site = { ...owner, allocator: text, tag: maybeText, heldBy: maybeText, liveBytes: number };
const sites = listOf(shape({ ...site, frame: v.nullable(frame), stack: listOf(frame) }));

const allocations = shape({
  allocators: listOf(
    shape({ ...owner, name: text, peakLiveBytes: maybeNumber, retainedLiveBytes: maybeNumber }),
  ),
  ledgers: listOf(shape({ usedBytes: number, processes: listOf(shape({ allocators: listOf(text) })) })),
  peak: sites,
  end: sites,
  grown: sites,
  phases: listOf(shape({ name: text, peakLiveBytes: number, retainedLiveBytes: number })),
  tags: listOf(shape({ tag: text })),
});

const STORED_REPORT = shape({
  formatVersion: number,
  simulated: boolean,
  durationMs: number,
  devices: listOf(shape({ ...usage, uuid: maybeText, name: maybeText, samples: number })),
  processes: listOf(shape({ ...memory, device: number })),
  phases: listOf(shape({ name: text, startMs: number, durationMs: number, devices: listOf(shape(usage)) })),
  findings: listOf(
    shape({
      code: text,
      severity: choice('info', 'warning', 'critical'),
      summary: text,
      devices: listOf(number),
      pids: listOf(number),
      evidence: v.custom(isObject, 'an object'),
      advice: listOf(text),
    }),
  ),
  counters: v.optional(listOf(shape({ name: text }))),
  allocations: v.nullish(allocations),
  oom: v.nullish(
    shape({
      cause: text,
      summary: text,
      advice: listOf(text),
      likelyCauses: listOf(text),
      pids: listOf(number),
    }),
  ),
  undecided: notes,
  disturbances: notes,
  warnings: notes,
  coverage: v.optional(
    shape({
      gaps: notes,
      detectors: listOf(shape({ code: text, undecided: notes, strangerFindingIds: listOf(text) })),
      memory: listOf(
        shape({
          device: number,
          basis: choice('subject', 'counter', 'rise', 'device'),
          leastBytes: maybeNumber,
          mostBytes: maybeNumber,
        }),
      ),
    }),
  ),
});

/** Throws unless a value, which may come from a file, is a report. It is left as it is, unknown fields included. */
export function checkReport(name: string, value: unknown): asserts value is Report {
  const version = (value as Partial<Report> | null | undefined)?.formatVersion;
  if (typeof version === 'number' && version > REPORT_FORMAT_VERSION) {
    throw new GpuscopeError(
      'NEWER_FORMAT',
      `${name} has format ${version}, and this gpuscope reads up to ${REPORT_FORMAT_VERSION}. Upgrade gpuscope.`,
    );
  }
  const read = readStored(STORED_REPORT, value);
  if ('value' in read) return;
  throw new GpuscopeError(
    'BAD_INPUT',
    `${name} is not a gpuscope report: ${read.fault}. Pass the report from profile, analyze or run, or the JSON that --report writes.`,
  );
}
