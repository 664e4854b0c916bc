// A batch as a line of a recording holds it. A field that older recordings lack takes `v.optional`.
import * as v from 'valibot';
import type { Batch, BatchDevice, DeviceEvent, JobEnd, JobStart, Mark, ProcessList } from './batch.js';
import type { ProcessSample } from './device.js';
import { type Maybe, type Metric, METRICS } from './metrics.js';
import { OOM_CAUSES, type OomExplanation } from './oom.js';
import { anObject } from './options.js';
import {
  boolean,
  choice,
  count,
  listOf,
  maybeNumber,
  maybeText,
  notes,
  number,
  type Schema,
  shape,
  text,
} from './stored.js';
import { MIB } from './units.js';

const isMaybe = (value: unknown): boolean => value === null || Number.isFinite(value);

/** One test for a whole column, since a schema run for each cell would slow a replay. */
function column(allowed: string, isCell: (cell: unknown) => boolean): Schema<Float64Array> {
  return v.pipe(
    v.custom<(number | null)[]>((cells) => Array.isArray(cells) && cells.every(isCell), allowed),
    v.transform((cells) => new Float64Array(cells.map((cell) => cell ?? NaN))),
  );
}

/** Keeps every key, which `v.record` does not. */
function recordOf<Value>(item: Schema<Value>, allowed: string): Schema<Record<string, Value>> {
  return v.custom<Record<string, Value>>(
    (value) =>
      v.is(anObject.schema, value) && Object.values(value as object).every((each) => v.is(item, each)),
    allowed,
  );
}

const readings = v.optional(column('an array of numbers and nulls', isMaybe));
const columns = Object.fromEntries(METRICS.map((metric) => [metric, readings])) as Record<
  Metric,
  typeof readings
>;
const status = choice('ok', 'stalled', 'lost', 'forbidden', 'error');

const device = shape<BatchDevice>({
  index: count,
  uuid: maybeText,
  name: maybeText,
  pciBusId: maybeText,
  driverVersion: maybeText,
  cudaIndex: maybeNumber,
  memoryTotalBytes: maybeNumber,
  maxSmClockMhz: maybeNumber,
  maxLinkWidth: maybeNumber,
  powerSource: v.nullable(choice('instant', 'average')),
  status,
  unavailable: recordOf(text, 'an object of strings'),
  readEveryMs: recordOf(number, 'an object of numbers'),
  ...columns,
});

type StoredProcess = [number, string | null, Maybe, Maybe, Maybe, Maybe, Maybe];

/** One test for the whole of it, as for a column: processes are most of a recording. */
function isProcess(stored: unknown): boolean {
  if (!Array.isArray(stored)) return false;
  const [pid, name, parentPid, startMs, memoryMiB, utilizationPercent, cpuPercent] = stored as StoredProcess;
  const isNamed = Number.isInteger(pid) && pid >= 0 && (name === null || typeof name === 'string');
  const figures = [parentPid, startMs, memoryMiB, utilizationPercent, cpuPercent];
  return isNamed && figures.every(isMaybe) && Number.isFinite((memoryMiB ?? 0) * MIB);
}

const processList: Schema<ProcessSample[]> = v.pipe(
  v.custom<StoredProcess[]>(
    (list) => Array.isArray(list) && list.every(isProcess),
    'an array, each item [pid, name, parentPid, startMs, memoryMiB, utilizationPercent, cpuPercent]',
  ),
  v.transform((list) =>
    list.map(([pid, name, parentPid, startMs, memoryMiB, utilizationPercent, cpuPercent]) => {
      const memoryBytes = memoryMiB === null ? null : memoryMiB * MIB;
      return { pid, name, parentPid, startMs, memoryBytes, utilizationPercent, cpuPercent };
    }),
  ),
);

const event = v.pipe(
  shape<DeviceEvent>({
    timeMs: number,
    device: v.nullable(count),
    kind: choice('status', 'xid', 'ecc', 'gap'),
    value: v.union([number, text], 'a number or a status'),
  }),
  v.check(
    ({ kind, value }) => v.is(kind === 'status' ? status : number, value),
    'an event whose value suits its kind',
  ),
);

const mark = shape<Mark>({
  timeMs: number,
  kind: choice('phase', 'step', 'counter'),
  name: text,
  value: maybeNumber,
  device: maybeNumber,
  pid: maybeNumber,
  allocator: v.optional(maybeText),
});

const cause = choice(...OOM_CAUSES);
const oom = shape<OomExplanation>({
  framework: maybeText,
  wrapper: v.nullable(choice('tfjs', 'vllm', 'node-llama-cpp')),
  gpu: maybeNumber,
  device: maybeNumber,
  requestedBytes: maybeNumber,
  capacityBytes: maybeNumber,
  freeBytes: maybeNumber,
  allocatedBytes: maybeNumber,
  reservedBytes: maybeNumber,
  limitBytes: maybeNumber,
  stage: v.nullable(choice('loading', 'reserving', 'forward', 'backward', 'optimizer')),
  warningOnly: boolean,
  batchSize: maybeNumber,
  cause,
  likelyCauses: listOf(cause),
  pids: listOf(count),
  nextBatchSize: maybeNumber,
  summary: text,
  advice: listOf(text),
});

const orphan = shape<JobEnd['orphans'][number]>({
  device: count,
  pid: count,
  name: maybeText,
  parentPid: maybeNumber,
  startMs: maybeNumber,
  memoryBytes: maybeNumber,
  utilizationPercent: maybeNumber,
  cpuPercent: maybeNumber,
});

const jobEnd = shape<JobEnd>({
  startMs: number,
  endMs: number,
  exitCode: maybeNumber,
  signal: maybeText,
  oom: v.nullable(oom),
  orphans: listOf(orphan),
});

export const STORED_BATCH = shape<Batch>({
  timeMs: column('an array of numbers', Number.isFinite),
  devices: listOf(device),
  processes: listOf(shape<ProcessList>({ timeMs: number, device: count, list: v.nullable(processList) })),
  events: listOf(event),
  marks: listOf(mark),
  subjectPids: listOf(count),
  dropped: count,
  warnings: notes,
  simulated: boolean,
  jobStart: v.optional(shape<JobStart>({ spawned: boolean, unwatchedCards: count })),
  jobEnd: v.optional(jobEnd),
});
