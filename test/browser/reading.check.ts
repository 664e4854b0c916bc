// What people do with a page that was sent to them: print it, link to it, point at it, and read it on a phone.
import type { Page } from 'playwright-core';
import { describe, expect, it } from 'vitest';
import { analyze, explainOom } from '../../lib/index.js';
import { GIB, MIB } from '../../lib/model/units.js';
import { frameworkAdvice, FRAMEWORKS } from '../../lib/wording/frameworks.js';
import { agentRun } from '../output/allocations.js';
import { batch, card, leakFinding, START_MS } from '../output/fixtures.js';
import { crowdedRun, leakingRun, starvedRun } from '../output/runs.js';
import { chart, legend, open, openAnalysed, openLeak, pixelsOf, place, plotBox, pointAt } from './pages.js';

const WHOLE_RUN = '0 s to 9 min 59 s';
const PHONE = { viewport: { width: 375, height: 700 }, hasTouch: true, isMobile: true };
const click = (page: Page, name: string) => page.getByRole('button', { name }).click();
const heading = (page: Page) => page.locator('.detail h2').innerText();
const hashOf = (page: Page) => page.evaluate(() => location.hash);

/** The range in view, in seconds, from the address. */
async function rangeOf(page: Page): Promise<[number, number]> {
  const fields = new URLSearchParams((await hashOf(page)).slice(1));
  return [Number(fields.get('from')), Number(fields.get('to'))];
}

/** Counts the steps that Back would undo, from now on. */
async function stepCounter(page: Page): Promise<() => Promise<number>> {
  await (await page.context().newCDPSession(page)).send('Page.resetNavigationHistory');
  return () => page.evaluate(() => history.length - 1);
}

async function drag(page: Page, title: string, fromShare: number, toShare: number) {
  await pointAt(page, title, fromShare);
  await page.mouse.down();
  await pointAt(page, title, (fromShare + toShare) / 2);
  await pointAt(page, title, toShare);
  await page.mouse.up();
  await page.mouse.move(0, 0);
}

/** Eight cards that are read ten times a second for two minutes. Memory leaps just after 34 s. */
function eightCards() {
  const offsetsMs = Array.from({ length: 1200 }, (_, at) => at * 100);
  const columns = {
    memoryTotalBytes: 80 * GIB,
    memoryUsedBytes: offsetsMs.map((ms) => (ms <= 34_000 ? 25_395 : 45_159) * MIB),
    utilizationPercent: offsetsMs.map((ms) => (ms / 100) % 97),
    powerWatts: offsetsMs.map(() => 312.45),
  };
  return [
    batch(
      offsetsMs,
      Array.from({ length: 8 }, (_, index) => card(index, columns)),
    ),
  ];
}

describe('printing', () => {
  const advice = ['Look at each step.', ...frameworkAdvice('fix-leak', FRAMEWORKS)];
  const openAdvised = (options) => open(leakingRun(), { findings: [leakFinding({ advice })] }, options);

  it.each([
    [1920, 1],
    [375, 1.5],
  ])(
    'gives the whole range and all advice in print colours, from a dark window %i px wide',
    async (width, deviceScaleFactor) => {
      const page = await openAdvised({
        viewport: { width, height: 900 },
        colorScheme: 'dark',
        deviceScaleFactor,
      });
      await click(page, 'Memory leak');
      // The page's own listener came first, so this one sees what goes to paper.
      await page.evaluate(() =>
        addEventListener('beforeprint', () => {
          const canvas = document.querySelector('.leading .plot canvas');
          const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
          let [redX, white] = [0, 0];
          for (let at = 0; at < data.length; at += 4) {
            const hex = (data[at] << 16) | (data[at + 1] << 8) | data[at + 2];
            if (hex === 0xc4262e) redX = Math.max(redX, (at / 4) % canvas.width);
            if (hex === 0xffffff) white += 4 / data.length;
          }
          const ink = getComputedStyle(document.body).color;
          window.paper = {
            widthPx: canvas.clientWidth,
            fullAt: redX / canvas.width,
            white,
            ink,
            text: document.body.innerText,
          };
        }),
      );
      const pdf = (await page.pdf({ format: 'A4' })).toString('latin1');
      const paper = await page.evaluate(() => window.paper);
      expect(paper).toMatchObject({ ink: 'rgb(23, 27, 34)', widthPx: expect.closeTo(690, -2) });
      expect(paper.fullAt).toBeGreaterThan(0.9);
      expect(paper.white).toBeGreaterThan(0.5);
      for (const step of advice) expect(paper.text).toContain(step);
      const sharpPictures = pdf.match(/\/Subtype \/Image\s+\/Width 2\d{3}\b/g) ?? [];
      expect(sharpPictures.length).toBe(await page.locator('.detail .plot').count());

      expect(await page.getByText(advice.at(-1)).isVisible()).toBe(false);
      expect((await pixelsOf(page, 'Clocks', 'clock')).length).toBeGreaterThan(50);
      expect(await place(page)).toBe('0 s to 17 min 40 s');
    },
  );

  // Firefox copies the page as the event ends, and so does Chromium for `window.print()`.
  it('has drawn the charts by the time that its listener returns', async () => {
    const page = await openLeak();
    const opacities = await page.evaluate(() => {
      dispatchEvent(new Event('beforeprint'));
      const canvases = [...document.querySelectorAll('.plot canvas')];
      return canvases.map((canvas) => canvas.getContext('2d').getImageData(0, 0, 1, 1).data[3]);
    });
    expect(new Set(opacities)).toEqual(new Set([255]));
  });

  it('scales the charts to narrow paper, and prints folded advice without scripts', async () => {
    const page = await openAdvised({ viewport: { width: 1920, height: 900 } });
    await page.emulateMedia({ media: 'print' });
    await page.locator('.printing').waitFor();
    // Firefox changes the theme too as it prints. Drawn at the window's width, labels would shrink to specks.
    const before = await page.locator('.leading').elementHandle();
    await page.emulateMedia({ colorScheme: 'dark' });
    await page.waitForFunction((figure) => !figure.isConnected, before);
    const drawnPx = await page.locator('.leading .plot canvas').evaluate((canvas) => canvas.width / 3);
    expect(drawnPx).toBeCloseTo(690, -2);
    await page.setViewportSize({ width: 500, height: 900 });
    const { x, width } = await page.locator('.leading .plot canvas').boundingBox();
    expect(x + width).toBeLessThanOrEqual(500);
    const bare = await openAdvised({ javaScriptEnabled: false });
    await bare.emulateMedia({ media: 'print' });
    expect(await bare.locator('#verdicts').innerText()).toContain(advice.at(-1));
  });
});

describe('the address', () => {
  it('holds the view over a reload, and Back undoes one step at a time', async () => {
    const page = await openLeak();
    const viewOf = async () => `${(await heading(page)).slice(0, 5)}: ${await place(page)}`;
    const views = [await viewOf()];
    for (const step of [
      () => drag(page, 'Memory', 0.25, 0.75),
      () => click(page, 'GPU 1'),
      () => click(page, 'Memory leak'),
      () => click(page, 'Zoom in'),
    ]) {
      await step();
      views.push(await viewOf());
    }
    expect(new Set(views).size).toBe(5);
    await page.reload();
    expect(await page.getByRole('button', { name: 'Memory leak', pressed: true }).count()).toBe(1);
    for (const view of views.toReversed()) {
      await expect.poll(viewOf).toBe(view);
      if (view !== views[0]) await page.goBack();
    }
    expect(await hashOf(page)).toBe('');
    await page.goForward();
    await page.goForward();
    await page.reload();
    expect(await viewOf()).toBe(views[2]);
  });

  it('counts a turn of the wheel, a held key and a pan as one step each, and a pin as none', async () => {
    const page = await openLeak();
    const steps = await stepCounter(page);
    // Sent from the page, where a busy machine cannot put a pause between them.
    await chart(page, 'Memory')
      .locator('.u-over')
      .evaluate(async (plot) => {
        for (let tick = 0; tick < 10; tick++) {
          plot.dispatchEvent(
            new WheelEvent('wheel', { ctrlKey: true, deltaY: -10, clientX: 900, bubbles: true }),
          );
          await Promise.resolve();
        }
      });
    await expect.poll(() => rangeOf(page).then(([from, to]) => to - from)).toBeCloseTo(599 / 2);
    await page.keyboard.down('Shift');
    await drag(page, 'Memory', 0.6, 0.4);
    await page.keyboard.up('Shift');
    await page.locator('.detail').focus();
    for (let repeat = 0; repeat < 3; repeat++) await page.keyboard.down('+');
    await page.keyboard.up('+');
    await chart(page, 'Memory').locator('.u-over').click();
    expect(await hashOf(page)).toContain('pin=');
    expect(await steps()).toBe(3);
  });

  it('takes from a damaged address only what makes sense', async () => {
    const page = await openLeak();
    const visit = async (hash: string) => {
      await page.goto(`${page.url().replace(/#.*/, '')}#${hash}`);
      await page.reload();
      return `${(await heading(page)).slice(0, 5)}: ${await place(page)}`;
    };
    expect(
      await visit('gpu=99&from=NaN&to=1e999&finding=__proto__&pin=-1&%E0%A4=<img src=x onerror="ran=1">'),
    ).toBe(`GPU 0: ${WHOLE_RUN}`);
    expect(await visit('gpu=1&from=300&to=20&finding=0.5')).toBe(`GPU 1: ${WHOLE_RUN}`);
    expect(await visit('from=99999999&to=100000099&pin=3')).toBe('GPU 0: 8 min 19 s to 9 min 59 s');
    expect(await page.evaluate(() => window.ran)).toBeUndefined();
  });

  it('fills in what an address that was written by hand leaves out', async () => {
    const page = await openLeak();
    for (const [hash, view] of [
      ['from=300', '5 min to 9 min 59 s'],
      ['to=.5&gpu=1', '0 s to 2 s'],
      ['finding=1', '0 s to 17 min 40 s'],
      ['pin=3600', WHOLE_RUN],
      ['pin=599', 'At 9 min 59 s'],
    ]) {
      await page.goto(`${page.url().replace(/#.*/, '')}#${hash}`);
      await expect.poll(() => place(page)).toBe(view);
    }
  });
});

describe('readouts', () => {
  it('give one figure for each time that they state, and exact ones once pinned', async () => {
    const page = await open(eightCards());
    const { x, y, width } = await plotBox(page, 'Memory');
    const figures = new Map<string, string>();
    const leapX = x + (width * 34) / 119.9;
    for (let offsetPx = -6; offsetPx <= 6; offsetPx++) {
      await page.mouse.move(leapX + offsetPx, y + 20);
      const [time, ...rest] = await page.locator('#place, .readout').allTextContents();
      expect(rest.join()).toBe(figures.get(time) ?? rest.join());
      figures.set(time, rest.join());
    }
    expect(figures.get('At 33.7 s') ?? figures.get('At 33.6 s')).toMatch(/^24\.8 GiB/);
    expect(figures.get('At 34.1 s')).toMatch(/^44\.1 GiB/);

    await page.mouse.click(leapX, y + 20);
    await page.mouse.move(x + 5, y + 20);
    const pinned = async () => [await place(page), await legend(page, 'Memory'), await legend(page, 'Power')];
    expect(await pinned()).toEqual(['At 34.1 s', 'whole card 45159 MiB', 'draw 312.45 W']);
    await page.keyboard.press('ArrowLeft');
    await expect.poll(() => hashOf(page)).toBe('#gpu=0&pin=34');
    await page.reload();
    expect(await pinned()).toEqual(['At 34 s', 'whole card 25395 MiB', 'draw 312.45 W']);
    await click(page, 'Unpin');
    expect(await legend(page, 'Memory')).toBe('whole card peak 44.1 GiB');
  });

  it('keep a pinned stretch of a run of days, and Unpin, clear of the buttons and within a phone', async () => {
    const offsetsMs = Array.from({ length: 20_000 }, (_, at) => at * 20_001);
    const cards = [0, 1].map((index) => card(index, { powerWatts: offsetsMs.map(() => 250) }));
    const page = await open([batch(offsetsMs, cards)]);
    await page.goto(`${page.url()}#pin=345000`);
    await expect.poll(() => place(page)).toMatch(/^At 3 d 23 h \d+ min \d+ s to 3 d 23 h \d+ min \d+ s$/);
    for (const width of [800, 375]) {
      await page.setViewportSize({ width, height: 700 });
      expect(await page.locator('.toolbar p').evaluate((line) => line.scrollWidth - line.clientWidth)).toBe(
        0,
      );
    }
  });

  it('give the nearest reading however far one zooms in', async () => {
    const page = await open([batch([0, 1, 30_000, 100_000], [card(0, { powerWatts: [10, 20, 30, 40] })])]);
    for (let times = 0; times < 9; times++) await click(page, 'Zoom in');
    expect(await legend(page, 'Power')).toBe('draw 30 W');
    expect(await page.locator('.toolbar').innerText()).toContain('nearest reading: 30 s');
    await pointAt(page, 'Power', 0.5);
    expect([await place(page), await legend(page, 'Power')]).toEqual(['At 30 s', 'draw 30 W']);
  });
});

it('zooms, pans, pinches and pins by touch, and still scrolls', async () => {
  const page = await openLeak(PHONE);
  const session = await page.context().newCDPSession(page);
  await page.locator('.detail h2').evaluate((title) => title.scrollIntoView());
  const { x, y, width, height } = await plotBox(page, 'Memory');
  /** Each finger goes from one share of the plot's width to another, by default halfway up it. */
  const swipe = async (fingers: [from: number, to: number, atY?: number][], upPx = 0) => {
    for (let step = 0; step <= 6; step++) {
      const touchPoints = fingers.map(([from, to, atY = y + height / 2], id) => ({
        id,
        x: x + width * (from + ((to - from) * step) / 6),
        y: atY - (upPx * step) / 6,
      }));
      await session.send('Input.dispatchTouchEvent', {
        type: step === 0 ? 'touchStart' : 'touchMove',
        touchPoints,
      });
    }
    await session.send('Input.dispatchTouchEvent', { type: 'touchEnd', touchPoints: [] });
  };
  const expectRange = (from: number, to: number) =>
    expect.poll(() => rangeOf(page)).toEqual([expect.closeTo(from, -1), expect.closeTo(to, -1)]);
  expect(await page.locator('#help').innerText()).toMatch(/^Drag across a chart/);
  const steps = await stepCounter(page);

  await swipe([[0.1, 0.5]]);
  await expectRange(60, 300);
  await swipe([[0.75, 0.25]]);
  await expectRange(180, 420);
  // One finger is on the next chart.
  await swipe([
    [0.3, 0.1],
    [0.7, 0.9, (await plotBox(page, 'Utilisation')).y + 5],
  ]);
  await expectRange(240, 360);
  await swipe([
    [0.1, 0.35],
    [0.5, 0.75],
  ]);
  await expectRange(210, 330);
  expect([await steps(), await page.evaluate(() => visualViewport.scale)]).toEqual([4, 1]);
  await page.touchscreen.tap(x + width / 2, y + height / 2);
  await expect.poll(() => place(page)).toMatch(/^At 4 min (29|30|31) s$/);

  const [scrolledPx, hash] = [await page.evaluate(() => scrollY), await hashOf(page)];
  await swipe([[0.5, 0.51]], 100);
  await expect.poll(() => page.evaluate(() => scrollY)).toBeGreaterThan(scrolledPx + 50);
  expect(await hashOf(page)).toBe(hash);
});

it('keeps the heading and the focus clear of the toolbar when the card changes by keyboard', async () => {
  const page = await open(eightCards(), {}, { viewport: { width: 700, height: 600 } });
  const isClear = (selector: string) =>
    page.locator(selector).evaluate((target) => {
      const { top } = target.getBoundingClientRect();
      return (
        top >= document.querySelector('.toolbar').getBoundingClientRect().bottom && top < innerHeight - 16
      );
    });
  const expectBothInView = async (title: string) => {
    expect(await heading(page)).toContain(title);
    expect([await isClear('.detail h2'), await isClear(':focus')]).toEqual([true, true]);
  };
  await page.getByRole('button', { name: 'GPU 7' }).focus();
  await page.keyboard.press('Tab');
  await expectBothInView('GPU 0');
  await page.evaluate(() => scrollBy(0, 400));
  await page.keyboard.press('ArrowDown');
  await expectBothInView('GPU 1');
  for (const key of ['Shift+Tab', 'Shift+Tab', 'Enter']) await page.keyboard.press(key);
  await expectBothInView('GPU 6');
});

it.each([
  ['five minutes', 300_000, /^At [^o]+$/, /^(0|90)% /],
  ['twelve hours, which are thinned', 43_200_000, /^At .+ to .+$/, /^mean \d+% \(0% to 90%\) /],
])('shows a few marked stalls on a large chart, in a run of %s', async (_, durationMs, time, figure) => {
  const page = await openAnalysed(starvedRun(durationMs, 500), { viewport: { width: 1400, height: 700 } });
  await click(page, 'Starved of work');
  const [from, to] = await rangeOf(page);
  expect(to - from).toBeCloseTo(21, 0);
  const { y, height } = await plotBox(page, 'Utilisation');
  expect(height > 200 && y + height < 700).toBe(true);
  const secondsOf = (pixels) => pixels.map(({ x }) => from + x * (to - from));
  const marked = secondsOf(await pixelsOf(page, 'Utilisation', 'stall'));
  expect(new Set(marked.map((second) => Math.floor(second / 5))).size).toBe(4);
  expect(marked.filter((second) => second % 5 < 1.7 || second % 5 > 4.8)).toEqual([]);
  const work = secondsOf((await pixelsOf(page, 'Utilisation', 'work')).filter((pixel) => pixel.y > 0.76));
  expect(work.length).toBeGreaterThan(200);
  expect(work.filter((second) => second % 5 > 1.6 && second % 5 < 4.9)).toEqual([]);
  await pointAt(page, 'Utilisation', 0.5);
  expect(await place(page)).toMatch(time);
  expect(await legend(page, 'Utilisation')).toMatch(figure);
});

it('gives the length of stalls that are narrower than their label', async () => {
  const offsetsMs = Array.from({ length: 1200 }, (_, second) => second * 1000);
  const utilizationPercent = offsetsMs.map((ms) => (ms % 30_000 < 24_000 ? 100 : 0));
  const page = await openAnalysed([batch(offsetsMs, [card(0, { utilizationPercent })])], PHONE);
  await click(page, 'Starved of work');
  const [from, to] = await rangeOf(page);
  const letters = await pixelsOf(page, 'Utilisation', 'warning');
  expect(new Set(letters.map(({ x }) => Math.round((from + x * (to - from)) / 30))).size).toBe(4);
});

it('centres a finding of one moment, and fades nothing around it', async () => {
  const atMs = START_MS + 300_000;
  const moment = leakFinding({ code: 'spike', startMs: atMs, endMs: atMs, evidence: {} });
  const page = await open(leakingRun(), { findings: [moment] });
  await click(page, 'spike');
  const [from, to] = await rangeOf(page);
  expect((from + to) / 2).toBeCloseTo(300);
  expect((await pixelsOf(page, 'Utilisation', 'work')).length).toBeGreaterThan(500);
});

it('tells a band of leaking processes from the others of their name', async () => {
  const page = await open(crowdedRun(), { findings: [leakFinding({ pids: [1, 2, 3, 4] })] });
  expect(await legend(page, 'Memory')).toMatch(
    /^python \(4 leaking processes\) 2 GiB .* python \(18 processes\) 9 GiB/,
  );
});

it('sets the large and the growing apart among 24 processes of one name', async () => {
  expect(await legend(await open(crowdedRun()), 'Memory')).toBe(
    'python (PID 24) peak 495 MiB python (PID 5) 4 GiB python (22 processes) 11 GiB',
  );
});

it('does not know whether memory filled a card whose size is unknown', async () => {
  const offsetsMs = Array.from({ length: 600 }, (_, second) => second * 1000);
  const memoryUsedBytes = offsetsMs.map((ms) => (ms < 10_000 ? 1 : 9) * GIB);
  const columns = { memoryUsedBytes, utilizationPercent: offsetsMs.map(() => 90) };
  const factOf = async (memoryTotalBytes: number | null) => {
    const page = await openAnalysed([batch(offsetsMs, [card(0, { ...columns, memoryTotalBytes })])]);
    return page.locator('dt:text-is("filled card") + dd').innerText();
  };
  expect([await factOf(null), await factOf(80 * GIB)]).toEqual(['unknown', 'no']);
});

describe('advice', () => {
  it('sets code as code, copies it, and breaks no word on a phone', async () => {
    const remedies = [
      'defragment',
      'limit-pool',
      'no-address-reserve',
      'use-less-memory',
      'fix-leak',
    ] as const;
    const advice = remedies.flatMap((remedy) =>
      FRAMEWORKS.flatMap((name) => frameworkAdvice(remedy, [name])),
    );
    const [leak] = (await analyze(agentRun())).findings;
    const file =
      '/mnt/lustre/projects/language_models/experiments/second_attempt/training/evaluate-every-epoch-v2.py';
    const sites = leak.evidence.sites.map((site) => ({ ...site, frame: { ...site.frame, file } }));
    const findings = [{ ...leak, advice, evidence: { ...leak.evidence, sites } }];
    const page = await open(
      eightCards(),
      { findings },
      { ...PHONE, permissions: ['clipboard-read', 'clipboard-write'] },
    );
    await page.getByText('Settings for').click();
    const brokenWords = await page.evaluate(() => {
      const broken = [];
      const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
      const range = document.createRange();
      for (let node = walker.nextNode(); node; node = walker.nextNode()) {
        if (!node.parentElement.checkVisibility()) continue;
        for (const { 0: word, index } of node.data.matchAll(
          node.parentElement.closest('code') ? /\S+/g : /\w+/g,
        )) {
          range.setStart(node, index);
          range.setEnd(node, index + word.length);
          if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) broken.push(word);
        }
      }
      return broken;
    });
    expect(brokenWords).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
    expect(await page.locator('.verdict li').allInnerTexts()).toEqual(advice);
    for (const code of ['PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True', '--ctx-size', file]) {
      await page.locator('code', { hasText: code }).first().click();
      await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(code);
    }
    expect(await hashOf(page)).toBe('');
  });

  it('is copied by keyboard, after which its verdict still zooms', async () => {
    const page = await openLeak({ ...PHONE, permissions: ['clipboard-read', 'clipboard-write'] });
    for (const key of ['Enter', 'Space']) {
      await page.evaluate(() => navigator.clipboard.writeText(''));
      await page.getByRole('button', { name: 'Memory leak' }).focus();
      await page.keyboard.press('Tab');
      await page.keyboard.press(key);
      await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe('loss.item()');
    }
    expect([await hashOf(page), await page.evaluate(() => scrollY)]).toEqual(['', 0]);
    await page.locator('.verdict h3 span').click();
    expect(await hashOf(page)).toContain('finding=1');
  });

  it('opens on the card that ran out of memory, and forecasts nothing for it', async () => {
    const explained = explainOom('torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 90.00 GiB.');
    expect(await heading(await open(leakingRun(), { oom: { ...explained, device: 1 } }))).toContain('GPU 1');
    const oom = { ...explained, cause: 'leak', device: 0 };
    const page = await open(leakingRun(), { oom, findings: [leakFinding()] });
    await click(page, 'Out of memory');
    expect(await rangeOf(page)).toEqual([expect.any(Number), 599]);
  });

  it("tells an error once, with its line as a leak's is told, and folds the findings that restate it", async () => {
    const { findings } = await analyze(agentRun());
    const leak = findings.find(({ code }) => code === 'leak');
    const explained = explainOom('torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.');
    const oom = { ...explained, cause: 'leak', sites: leak.evidence.sites, advice: leak.advice };
    const page = await open(agentRun(), { findings, oom });
    expect(await page.locator('.verdict:visible').count()).toBe(1);
    expect(await page.locator('.sites code').allInnerTexts()).toEqual([
      'train.py:41',
      'evaluate',
      'evaluate.outputs',
    ]);
    expect(await page.getByText('What to do').count()).toBe(1);
    await page.getByText('Also seen as memory leak').click();
    await click(page, 'Out of memory');
    expect(await page.getByRole('button', { name: 'Memory leak', pressed: true }).count()).toBe(1);
  });
});
