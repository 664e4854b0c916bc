import { once } from 'node:events';
import type { Command } from 'commander';
import { open } from '../../index.js';
import { aString, describedAs } from '../../model/options.js';
import { parseDurationMs } from '../../model/units.js';
import { METRICS_RULES } from '../../output/metrics/options.js';
import { devicesFlag, intervalFlag, type LiveFlags, parsedBy, wholeNumber } from '../flags.js';
import { untilStopped } from '../stop-signal.js';
import { tell } from '../terminal.js';

interface ServeFlags extends LiveFlags {
  host: string;
  port: number;
  dcgm: boolean;
  interval?: number;
  peakWindow?: number;
  maxProcesses?: number;
}

const DCGM_EXPORTER_PORT = 9400;
const peakWindowRule = describedAs('from 1ms to 1h', METRICS_RULES.peakWindowMs);

async function serve({ devices, interval, peakWindow, ...rest }: ServeFlags): Promise<void> {
  const { serveMetrics } = await import('../../output/prometheus/server.js');
  await using monitor = await open({ devices });
  await untilStopped(async (signal) => {
    const server = await serveMetrics(monitor, { ...rest, intervalMs: interval, peakWindowMs: peakWindow });
    tell(`serving ${monitor.simulated ? 'simulated ' : ''}metrics at ${server.url}`);
    if (!signal.aborted) await once(signal, 'abort');
    server.close();
  });
}

export function addServe(program: Command): void {
  program
    .command('serve')
    .description('serve Prometheus metrics at /metrics')
    .option(
      '--host <address>',
      'the address to listen on; 0.0.0.0 is every one',
      parsedBy(String, aString),
      '127.0.0.1',
    )
    .option(
      '--port <number>',
      'the port to listen on; 0 picks a free one',
      wholeNumber(0, 65_535),
      DCGM_EXPORTER_PORT,
    )
    .option('--no-dcgm', "leave out dcgm-exporter's metrics, for a machine that runs it too")
    .option(
      '--peak-window <duration>',
      'how far back the memory peak looks (default: 60s)',
      parsedBy(parseDurationMs, peakWindowRule),
    )
    .option('--max-processes <count>', 'how many processes get series (default: 100)', wholeNumber(0, 10_000))
    .addOption(intervalFlag())
    .addOption(devicesFlag())
    .action(serve);
}
