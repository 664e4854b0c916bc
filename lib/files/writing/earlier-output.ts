// Recognises the files that this or an earlier release wrote. Anything in doubt is somebody's own.
import { closeSync, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { PPROF_COMMENT } from '../../model/allocations.js';
import { KIB, MIB } from '../../model/units.js';

const SAMPLE_BYTES = 16 * KIB;
/** Far more than a profile of the most sites that a report holds. */
const MOST_PROFILE_BYTES = 64 * MIB;

function textAt(path: string, position: number): string {
  const descriptor = openSync(path, 'r');
  try {
    const buffer = Buffer.alloc(SAMPLE_BYTES);
    return buffer.toString('utf8', 0, readSync(descriptor, buffer, 0, SAMPLE_BYTES, Math.max(position, 0)));
  } finally {
    closeSync(descriptor);
  }
}

const head = (path: string) => textAt(path, 0);
const tail = (path: string) => textAt(path, statSync(path).size - SAMPLE_BYTES);

function isReport(path: string): boolean {
  if (!/^\{\s*"formatVersion"/.test(head(path))) return false;
  try {
    // Parsed whole: a file that reports were appended to starts like one.
    const { devices, findings } = JSON.parse(readFileSync(path, 'utf8')) as Record<string, unknown>;
    return Array.isArray(devices) && Array.isArray(findings);
  } catch {
    return false;
  }
}

function isProfile(path: string): boolean {
  if (statSync(path).size > MOST_PROFILE_BYTES) return false;
  try {
    const bytes = gunzipSync(readFileSync(path), { maxOutputLength: MOST_PROFILE_BYTES });
    // The first field of a profile is its first sample type.
    return bytes[0] === 0x0a && bytes.includes(PPROF_COMMENT);
  } catch {
    return false;
  }
}

/** For each kind of output, whether a file is one. */
export const IS_EARLIER_OUTPUT = {
  report: isReport,
  html: (path) => /^<!doctype html>[^]*script-src 'sha256-[^]* · gpuscope<\/title>/.test(head(path)),
  trace: (path) => /\n\],"otherData":\{"source":"gpuscope".*\}\n$/.test(tail(path)),
  csv: (path) => /^timeMs,index,uuid,name,memoryTotalBytes,[\w,]+,simulated\r\n/.test(head(path)),
  pprof: isProfile,
} satisfies Record<string, (path: string) => boolean>;
