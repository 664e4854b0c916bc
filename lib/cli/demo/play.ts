import { explainOom, type Batch } from '../../index.js';
import { closingBatch } from '../../model/batch.js';
import { formatDuration } from '../../model/units.js';
import { simulate } from '../../testing/index.js';
import { profileLive } from '../live-profile.js';
import { print, printReport, type ReportFlags, tell } from '../terminal.js';
import { withAgent } from './agent.js';
import type { Demo, Failure } from './demo.js';

/** The batches of a job that `run` had started, and that dies of its error unless the user stops it first. */
async function* withFailure(
  batches: AsyncIterable<Batch>,
  { text, batchSize }: Failure,
  isComplete: () => boolean,
): AsyncGenerator<Batch> {
  let startMs: number | undefined;
  for await (const batch of batches) {
    yield startMs ? batch : { ...batch, jobStart: { spawned: true, unwatchedCards: 0, batchSize } };
    startMs ??= Date.now();
  }
  if (!startMs || !isComplete()) return;
  const oom = explainOom(text, { batchSize });
  yield closingBatch(true, [], { startMs, endMs: Date.now(), exitCode: 1, signal: null, oom, orphans: [] });
}

/** Runs the profiler on the demo's machine. A terminal shows the story and live figures first; a pipe gets the report alone. */
export async function play(demo: Demo, flags: ReportFlags = {}): Promise<void> {
  const { story, durationMs, pids, live, failure } = demo;
  const quiet = flags.json === true || !process.stdout.isTTY;
  const caption = `A simulated machine, for ${formatDuration(durationMs)}. ${story}`;
  if (quiet && process.stderr.isTTY) tell(caption);
  await using machine = simulate(demo.machine);
  const monitor = await machine.open();
  const { report, completed } = await profileLive(monitor, {
    durationMs,
    pids,
    quiet,
    extend(batches, isComplete) {
      const measured = live ? withAgent(batches, live) : batches;
      return failure ? withFailure(measured, failure, isComplete) : measured;
    },
    caption,
    onStart: () => machine.atomically(() => demo.begin?.(machine)),
  });
  if (failure && completed && !quiet) print(`The simulated job dies:\n${failure.text}\n\n`);
  printReport(report, flags);
  if (!completed) tell('stopped early, so the report may lack its finding.');
}
