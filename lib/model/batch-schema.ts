// A batch as a line of a recording holds it. A field that older recordings lack takes `v.optional`.
import * as v from 'valibot';
import { STORED_RECORDS } from './allocation-schema.js';
import type {
  Batch,
  BatchDevice,
  DeviceEvent,
  JobEnd,
  JobStart,
  Mark,
  ProcessList,
  SkippedList,
} from './batch.js';
import { type MigInstance, type ProcessSample, RECOVERY_ACTIONS, STATUSES } from './device.js';
import { type Maybe, type Metric, METRICS } from './metrics.js';
import {
  OOM_BACKENDS,
  OOM_CAUSES,
  OOM_LIMITS,
  OOM_SERVER_STAGES,
  OOM_WRAPPERS,
  type OomExplanation,
} from './oom.js';
import { isObject } from './options.js';
import {
  boolean,
  choice,
  count,
  isMaybe,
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

function toColumn(cells: Maybe[]): Float64Array {
  const values = new Float64Array(cells.length);
  for (let row = 0; row < cells.length; row++) values[row] = cells[row] ?? NaN;
  return values;
}

/** Keeps every key, which `v.record` does not. */
function recordOf<Value>(isItem: (item: unknown) => boolean, allowed: string): Schema<Record<string, Value>> {
  return v.custom<Record<string, Value>>(
    (value) => isObject(value) && Object.values(value).every(isItem),
    allowed,
  );
}

/** One test for a whole column, since a schema run for each cell would slow a replay. */
const cells = v.optional(
  v.custom<Maybe[]>((value) => Array.isArray(value) && value.every(isMaybe), 'an array of numbers and nulls'),
);
const columns = Object.fromEntries(METRICS.map((metric) => [metric, cells])) as Record<Metric, typeof cells>;
const times = v.custom<Maybe[]>(
  (value) => Array.isArray(value) && value.every(Number.isFinite),
  'an array of numbers',
);
const status = choice(...STATUSES);

type StoredDevice = Omit<BatchDevice, Metric> & Partial<Record<Metric, Maybe[]>>;

/** In place: the schema has just made the object. */
function toDevice(stored: StoredDevice): BatchDevice {
  const device = stored as BatchDevice;
  for (const metric of METRICS) {
    const values = stored[metric];
    if (values) device[metric] = toColumn(values);
  }
  return device;
}

const device = shape<StoredDevice>({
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
  mig: v.optional(
    shape<MigInstance>({
      parent: count,
      gpuInstanceId: maybeNumber,
      computeInstanceId: maybeNumber,
      profile: maybeText,
    }),
  ),
  migInstances: v.optional(listOf(count)),
  unifiedMemory: v.optional(choice('system', 'numa')),
  status,
  recoveryAction: v.optional(choice(...RECOVERY_ACTIONS)),
  unavailable: recordOf((reason) => typeof reason === 'string', 'an object of strings'),
  readEveryMs: recordOf(Number.isFinite, 'an object of numbers'),
  ...columns,
});

type StoredProcess = [number, string | null, Maybe, Maybe, Maybe, Maybe, Maybe, number?];

/** One test for the whole of it, as for a column: processes are most of a recording. */
function isProcess(stored: unknown): boolean {
  if (!Array.isArray(stored)) return false;
  const { 0: pid, 1: name, 4: memoryMiB, 7: spilledMiB = 0 } = stored as StoredProcess;
  for (let at = 2; at < 7; at++) if (!isMaybe(stored[at])) return false;
  const isNamed = Number.isInteger(pid) && pid >= 0 && (name === null || typeof name === 'string');
  return isNamed && typeof spilledMiB === 'number' && Number.isFinite(((memoryMiB ?? 0) + spilledMiB) * MIB);
}

/** By index, since taking an array apart by position goes through its iterator. */
function toProcess(stored: StoredProcess): ProcessSample {
  const { 0: pid, 1: name, 2: parentPid, 3: startMs, 4: mib, 5: utilizationPercent, 6: cpuPercent } = stored;
  const sample: ProcessSample = {
    pid,
    name,
    parentPid,
    startMs,
    memoryBytes: mib && mib * MIB,
    utilizationPercent,
    cpuPercent,
  };
  if (stored[7] !== undefined) sample.spilledBytes = stored[7] * MIB;
  return sample;
}

const processList = shape<Omit<ProcessList, 'list'> & { list: StoredProcess[] | null }>({
  timeMs: number,
  device: count,
  list: v.custom<StoredProcess[] | null>(
    (list) => list === null || (Array.isArray(list) && list.every(isProcess)),
    'an array, each item [pid, name, parentPid, startMs, memoryMiB, utilizationPercent, cpuPercent]',
  ),
  unlistedBytes: v.optional(number),
});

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
  wrapper: v.nullable(choice(...OOM_WRAPPERS)),
  backend: v.optional(choice(...OOM_BACKENDS), 'cuda'),
  gpu: maybeNumber,
  device: maybeNumber,
  requestedBytes: maybeNumber,
  capacityBytes: maybeNumber,
  freeBytes: maybeNumber,
  allocatedBytes: maybeNumber,
  reservedBytes: maybeNumber,
  limitBytes: maybeNumber,
  stage: v.nullable(choice('loading', 'reserving', 'forward', 'backward', 'optimizer')),
  limit: v.nullish(choice(...OOM_LIMITS), null),
  freeBeforeBytes: v.optional(maybeNumber, null),
  neededBytes: v.optional(maybeNumber, null),
  serverStage: v.nullish(choice(...OOM_SERVER_STAGES), null),
  remark: v.optional(maybeText, null),
  warningOnly: boolean,
  batchSize: maybeNumber,
  cause,
  likelyCauses: listOf(cause),
  pids: listOf(count),
  leakingPids: v.optional(listOf(count)),
  // Only a report has any.
  sites: v.optional(
    v.pipe(
      v.unknown(),
      v.transform(() => []),
    ),
    [],
  ),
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
  spilledBytes: v.optional(number),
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
  timeMs: v.pipe(times, v.transform(toColumn)),
  devices: listOf(v.pipe(device, v.transform(toDevice))),
  processes: v.pipe(
    listOf(processList),
    v.mapItems((stored) => ({ ...stored, list: stored.list && stored.list.map(toProcess) })),
  ),
  skippedLists: v.optional(listOf(shape<SkippedList>({ timeMs: number, device: count }))),
  events: listOf(event),
  marks: listOf(mark),
  allocations: v.optional(STORED_RECORDS),
  subjectPids: listOf(count),
  dropped: count,
  warnings: notes,
  simulated: boolean,
  jobStart: v.optional(
    shape<JobStart>({
      spawned: boolean,
      unwatchedCards: count,
      agent: v.optional(boolean),
      batchSize: v.optional(count),
    }),
  ),
  jobEnd: v.optional(jobEnd),
});
