import type { Batch, BatchDevice } from '../../model/batch.js';
import { DEVICE_FACTS, type ProcessSample } from '../../model/device.js';
import { METRICS } from '../../model/metrics.js';
import { MIB } from '../../model/units.js';

export const RECORDING_VERSION = 1;

/** The longest line of a recording. Half a second of 8 busy cards takes about 20 KiB. */
export const MAX_RECORDING_LINE_BYTES = 8 * MIB;

/** A process is stored as an array of these: with a name on each value, lines would outgrow gzip's window. */
const PROCESS_FIELDS = [
  'pid',
  'name',
  'parentPid',
  'startMs',
  'memoryMiB',
  'utilizationPercent',
  'cpuPercent',
  'spilledMiB',
] as const;

/** Drivers hand out whole mebibytes, which take half the digits of bytes. Dividing by a power of two is exact. */
function storedProcess(sample: ProcessSample): unknown[] {
  const { pid, name, parentPid, startMs, memoryBytes, utilizationPercent, cpuPercent } = sample;
  const stored = [
    pid,
    name,
    parentPid,
    startMs,
    memoryBytes && memoryBytes / MIB,
    utilizationPercent,
    cpuPercent,
  ];
  if (sample.spilledBytes !== undefined) stored.push(sample.spilledBytes / MIB);
  return stored;
}

/** With no name, time or system, which sets it apart from that of most files that people compress. */
export const GZIP_HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);

export const HEADER_LINE = `${JSON.stringify({ format: 'gpuscope', version: RECORDING_VERSION, processFields: PROCESS_FIELDS })}\n`;

/** Tells a finished recording from a killed one, even once it is unzipped. */
export const CLOSING_LINE = '{"closed":true}\n';

const DEVICE_FIELDS = [...DEVICE_FACTS, 'status', 'recoveryAction', 'unavailable', 'readEveryMs'] as const;

function storedDevice(device: BatchDevice): object {
  const stored: Record<string, unknown> = {};
  for (const field of DEVICE_FIELDS) stored[field] = device[field];
  for (const metric of METRICS) {
    const column = device[metric];
    if (column) stored[metric] = Array.from(column);
  }
  return stored;
}

/**
 * A batch as one line that needs no other; gzip removes what repeats. JSON's numbers read back exactly, and
 * NaN becomes null. Fields are copied by name, so that nothing else riding on a batch reaches the disk.
 */
export function batchLine(batch: Batch): string {
  const stored: Record<keyof Batch, unknown> = {
    timeMs: Array.from(batch.timeMs),
    devices: batch.devices.map(storedDevice),
    processes: batch.processes.map(({ timeMs, device, list, unlistedBytes }) => ({
      timeMs,
      device,
      list: list?.map(storedProcess) ?? null,
      unlistedBytes,
    })),
    skippedLists: batch.skippedLists?.map(({ timeMs, device }) => ({ timeMs, device })),
    events: batch.events.map(({ timeMs, device, kind, value }) => ({ timeMs, device, kind, value })),
    marks: batch.marks.map(({ timeMs, kind, name, value, device, pid, allocator }) => ({
      timeMs,
      kind,
      name,
      value,
      device,
      pid,
      allocator,
    })),
    allocations: batch.allocations,
    subjectPids: batch.subjectPids,
    dropped: batch.dropped,
    warnings: batch.warnings.map(({ code, message, devices, pids }) => ({ code, message, devices, pids })),
    simulated: batch.simulated,
    jobStart: batch.jobStart,
    jobEnd: batch.jobEnd,
  };
  return `${JSON.stringify(stored)}\n`;
}
