import { expect, it } from 'vitest';
import { note } from '../../lib/model/note.js';
import { printable } from '../../lib/model/printable.js';
import { GIB } from '../../lib/model/units.js';
import { AWKWARD_NAME, batch, card, leakFinding } from '../output/fixtures.js';
import { leakingRun, noisyDay, phaseMark } from '../output/runs.js';
import { chart, legend, open, openLeak, pixelsOf, place, pointAt } from './pages.js';

it('puts the verdict first, with its evidence and fix, even without scripts', async () => {
  const page = await openLeak({ javaScriptEnabled: false });
  const text = await page.locator('body').innerText();
  const order = ['Simulated', 'Memory leak on GPU 0', '16 MiB/s', 'Keep loss.item()', 'Memory by card'].map(
    (words) => text.indexOf(words),
  );
  expect(order).not.toContain(-1);
  expect(order).toEqual(order.toSorted((a, b) => a - b));
});

it("zooms to a leak on a click, and draws its line to the card's capacity", async () => {
  const page = await openLeak();
  await page.getByRole('button', { name: 'GPU 1' }).click();
  await page.getByText('PID 41 grows').click();
  expect(await page.locator('.detail h2').innerText()).toContain('GPU 0');
  expect(await place(page)).toBe('0 s to 17 min 40 s');
  const line = await pixelsOf(page, 'Memory', 'critical');
  const [spanSeconds, topGib] = [1060, 24 * 1.12];
  for (const [second, gib] of [
    [316, 12],
    [827, 21],
    [1019, 24],
  ]) {
    const isThere = ({ x, y }) =>
      Math.abs(x - second / spanSeconds) < 0.01 && Math.abs(y - gib / topGib) < 0.015;
    expect(line.some(isThere), `${gib} GiB at ${second} s`).toBe(true);
  }
  await page.getByRole('button', { name: 'Memory leak', pressed: true }).click();
  expect(await place(page)).toBe('0 s to 9 min 59 s');
});

it('draws the course to capacity of a leak that ended long before the run did', async () => {
  const { evidence, startMs } = leakFinding();
  const ended = leakFinding({
    endMs: startMs + 60_000,
    evidence: { ...evidence, latestMs: startMs + 60_000, secondsToOom: 60 },
  });
  const page = await open(leakingRun(), { findings: [ended] });
  await page.getByRole('button', { name: 'Memory leak' }).click();
  expect((await pixelsOf(page, 'Memory', 'critical')).some(({ x, y }) => x > 0.9 && y > 0.85)).toBe(true);
});

it('brings the card and the chart that a finding is about into view', async () => {
  const findings = [leakFinding({ code: 'power-limit', devices: [0, 1], evidence: { device: 1 } })];
  const page = await open(leakingRun(), { findings }, { viewport: { width: 1400, height: 600 } });
  await page.getByRole('button', { name: 'GPU 0' }).click();
  await page.getByRole('button', { name: 'Power limit' }).click();
  expect(await page.locator('.detail h2').innerText()).toContain('GPU 1');
  const { y, height } = await chart(page, 'Power').boundingBox();
  expect(y > 0 && y + height <= 600).toBe(true);
});

it('leads with the clocks where a card is slowed short of its power cap', async () => {
  const findings = [leakFinding({ code: 'power-limit', evidence: { cause: 'brake', smClockMhz: 705 } })];
  expect(await (await open(leakingRun(), { findings })).locator('.leading h3').innerText()).toBe('Clocks');
});

it('folds repeats that are for information, which still zoom', async () => {
  const findings = [0, 1].map((index) =>
    leakFinding({
      code: 'memory-cached',
      severity: 'info',
      devices: [index],
      summary: `Card ${index} is level.`,
    }),
  );
  const page = await open(leakingRun(), { findings });
  expect(await page.getByText('Card 1 is level.').isVisible()).toBe(false);
  await page.getByText('1 more like this').click();
  await page.getByText('Card 1 is level.').click();
  expect(await page.locator('.detail h2').innerText()).toContain('GPU 1');
});

it('shares one cursor and one zoom among the charts', async () => {
  const page = await openLeak();
  await pointAt(page, 'Power', 316 / 599);
  expect(await place(page)).toMatch(/^At 5 min 1[5-7] s$/);
  expect(await legend(page, 'Memory')).toContain(
    'whole card 13 GiB python (PID 41) 12 GiB Xorg (PID 7) 1 GiB',
  );
  expect(await legend(page, 'Phases')).toBe('python');
  const shares = await page
    .locator('.u-cursor-x')
    .evaluateAll((cursors) =>
      cursors.map(
        (cursor) =>
          (cursor.getBoundingClientRect().x - cursor.parentElement.getBoundingClientRect().x) /
          cursor.parentElement.clientWidth,
      ),
    );
  expect(shares).toHaveLength(11);
  for (const share of shares) expect(share).toBeCloseTo(316 / 599, 1);

  await pointAt(page, 'Clocks', 0.01);
  await page.mouse.down();
  await pointAt(page, 'Clocks', 0.09);
  await page.mouse.up();
  await page.mouse.move(0, 0);
  expect(await legend(page, 'Memory')).toContain('whole card 9 GiB');
  await chart(page, 'Memory').locator('.u-over').dblclick();
  await page.mouse.move(0, 0);
  expect(await legend(page, 'Memory')).toContain('whole card peak 17.4 GiB');
});

it('magnifies a small rise on a large card', async () => {
  const memoryUsedBytes = [60 * GIB, 60.02 * GIB];
  const page = await open([batch([0, 1000], [card(0, { memoryUsedBytes, memoryTotalBytes: 80 * GIB })])]);
  const rise = async () => {
    const heights = (await pixelsOf(page, 'Memory', 'memory')).map(({ y }) => y);
    return Math.max(...heights) - Math.min(...heights);
  };
  expect(await rise()).toBeLessThan(0.02);
  await page.getByRole('button', { name: 'Magnify memory' }).click();
  expect(await rise()).toBeGreaterThan(0.6);
});

it('draws nothing, and reads unknown, in a gap', async () => {
  const page = await openLeak();
  await page.getByRole('button', { name: 'GPU 1' }).click();
  await pointAt(page, 'Power', 0.5);
  expect(await legend(page, 'Power')).toBe('draw unknown limit 300 W');
  const drawn = await pixelsOf(page, 'Power', 'power');
  expect(drawn.some(({ x }) => x < 0.3) && drawn.some(({ x }) => x > 0.7)).toBe(true);
  expect(drawn.filter(({ x }) => x > 0.34 && x < 0.66)).toEqual([]);
});

it('works by keyboard alone', async () => {
  const page = await openLeak();
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
    return place(page);
  };
  expect(await press('Tab', 'Enter')).toBe('0 s to 17 min 40 s');
  await press(...Array(10).fill('Tab'));
  expect(await press('0')).toBe('0 s to 9 min 59 s');
  expect(await press('ArrowRight', 'ArrowRight')).toBe('At 6 s');
  expect(await page.locator('[aria-live]').textContent()).toMatch(/^At 6 s.*9 GiB/s);
  expect(await press('Escape', '+')).toBe('2 min 30 s to 7 min 29 s');
  expect(await press('Shift+ArrowRight')).toBe('3 min 45 s to 8 min 44 s');
  await press('ArrowDown');
  expect(await page.locator('.detail h2').innerText()).toContain('GPU 1');
});

it.each(['light', 'dark'])(
  'follows a change to the %s theme, with text that is easy to read',
  async (colorScheme) => {
    const page = await openLeak({ colorScheme: colorScheme === 'dark' ? 'light' : 'dark' });
    await page.emulateMedia({ colorScheme });
    await expect.poll(async () => (await pixelsOf(page, 'Clocks', 'clock')).length).toBeGreaterThan(500);
    const luminanceOf = async (name: string) => {
      const hex = await page.evaluate(
        (variable) => getComputedStyle(document.body).getPropertyValue(variable),
        `--${name}`,
      );
      const linear = (at: number) =>
        ((parseInt(hex.trim().slice(at, at + 2), 16) / 255 + 0.055) / 1.055) ** 2.4;
      return 0.2126 * linear(1) + 0.7152 * linear(3) + 0.0722 * linear(5) + 0.05;
    };
    for (const ground of ['page', 'panel']) {
      for (const ink of ['text', 'muted', 'accent', 'critical', 'warning', 'info']) {
        const ratio = (await luminanceOf(ground)) / (await luminanceOf(ink));
        expect(colorScheme === 'dark' ? 1 / ratio : ratio, `${ink} on ${ground}`).toBeGreaterThan(4.5);
      }
    }
  },
);

it('shows names as text, and fits a phone however long they are', async () => {
  const text = AWKWARD_NAME + 'x'.repeat(300);
  const findings = [
    leakFinding({ summary: text, advice: [text], evidence: { [text]: text, rows: [{ text }] } }),
  ];
  const page = await open(leakingRun(text), { findings, warnings: [note(text, text)] });
  await page.setViewportSize({ width: 390, height: 800 });
  await expect.poll(() => page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  expect(await page.locator('img').count()).toBe(0);
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
  expect(await page.locator('.source').textContent()).toBe(printable(AWKWARD_NAME));
  expect(await legend(page, 'Memory')).toContain('=1+1</script><img');
});

it('draws a spike of one reading in a day of eight cards', async () => {
  const page = await open(noisyDay());
  await page.getByRole('button', { name: 'GPU 5' }).click();
  const spike = (await pixelsOf(page, 'Memory', 'memory')).filter(({ y }) => y > 76 / (80 * 1.12));
  expect(spike.length).toBeGreaterThan(0);
  for (const { x } of spike) expect(x).toBeCloseTo(54_321 / 86_400, 2);
  expect(await legend(page, 'Memory')).toContain('peak 79 GiB');
});

it('opens a run of one reading, of none, and of counters alone', async () => {
  const single = await open([batch([0], [card(0, { memoryUsedBytes: [GIB] })])]);
  expect((await pixelsOf(single, 'Memory', 'memory')).length).toBeGreaterThan(0);
  expect(await place(single)).toBe('One reading');
  expect(await (await open([])).locator('#charts').innerText()).toContain('no readings');
  const marks = [0, 5].map((at) => ({ ...phaseMark(at, 'liveBytes', at * GIB), kind: 'counter' }));
  expect(await legend(await open([batch([0, 5], [card(0)], { marks })]), 'liveBytes')).toBe('peak 5 GiB');
});
