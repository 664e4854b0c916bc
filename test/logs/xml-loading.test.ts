import { expect, test, vi } from 'vitest';
import { queryTextLines, queryXmlLines } from './other-tools.js';
import { read } from './read.js';
import { makeRun, usedMiB } from './tools.js';

const parser = vi.hoisted(() => ({ isLoaded: false }));
vi.mock('sax', (original) => {
  parser.isLoaded = true;
  return original();
});

test('the XML parser is loaded for XML alone, and no line is lost while it loads', async () => {
  const run = makeRun({ samples: 60 });
  await read(queryTextLines(run));
  expect(parser.isLoaded).toBe(false);
  expect((await read(queryXmlLines(run), {}, 5000)).usedMiB).toEqual(usedMiB(run));
  expect(parser.isLoaded).toBe(true);
});
