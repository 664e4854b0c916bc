// Runs in which an agent reports, for the outputs that show a ledger.
import type { AllocationRecord, SiteUsage, StackFrame } from '../../lib/model/allocations.js';
import type { Batch } from '../../lib/model/batch.js';
import { parseEventLine } from '../../lib/files/events/event-line.js';
import { GIB, MIB } from '../../lib/model/units.js';
import { batch, card, processSample, START_MS } from './fixtures.js';

export const at = (file: string, line: number, name: string | null = null): StackFrame => ({
  file,
  line,
  name,
});

export function site(stack: StackFrame[], liveBytes: number, fields = {}): SiteUsage {
  return { stack, liveBytes, count: 1, tag: null, heldBy: null, ...fields };
}

/** What PID 41's PyTorch says on GPU 0, unless `origin` names another. */
export function said(offsetMs: number, message: object, origin = {}): AllocationRecord {
  const [record] = parseEventLine(JSON.stringify({ allocator: 'pytorch', pid: 41, ...message }));
  return { ...record, timeMs: START_MS + offsetMs, device: 0, ...origin };
}

const MAIN = at('/work/train.py', 60, '<module>');
const TORCH = '/env/lib/python3.12/site-packages/torch/nn/modules';
const FORWARD = [
  at(`${TORCH}/linear.py`, 125, 'forward'),
  at(`${TORCH}/module.py`, 1750, '_call_impl'),
  at('/work/model.py', 20, 'forward'),
  at(`${TORCH}/module.py`, 1750, '_call_impl'),
  MAIN,
];

export const KEPT_BYTES_PER_STEP = 32 * MIB;

/**
 * A minute at a step a second, beside Xorg's 1 GiB. PID 41 has a context of 512 MiB and a pool of 5 GiB,
 * of which 2 GiB is live at first; `name`, at line 41, keeps more at each step.
 */
export function agentRun(name = 'evaluate', origin = {}): Batch[] {
  const seconds = Array.from({ length: 61 }, (_, second) => second);
  const keptBytes = (second: number) => second * KEPT_BYTES_PER_STEP;
  const liveBytes = (second: number) => 2 * GIB + keptBytes(second);
  const jobBytes = 5.5 * GIB;
  const sitesAt = (second: number) => [
    site([at('/work/train.py', 10, '<module>')], 1.5 * GIB),
    site([at('/work/train.py', 41, name), MAIN], keptBytes(second), {
      count: second,
      heldBy: `${name}.outputs, a list of ${second} tensors`,
    }),
  ];
  const messages = (second: number): object[] => {
    const [steps, live] = [second, liveBytes(second)];
    const peak = { moment: 'peak', liveBytes: live + GIB, sites: [...sitesAt(second), site(FORWARD, GIB)] };
    return [
      {
        usage: {
          liveBytes: live,
          reservedBytes: 5 * GIB,
          peakLiveBytes: live + GIB,
          atBoundary: true,
          steps,
        },
      },
      { sites: { moment: 'sample', liveBytes: live, steps, sites: sitesAt(second) } },
      ...(second === 60 ? [{ sites: peak }] : []),
    ];
  };
  const memoryUsedBytes = seconds.map(() => jobBytes + GIB);
  const processes = seconds.map((second) => ({
    timeMs: START_MS + second * 1000,
    device: 0,
    list: [processSample(41, jobBytes, 'python'), processSample(7, GIB, 'Xorg')],
  }));
  const allocations = seconds.flatMap((second) =>
    messages(second).map((message) => said(second * 1000, message, origin)),
  );
  const cards = [card(0, { memoryTotalBytes: 8 * GIB, memoryUsedBytes })];
  return [
    batch(
      seconds.map((second) => second * 1000),
      cards,
      { processes, allocations, simulated: true },
    ),
  ];
}
