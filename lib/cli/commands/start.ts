import type { Command } from 'commander';
import { type Monitor, open } from '../../index.js';
import { GpuscopeError } from '../../model/errors.js';
import { formatDuration } from '../../model/units.js';
import { DEFAULT_DEMO } from '../demo/scenarios.js';
import { EXIT, exitCodeOf } from '../exit-codes.js';
import { durationFlag } from '../flags.js';
import { printReport } from '../terminal.js';

// Long enough for a leak or an imbalance to show.
const DEFAULT_DURATION_MS = 15_000;

/** A monitor with at least one card, or why there is none. */
async function openCards(): Promise<Monitor | string> {
  try {
    const monitor = await open();
    if (monitor.devices.length > 0) return monitor;
    await monitor.close();
    return 'The driver lists no cards.';
  } catch (error) {
    // Without the addon, the demo would fail in the same way.
    const lacksDriver =
      error instanceof GpuscopeError && error.code !== 'NO_ADDON' && exitCodeOf(error) === EXIT.noDriver;
    if (lacksDriver) return `${error.message} [${error.code}]`;
    throw error;
  }
}

async function start({ duration }: { duration?: number }): Promise<void> {
  const { printParagraph, profileLive } = await import('../live-profile.js');
  const opened = await openCards();
  if (typeof opened === 'string') {
    printParagraph(`There is no GPU to profile, so the demo runs instead. ${opened}`);
    const { play } = await import('../demo/play.js');
    await play({ ...DEFAULT_DEMO, durationMs: duration ?? DEFAULT_DEMO.durationMs });
    return;
  }
  await using monitor = opened;
  const durationMs = duration ?? DEFAULT_DURATION_MS;
  const whose = monitor.simulated ? "a simulated machine's" : "this machine's";
  const caption = `Profiling ${whose} cards for ${formatDuration(durationMs)}.`;
  const { report } = await profileLive(monitor, { durationMs, caption });
  printReport(report, {});
}

/** What `npm start` runs. */
export function addStart(program: Command): void {
  program
    .command('start', { hidden: true })
    .description("profile this machine's cards for a moment; with no driver, run the demo")
    .addOption(durationFlag('stop after this long (default: 15s)'))
    .action(start);
}
