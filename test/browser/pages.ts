import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { analyze } from '../../lib/index.js';
import { HtmlExporter } from '../../lib/output/html/exporter.js';
import { launchChromium } from '../../scripts/chromium.js';
import { AWKWARD_NAME, leakFinding } from '../output/fixtures.js';
import { exportRun, leakingRun } from '../output/runs.js';

const folder = mkdtempSync(join(tmpdir(), 'gpuscope-page-'));
let browser: Browser;

beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

/** A new tab costs more than most tests do, so there is one for each kind of device. */
const tabs = new Map<string, Page>();

async function tabFor({ viewport = { width: 1400, height: 1200 }, colorScheme = 'light', ...device }) {
  const kind = JSON.stringify(device);
  const page = tabs.get(kind) ?? (await browser.newPage({ offline: true, ...device }));
  tabs.set(kind, page);
  await page.mouse.move(0, 0);
  await page.setViewportSize(viewport);
  await page.emulateMedia({ colorScheme, media: null });
  return page;
}

/** Opens a report from a file, in place of the last. The test fails on any error, breach of the policy, or request. */
export async function open(batches, fields = {}, options = {}): Promise<Page> {
  const path = join(mkdtempSync(join(folder, 'page-')), 'report.html');
  writeFileSync(path, exportRun(new HtmlExporter(AWKWARD_NAME), batches, fields));
  const url = pathToFileURL(path).href;
  const page = await tabFor(options);
  const complaints: string[] = [];
  for (const event of ['console', 'pageerror', 'request']) page.removeAllListeners(event);
  page.on('console', (message) => message.type() === 'error' && complaints.push(message.text()));
  page.on('pageerror', (error) => complaints.push(String(error)));
  page.on('request', (request) => request.url().replace(/#.*/, '') !== url && complaints.push(request.url()));
  onTestFinished(() => expect(complaints).toEqual([]));
  await page.goto(url);
  return page;
}

/** Opens a report with the findings that the detectors give. */
export async function openAnalysed(batches, options = {}): Promise<Page> {
  return open(batches, { findings: (await analyze(batches)).findings }, options);
}

export const openLeak = (options = {}) => open(leakingRun(), { findings: [leakFinding()] }, options);

export const chart = (page: Page, title: string) =>
  page.locator('figure', { has: page.locator(`h3:text-is("${title}")`) });
export const legend = async (page: Page, title: string) =>
  (await chart(page, title).locator('.legend').innerText()).replace(/\s+/g, ' ');
export const place = (page: Page) => page.locator('#place').innerText();

export const plotBox = (page: Page, title: string) => chart(page, title).locator('.u-over').boundingBox();

export async function pointAt(page: Page, title: string, share: number) {
  const { x, y, width, height } = await plotBox(page, title);
  await page.mouse.move(x + width * share, y + height / 2);
}

/** Where a theme colour is drawn on a chart, as shares of the plot from its bottom left. */
export function pixelsOf(page: Page, title: string, colourName: string) {
  return chart(page, title).evaluate((figure, name) => {
    const hex = getComputedStyle(figure).getPropertyValue(`--${name}`).trim();
    const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
    const { offsetLeft, offsetTop, offsetWidth, offsetHeight } = figure.querySelector('.u-over');
    const canvas = figure.querySelector('.plot canvas');
    const { data } = canvas.getContext('2d').getImageData(offsetLeft, offsetTop, offsetWidth, offsetHeight);
    const found = [];
    for (let at = 0; at < data.length / 4; at++) {
      if (
        data[4 * at + 3] < 128 ||
        wanted.some((value, channel) => Math.abs(data[4 * at + channel] - value) > 12)
      )
        continue;
      found.push({ x: (at % offsetWidth) / offsetWidth, y: 1 - Math.floor(at / offsetWidth) / offsetHeight });
    }
    return found;
  }, colourName);
}
