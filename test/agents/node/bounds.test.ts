import { expect, onTestFinished, test, vi } from 'vitest';
import { Allocator } from '../../../lib/agents/allocator.js';
import { AutomaticStacks } from '../../../lib/agents/automatic-stacks.js';
import { routeOfPath } from '../../../lib/agents/routes.js';
import { Tags } from '../../../lib/agents/tags.js';

const stackAt = (line: number) => ({ stack: `Error\n    at work (/app/job.js:${line}:1)` });
const allocatorOf = (keepsStacks: boolean, tags = new Tags()) =>
  new Allocator({ tags, keepsStacks, allocatesRarely: false }, null);

test('a route that leaks keeps its place among any number of tags', () => {
  const tags = new Tags();
  const allocator = allocatorOf(false, tags);
  for (let id = 0; id < 100_000; id++) {
    if (id > 1000 && id % 1000 === 0) tags.run('/leaks', () => allocator.add(10, 0, undefined));
    else tags.run(`request ${id}`, () => undefined);
  }
  const usage = tags.usageIn(allocator);
  expect(usage.length).toBeLessThanOrEqual(64);
  expect(usage).toContainEqual({ tag: '/leaks', calls: 98, liveBytes: 980, peakLiveBytes: 980 });
});

test('tags that find the table full share a row, so their bytes still add up', () => {
  const tags = new Tags();
  const allocator = allocatorOf(false, tags);
  for (let id = 0; id < 1000; id++) tags.run(`request ${id}`, () => allocator.add(10, 0, undefined));
  const usage = tags.usageIn(allocator);
  expect(usage).toHaveLength(64);
  expect(usage.at(-1)).toMatchObject({ tag: '(other)', calls: 937, liveBytes: 9370 });
});

test('a call in progress is left out of its tag until it ends', async () => {
  const tags = new Tags();
  const allocator = allocatorOf(false, tags);
  const call = tags.run('a', async () => allocator.add(10, 0, undefined));
  expect(tags.usageIn(allocator)).toEqual([{ tag: 'a', calls: 0, liveBytes: 0, peakLiveBytes: 10 }]);
  const allocation = await call;
  expect(tags.usageIn(allocator)).toMatchObject([{ calls: 1, liveBytes: 10 }]);
  allocator.remove(allocation);
  expect(tags.usageIn(allocator)).toMatchObject([{ calls: 1, liveBytes: 0 }]);
});

test('sites stay bounded, and a small one that grows is listed among large ones', () => {
  const allocator = allocatorOf(true);
  const grow = () => allocator.add(1, 1, stackAt(1));
  grow();
  for (let line = 2; line < 6000; line++) allocator.add(1000, 1, stackAt(line));
  allocator.sites.list();
  grow();
  const listed = allocator.sites.list();
  expect(allocator.sites.all()).toHaveLength(4096);
  expect(listed).toHaveLength(64);
  expect(listed[0]).toMatchObject({ stack: [{ line: 1 }], liveBytes: 2 });
});

test("a reading at a step's boundary leaves out inputs that grow but are freed", () => {
  const allocator = allocatorOf(false);
  allocator.add(100, 0, undefined);
  const readings = [1, 2, 3, 4].flatMap((step) => {
    const input = allocator.add(1000 * step, 0, undefined);
    allocator.step();
    const told = allocator.routine(1000 * step);
    allocator.remove(input);
    return told.filter((body) => body.kind === 'usage' && body.atBoundary);
  });
  expect(readings.map(({ liveBytes, steps }) => [steps, liveBytes])).toEqual([
    [2, 100],
    [3, 100],
    [4, 100],
  ]);
});

test('sampled stacks give a fair total', () => {
  let cpuUs = 0;
  const spy = vi
    .spyOn(process, 'cpuUsage')
    .mockImplementation(() => ({ user: (cpuUs += 300_000), system: 0 }));
  onTestFinished(() => spy.mockRestore());
  const allocator = allocatorOf(false);
  for (let tick = 0; tick < 40; tick++) {
    for (let count = 0; count < 3000; count++) {
      const weight = allocator.stackWeight(4);
      allocator.add(4, weight, weight > 0 ? stackAt(1 + (count % 2)) : undefined);
    }
    allocator.routine(250 * tick);
  }
  const { sampledOneIn, sites } = allocator.atEdge('sample').at(-1);
  expect(sampledOneIn).toBe(4);
  // Stacks were on for the last 35 ticks.
  expect(sites.map(({ count }) => Math.round(count / (35 * 150)))).toEqual([10, 10]);
});

/** The seconds of an hour in which stacks are on. */
function secondsOn(floorAt: (second: number) => number): number[] {
  const stacks = new AutomaticStacks();
  return Array.from({ length: 3600 }, (_, second) => second).filter((second) => {
    stacks.update(1000 * second, floorAt(second), second);
    return stacks.oneIn > 0;
  });
}

test('stacks turn on for a floor that keeps rising, for a bounded share of the time', () => {
  expect(secondsOn((second) => Math.min(second, 3))).toEqual([]);
  expect(secondsOn((second) => second % 3)).toEqual([]);
  expect(secondsOn((second) => Math.min(second, 10))).toHaveLength(30);
  const fast = secondsOn((second) => second);
  expect(fast[0]).toBe(4);
  expect(fast.length).toBeLessThan(3600 / 6);
  const seenRises = secondsOn((second) => Math.floor(second / 120)).filter((second) => second % 120 === 0);
  expect(seenRises.length).toBeGreaterThan(4);
});

test.each([
  ['/', '/'],
  ['/v1/chat/completions?key=secret', '/v1/chat/completions'],
  ['/users/42/embed-all', '/users/:id/embed-all'],
  ['/jobs/3f2b8c1e-0a4d-4e6f-9b7a-5c8d2e1f0a3b', '/jobs/:id'],
  ['/mail/someone@example.com', '/mail/:id'],
  [`/${'aB'.repeat(5000)}!`, '/:id'],
])('a path gives its route, with no value in it (%#)', (path, route) => {
  expect(routeOfPath(path)).toBe(route);
});
