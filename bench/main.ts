// Measures each row beside its peer, and prints a Markdown table. Arguments pick sections; the default is all.
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { analysis } from './speed/analysis.js';
import { logFormats } from './speed/log-formats.js';
import { driverLock } from './speed/driver-lock.js';
import { footprint, scaling } from './speed/footprint.js';
import { fullSample } from './speed/full-sample.js';
import type { Section } from './speed/harness.js';
import { nodeAgent } from './speed/node-agent.js';
import { jobSpike, profiles, requests } from './speed/profiles.js';
import { pythonAgent } from './speed/python-agent.js';
import { slowCard } from './speed/slow-card.js';
import { snapshots } from './speed/snapshots.js';
import { spikes } from './speed/spikes.js';
import { ticks } from './speed/ticks.js';

const SECTIONS = new Map<string, Section>(
  Object.entries({
    ticks,
    fullSample,
    spikes,
    jobSpike,
    driverLock,
    requests,
    profiles,
    slowCard,
    footprint,
    scaling,
    analysis,
    logFormats,
    snapshots,
    pythonAgent,
    nodeAgent,
  }),
);

const asked = process.argv.slice(2);
const unknown = asked.find((name) => !SECTIONS.has(name));
if (unknown)
  throw new Error(`There is no section ${unknown}. Choose from: ${[...SECTIONS.keys()].join(', ')}.`);

console.log(
  `Simulated cards. Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model ?? 'an unknown CPU'}.\n`,
);
console.log('| Work | Result | Target | Met |\n|---|---|---|---|');
const scratchFolder = mkdtempSync(join(tmpdir(), 'gpuscope-bench-'));
try {
  for (const [name, section] of SECTIONS) {
    if (asked.length > 0 && !asked.includes(name)) continue;
    for await (const { work, result, target = '', met } of section(scratchFolder)) {
      console.log(`| ${work} | ${result} | ${target} | ${met === undefined ? '' : met ? 'yes' : '**no**'} |`);
    }
  }
} finally {
  rmSync(scratchFolder, { recursive: true, force: true });
}
