import type { Command } from 'commander';
import { open } from '../../index.js';
import { findingText } from '../../output/text/finding.js';
import { SIMULATED_NOTICE } from '../../output/text/verdict.js';
import { devicesFlag, durationFlag, intervalFlag, jsonFlag, type LiveFlags } from '../flags.js';
import { untilStopped } from '../stop-signal.js';
import { print, textOptionsFor } from '../terminal.js';

interface WatchFlags extends LiveFlags {
  interval?: number;
  duration?: number;
  json?: true;
}

const DEFAULT_INTERVAL_MS = 1000;
// Detectors gain nothing from a faster rate.
const SHORTEST_DETECTOR_INTERVAL_MS = 100;

async function watch({ devices, interval, duration, json }: WatchFlags): Promise<void> {
  const { hasScreen, showLive } = await import('../live-view.js');
  await using monitor = await open({ devices });
  const findings = await untilStopped((signal) =>
    showLive(monitor, {
      signal,
      json,
      intervalMs: interval ?? DEFAULT_INTERVAL_MS,
      durationMs: duration,
      findings: { intervalMs: Math.max(interval ?? 0, SHORTEST_DETECTOR_INTERVAL_MS) },
    }),
  );
  if (json || !hasScreen() || findings.length === 0 || !process.stdout.writable) return;
  // The live view cut the findings short and has now closed, so print them in full.
  const texts = findings.map((finding) => findingText(finding, textOptionsFor(process.stdout)));
  print([...(monitor.simulated ? [SIMULATED_NOTICE] : []), ...texts].join('\n\n'));
}

export function addWatch(program: Command): void {
  program
    .command('watch')
    .description('show cards, processes and findings as they change')
    .addOption(intervalFlag('time between updates (default: 1s)'))
    .addOption(durationFlag())
    .addOption(devicesFlag())
    .addOption(jsonFlag())
    .action(watch);
}
