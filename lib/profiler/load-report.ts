import { open, readFile, stat } from 'node:fs/promises';
import { decodeText } from '../files/input/decoder.js';
import { GpuscopeError, messageOf } from '../model/errors.js';
import type { Report } from '../model/report.js';
import { formatBytes, MIB } from '../model/units.js';
import { analyze } from './read.js';

const MOST_REPORT_BYTES = 256 * MIB;
const HEAD_BYTES = 256;

async function looksLikeReport(path: string): Promise<boolean> {
  const file = await open(path);
  try {
    const head = decodeText((await file.read(Buffer.alloc(HEAD_BYTES), 0, HEAD_BYTES, 0)).buffer);
    return /^\s*\{/.test(head) && !head.startsWith('{"format":"gpuscope"');
  } finally {
    await file.close();
  }
}

/** A stored report as it is, or the report on a recording or log. `compare` checks its shape and version. */
export async function loadReport(path: string): Promise<Report> {
  // Whatever cannot be looked at twice, or at all, is for `analyze` to read or to explain.
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile() || !(await looksLikeReport(path).catch(() => false))) return analyze(path);
  if (stats.size > MOST_REPORT_BYTES) {
    throw new GpuscopeError(
      'TOO_LARGE',
      `${path} is over ${formatBytes(MOST_REPORT_BYTES)}, which no report is. Name a file that --report wrote.`,
    );
  }
  try {
    return JSON.parse(decodeText(await readFile(path))) as Report;
  } catch (cause) {
    throw new GpuscopeError(
      'BAD_INPUT',
      `${path} is not a whole report (${messageOf(cause)}). Name a file that --report or --json wrote, or a recording.`,
      { cause },
    );
  }
}
