// Arguments: analyze, or split for only splitting lines and parsing their numbers; a log's or a snapshot's path;
// perhaps a pattern.
import { createReadStream } from 'node:fs';
import { answer, cpuUs } from './measure.js';

const [, , work, path = '', pattern] = process.argv;

async function split() {
  let total = 0;
  let rest = '';
  for await (const chunk of createReadStream(path, { encoding: 'latin1' })) {
    const lines = (rest + String(chunk)).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) for (const field of line.split(',')) total += parseFloat(field) || 0;
  }
  return total;
}

/**
 * A snapshot's steps, or a log's rows.
 * @param {import('gpuscope').Report} report
 */
function sizeOf({ job, devices }) {
  return job?.steps ?? devices.reduce((rows, { samples }) => rows + samples, 0);
}

const { analyze } = await import('gpuscope');
const startUs = cpuUs();
const checksum = work === 'split' ? await split() : sizeOf(await analyze(path, { pattern }));
answer({ cpuMs: (cpuUs() - startUs) / 1000, peakBytes: process.resourceUsage().maxRSS * 1024, checksum });
