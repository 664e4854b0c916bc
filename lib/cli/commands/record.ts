import type { Command } from 'commander';
import { open } from '../../index.js';
import { formatDuration } from '../../model/units.js';
import { devicesFlag, durationFlag, intervalFlag, type LiveFlags } from '../flags.js';
import { untilStopped } from '../stop-signal.js';
import { tell } from '../terminal.js';

interface RecordFlags extends LiveFlags {
  output: string;
  interval?: number;
  duration?: number;
  overwrite?: true;
}

async function record({ output, interval, duration, overwrite, devices }: RecordFlags): Promise<void> {
  await using monitor = await open({ devices });
  await untilStopped(async (signal) => {
    const recorder = await monitor.record(output, { intervalMs: interval, overwrite, signal });
    const what = monitor.simulated ? 'a simulated machine ' : '';
    tell(`recording ${what}to ${output} ${duration ? `for ${formatDuration(duration)}` : 'until Ctrl-C'}`);
    // Timed from the first reading, so that the recording is as long as was asked.
    const timer = duration && setTimeout(() => void recorder.stop(), duration);
    await recorder.done.finally(() => clearTimeout(timer));
  });
  tell(`done. Read it with: gpuscope analyze ${output}`);
}

export function addRecord(program: Command): void {
  program
    .command('record')
    .description('record the cards to a file that survives a crash')
    .requiredOption('-o, --output <file>', 'the recording to write')
    .option('--overwrite', 'replace the file if it exists')
    .addOption(intervalFlag())
    .addOption(durationFlag())
    .addOption(devicesFlag())
    .action(record);
}
