// Many overlapping profiles. Arguments: how many; seconds that each lasts; ms over which they start; shared or apart.
import { setTimeout as sleep } from 'node:timers/promises';
import { open } from 'gpuscope';
import { allocate } from 'gpuscope/testing';
import { answer, cpuUs } from './measure.js';

const [count = NaN, seconds = NaN, spreadMs = NaN] = process.argv.slice(2).map(Number);
// Only profiles with the same options share, so a PID that no process has keeps each apart.
const apart = process.argv[5] === 'apart';
const NO_PID = 6_000_000;

const monitor = await open();
allocate(2 ** 30);
await monitor.profile(() => undefined);
const startBytes = process.memoryUsage.rss();
const startUs = cpuUs();
await Promise.all(
  Array.from({ length: count }, async (_, place) => {
    await sleep((place * spreadMs) / count);
    const pids = apart ? [process.pid, NO_PID + place] : undefined;
    const { report } = await monitor.profile(() => sleep(seconds * 1000), { pids });
    if (report.devices[0]?.subject?.peakMemoryBytes !== 2 ** 30) throw new Error('A report is wrong.');
  }),
);
answer({ cpuMs: (cpuUs() - startUs) / 1000, addedBytes: process.resourceUsage().maxRSS * 1024 - startBytes });
await monitor.close();
