import { formatDuration } from '../../model/units.js';
import { toText } from '../../output/text/report.js';
import { simulate } from '../../testing/index.js';
import { profileLive } from '../live-profile.js';
import { print, printResult, tell } from '../terminal.js';
import { withAgent } from './agent.js';
import type { Demo } from './demo.js';

/** Runs the profiler on the demo's machine: live figures, then the report. */
export async function play(demo: Demo, json?: boolean): Promise<void> {
  const { story, durationMs, pids, live, failure } = demo;
  await using machine = simulate(demo.machine);
  const monitor = await machine.open({ watch: failure !== undefined });
  const { report, completed } = await profileLive(monitor, {
    durationMs,
    pids,
    quiet: json,
    extend: live && ((batches) => withAgent(batches, live)),
    caption: `A simulated machine, for ${formatDuration(durationMs)}. ${story}`,
    onStart: () => machine.atomically(() => demo.begin?.(machine)),
  });
  if (failure && completed) {
    if (!json) print(`The simulated job dies:\n${failure.text}\n\n`);
    report.oom = await monitor.explainOom(failure.text, { pids, batchSize: failure.batchSize });
  }
  printResult(report, json, toText);
  if (!completed) tell('stopped early, so the report may lack its finding.');
}
