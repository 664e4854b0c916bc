// The agent's side of the protocol in docs/agents.md.
import { closeSync, constants, fstatSync, openSync, writeSync } from 'node:fs';
import type { Maybe } from '../model/metrics.js';
import { MIB } from '../model/units.js';
import type { AgentMessage } from './message.js';

/** Past this, gpuscope has fallen behind. */
const LARGEST_FILE_BYTES = 16 * MIB;

// Taken now, since the job may go on to fake its clock, its file system or JSON.
const { now: unixNowMs } = Date;
const { stringify } = JSON;
const file = { closeSync, fstatSync, openSync, writeSync };

const leaveOutUnknown = (_key: string, value: unknown) => value ?? undefined;

let lastTimeMs = 0;

/** Lines within one millisecond keep their order. */
function nextTimeMs(): number {
  const timeMs = unixNowMs();
  return (lastTimeMs =
    timeMs === Math.floor(lastTimeMs) ? Math.min(lastTimeMs + 0.001, timeMs + 0.999) : timeMs);
}

/** Appends one line. If gpuscope has gone, or the write fails for any other reason, the line is lost and the job goes on. */
export function appendEvent(path: string, fields: object): void {
  try {
    const descriptor = file.openSync(path, constants.O_WRONLY | constants.O_APPEND);
    try {
      const line = stringify({ pid: process.pid, timeMs: nextTimeMs(), ...fields }, leaveOutUnknown);
      if (file.fstatSync(descriptor).size <= LARGEST_FILE_BYTES) file.writeSync(descriptor, `${line}\n`);
    } finally {
      file.closeSync(descriptor);
    }
  } catch {
    // There is nobody to tell.
  }
}

const visibleAtStart = process.env.CUDA_VISIBLE_DEVICES;

/** `run` knows the cards by the ordinals that the job started with, and the job may have chosen its own since. */
function cardOf(cudaIndex: Maybe): { uuid?: string; cudaIndex?: Maybe } {
  const visible = process.env.CUDA_VISIBLE_DEVICES;
  if (cudaIndex === null || visible === visibleAtStart) return { cudaIndex };
  const entry = visible?.split(',')[cudaIndex]?.trim() ?? String(cudaIndex);
  if (/^(GPU|MIG)-/.test(entry)) return { uuid: entry };
  const atStart = visibleAtStart?.split(',').findIndex((each) => each.trim() === entry) ?? Number(entry);
  return atStart >= 0 ? { cudaIndex: atStart } : {};
}

export function appendMessage(path: string, { allocator, cudaIndex, body }: AgentMessage): void {
  const { kind, ...fields } = body;
  appendEvent(path, { allocator, ...cardOf(cudaIndex), [kind]: fields });
}
