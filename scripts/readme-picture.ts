// Makes docs/images/report.png: profiles a leaking job on the simulator, and photographs the HTML report.
// The demo's scripted agent names the line. Run `npm run build` first. Takes two minutes.
import { setTimeout as sleep } from 'node:timers/promises';
import { toHtml } from 'gpuscope';
import { simulate } from 'gpuscope/testing';
import { STEP_MS, withAgent } from '../lib/cli/demo/agent.js';
import type { SiteUsage } from '../lib/model/allocations.js';
import { GIB, MIB } from '../lib/model/units.js';
import { launchChromium } from './chromium.js';

const TRAIN_MS = 110_000;
const PID = 48_213;
const KEPT_BYTES = 40 * MIB;

function liveSites(count: number): SiteUsage[] {
  const stack = [{ file: '/home/ml/vision/train.py', line: 41, name: 'evaluate' }];
  const heldBy = `meter.outputs, a list of ${count} tensors`;
  return [
    { stack: [], tag: null, heldBy: null, count: 0, liveBytes: 4.5 * GIB },
    { stack, tag: null, heldBy, count, liveBytes: count * KEPT_BYTES },
  ];
}

const machine = simulate({
  cards: [
    {
      powerWatts: { shape: 'noise', from: 262, amplitude: 16, everyMs: 400 },
      processes: [
        {
          pid: PID,
          name: 'python',
          memoryBytes: { shape: 'staircase', from: 7 * GIB, step: KEPT_BYTES, everyMs: STEP_MS },
          utilizationPercent: { shape: 'noise', from: 92, amplitude: 6, everyMs: 400, seed: 2 },
        },
      ],
    },
  ],
});
const monitor = await machine.open();
const stop = new AbortController();
const html = toHtml(withAgent(monitor.batches({ signal: stop.signal }), { [PID]: liveSites }));
await sleep(TRAIN_MS);
stop.abort();
const content = await html;
await monitor.close();
await machine.close();

const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1400, height: 770 } });
  await page.setContent(content);
  await page.getByRole('button', { name: 'Memory leak' }).click();
  await page.screenshot({ path: 'docs/images/report.png' });
} finally {
  await browser.close();
}
