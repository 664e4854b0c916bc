import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { replay } from '../../lib/index.js';
import { printable } from '../../lib/model/printable.js';
import { agentRun } from '../output/allocations.js';
import { AWKWARD_NAME } from '../output/fixtures.js';
import { inPieces, pickle, training } from '../snapshot/pickles.js';
import { chart, legend, open, openAnalysed, pixelsOf, pointAt } from './pages.js';

async function openSnapshot(snapshot: object): Promise<Page> {
  return open([(await replay(inPieces(pickle(snapshot))).next()).value]);
}

const framesOf = (page: Page, id: string) => page.locator(`.${id} .flame .name`).allTextContents();
const focused = (page: Page) => page.locator(':focus').getAttribute('aria-label');

it("stacks the ledger over time, in place of the agent's counters", async () => {
  const page = await openAnalysed(agentRun());
  expect(await page.locator('.detail figure h3').allTextContents()).toEqual(['Ledger', 'Memory']);
  await pointAt(page, 'Ledger', 0.5);
  expect(await legend(page, 'Ledger')).toBe(
    'live 2.94 GiB cached 2.06 GiB outside the allocator 512 MiB others 1 GiB fitted leak',
  );
  expect(await chart(page, 'Ledger').innerText()).toContain(
    'Between these readings, live memory reached 4.88 GiB.',
  );
  // What is outside the allocator ends at the process's 5.5 GiB, on an axis that ends a little above its 8.
  const top = Math.max(...(await pixelsOf(page, 'Ledger', 'band-3')).map(({ y }) => y));
  expect(top).toBeCloseTo(5.5 / (8 * 1.12), 1);
  expect(await pixelsOf(page, 'Memory', 'critical')).toEqual([]);
});

it("gives a leak's line and holder in its verdict, and the ledger in words, even without scripts", async () => {
  const page = await openAnalysed(agentRun(), { javaScriptEnabled: false });
  expect(await page.locator('.verdict .sites').first().innerText()).toMatch(
    /^allocated at\s+train\.py:41, in evaluate\s+held by\s+evaluate\.outputs, a list of 60 tensors$/,
  );
  expect(await page.locator('.ledgers').innerText()).toContain('6.5 GiB of 8 GiB: 3.88 GiB live');
});

it('draws allocators that are on no card by themselves, and goes to them for their leak', async () => {
  const page = await openAnalysed(agentRun('evaluate', { device: null, allocator: 'tfjs' }));
  await page.getByRole('button', { name: 'GPU 0' }).click();
  expect(await chart(page, 'Ledger').count()).toBe(0);
  await page.getByRole('button', { name: 'Memory leak' }).click();
  expect(await page.locator('.detail h2').innerText()).toContain('Off the cards');
  expect(await legend(page, 'Ledger')).toMatch(/^live peak 3.88 GiB cached .* fitted leak$/);
});

it('draws what grew and the peak as flame graphs, as wide as their bytes, with library frames on request', async () => {
  const page = await openAnalysed(agentRun());
  expect(await page.locator('#flames h3').allInnerTexts()).toEqual([
    'What grew 1.88 GiB while stacks were recorded',
    'Live at the peak 4.88 GiB',
  ]);
  expect(await page.locator('.grown .flame-details').innerText()).toContain('held by evaluate.outputs');
  const widthOf = async (name) =>
    (await page.locator('.peak').getByRole('button', { name }).boundingBox()).width;
  expect((await widthOf('model.py:20')) / (await widthOf(/^all,/))).toBeCloseTo(1 / 4.875, 2);
  expect(await framesOf(page, 'peak')).toEqual([
    'all',
    'train.py:60',
    'train.py:41, in evaluate',
    'model.py:20, in forward',
    'torch/nn/modules/linear.py:125, in forward',
    'train.py:10',
    'no stack',
  ]);
  await page.getByRole('button', { name: 'Library frames' }).click();
  expect(await framesOf(page, 'peak')).toContain('torch/nn/modules/module.py:1750, in _call_impl');
});

it('walks and zooms a flame graph from the keyboard, as one stop for Tab', async () => {
  const page = await openAnalysed(agentRun());
  await page.getByRole('button', { name: 'Library frames' }).focus();
  const after = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
    return focused(page);
  };
  expect(await after('Tab', 'Tab')).toMatch(
    /^train\.py:41, in evaluate, 1\.88 GiB, held by evaluate\.outputs/,
  );
  expect(await after('ArrowRight', 'ArrowRight', 'Enter')).toBe('model.py:20, in forward, 1 GiB');
  expect(await framesOf(page, 'peak')).toHaveLength(4);
  expect(await after('ArrowUp', 'ArrowDown', 'ArrowDown')).toMatch(/linear\.py:125/);
  expect(await after('Escape', 'ArrowUp', 'ArrowUp', 'ArrowRight')).toBe('train.py:10, 1.5 GiB');
  expect(await page.locator('.peak .flame-details').innerText()).toMatch(
    /^train\.py:10 1\.5 GiB \(31%\)\s+\/work\/train\.py$/,
  );
});

it.each(['light', 'dark'])('keeps names as text, and fits a phone, in the %s theme', async (colorScheme) => {
  const page = await openAnalysed(agentRun(AWKWARD_NAME), {
    colorScheme,
    viewport: { width: 375, height: 700 },
  });
  expect(await page.locator('.grown .flame-details').textContent()).toContain(
    `held by ${printable(AWKWARD_NAME)}`,
  );
  expect(
    await page.evaluate(() => [window.ran, document.images.length, document.documentElement.scrollWidth]),
  ).toEqual([undefined, 0, 375]);
});

it("draws a snapshot's history, and with no history only its flame graph", async () => {
  const snapshot = training(10, 2 ** 20).snapshot();
  expect(await legend(await openSnapshot(snapshot), 'Ledger')).toMatch(/^live peak 150 MiB cached/);
  const page = await openSnapshot({ segments: snapshot.segments });
  expect(await page.locator('#charts').innerText()).toBe('There are no readings to draw.');
  expect(await framesOf(page, 'peak')).toContain('train.py:41, in evaluate');
});
