import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { open } from '../../index.js';
import { snapshotText } from '../../output/text/snapshot.js';
import { devicesFlag, jsonFlag, type LiveFlags } from '../flags.js';
import { printResult } from '../terminal.js';

// CPU use is the difference between two readings.
const CPU_WINDOW_MS = 220;

export function addSnapshot(program: Command): void {
  program
    .command('snapshot')
    .description('show the cards and their processes, once')
    .addOption(devicesFlag())
    .addOption(jsonFlag())
    .action(async ({ devices, json }: LiveFlags & { json?: true }) => {
      await using monitor = await open({ devices });
      let snapshot = await monitor.snapshot();
      if (snapshot.devices.some(({ processes }) => processes?.length)) {
        await sleep(CPU_WINDOW_MS);
        snapshot = await monitor.snapshot();
      }
      printResult(snapshot, json, snapshotText);
    });
}
