import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import type { AllocatorSites } from '../../../lib/model/allocations.js';
import { MIB } from '../../../lib/model/units.js';
import { runScenarios, type Scenarios } from './scenarios.js';
import { PROGRAMS } from './with-agent.js';

// The first run installs PyTorch.
const SETUP_MS = 1_800_000;
/** Two layers of 256 × 256 floats, with their biases. */
const MODEL_BYTES = 2 * 257 * 256 * 4;

function marked(file: string, mark: string): string {
  const lines = readFileSync(join(PROGRAMS, file), 'utf8').split('\n');
  return `${file}:${lines.findIndex((line) => line.endsWith(`# ${mark}`)) + 1}`;
}

/** Each site's innermost line outside the scenarios' helpers, with its bytes. */
function linesOf(list: AllocatorSites | undefined): [string | undefined, number][] {
  return (list?.sites ?? []).map(({ stack, liveBytes }) => {
    const frame = stack.find(({ file }) => basename(file) !== 'common.py');
    return [frame && `${basename(frame.file)}:${frame.line}`, liveBytes];
  });
}

function describeCounters(run: () => Scenarios): void {
  test.each([
    'growing_inputs',
    'inherited_step',
    'two_optimizers',
    'accumulation',
    'validation',
    'inference',
    'data_parallel',
    'no_modules',
  ])('counts each step of %s once', (name) => {
    const { facts, last, problems } = run().scenario(name);
    expect(last?.steps).toBe(facts.steps);
    expect(problems).toEqual([]);
  });

  test.each(['growing_inputs', 'two_optimizers', 'accumulation', 'inference'])(
    'reads %s where only what outlives a step is live, and takes no stacks',
    (name) => {
      const { boundaries, lists } = run().scenario(name);
      const later = boundaries.filter(({ steps }) => (steps ?? 0) >= 2);
      expect(later.length).toBeGreaterThan(2);
      expect(new Set(later.map(({ liveBytes }) => liveBytes)).size).toBe(1);
      expect(lists).toEqual([]);
    },
  );

  test("gives PyTorch's own peak and pool, and the sizes of weights, gradients and state", () => {
    const { facts, last } = run().scenario('growing_inputs');
    expect(last).toMatchObject({
      peakLiveBytes: facts.peak,
      reservedBytes: facts.reserved,
      parameterBytes: MODEL_BYTES,
      gradientBytes: MODEL_BYTES,
      optimizerBytes: 2 * MODEL_BYTES,
    });
    expect(last).not.toHaveProperty('dataWaitMs');
    expect(run().scenario('inference').boundaries.at(-1)).toMatchObject({ optimizerBytes: 0 });
  });

  test("sizes a training step's inputs, unless one is of a kind that it does not know", () => {
    const peaksOf = (name: string) =>
      run()
        .scenario(name)
        .boundaries.map((usage) => usage.peakInputBytes);
    const rowBytes = 256 * 4;
    expect(peaksOf('growing_inputs').slice(0, 3)).toEqual([64, 128, 192].map((rows) => rows * rowBytes));
    expect(peaksOf('nested_inputs').at(-1)).toBe(2 * 65 * rowBytes);
    expect(new Set(peaksOf('unknown_inputs'))).toEqual(new Set([undefined]));
  });

  test('reads a job with no steps on a timer, and only the card that it uses', () => {
    const { facts, messages } = run().scenario('idle');
    const readings = messages.filter(({ usage }) => usage?.liveBytes === facts.live);
    expect(readings.length).toBeGreaterThan(1);
    expect(messages.filter(({ usage, cudaIndex }) => usage && (usage.atBoundary || cudaIndex !== 1))).toEqual(
      [],
    );
  });

  test("keeps the peak and the counts through the job's resets, which still work", () => {
    const { facts, last } = run().scenario('resets');
    expect(last).toMatchObject({ peakLiveBytes: facts.peak, failures: 1, retries: 1 });
    expect(facts.own).toBe(0);
  });

  test('times the wait for data as the job itself does', () => {
    const { facts, last } = run().scenario('loading');
    // Six samples of 30 ms, and the first of six more.
    expect(last?.dataWaitMs).toBeGreaterThan(210);
    expect(last?.dataWaitMs).toBeLessThanOrEqual(facts.waitedMs ?? 0);
  });
}

function describeLeaks(run: () => Scenarios): void {
  test.each([
    ['in_module_dict', /^leaking\.FEATURES, a dict of \d+ tensors$/],
    ['in_slots', /^meter\.outputs, a deque of \d+ dicts$/],
    ['in_hook', /^seen, a list of \d+ tensors, in the closure of save$/],
    ['in_submodule', /^model\[1\]\.memory, a tensor$/],
    ['in_cached_function', /^mask\.cache, a dict of \d+ tensors$/],
    ['in_graph', /^total, a tensor and the graph behind it$/],
    ['with_no_steps', /^kept, a list of \d+ tensors$/],
    ['among_hostile_objects', /^kept, a list of \d+ tensors$/],
    ['fills_the_card', /^kept, a list of \d+ tensors$/],
  ])('names the line and the holder of a leak %s', (name, holder) => {
    const { lists, problems } = run().scenario(name);
    const last = lists.findLast(({ sites }) => sites.length > 0);
    expect(problems).toEqual([]);
    expect(linesOf(last)[0]?.[0]).toBe(marked('leaking.py', name));
    expect(last?.sites[0]?.heldBy).toMatch(holder);
  });

  test('counts a holder again as it grows, and does not keep it alive', () => {
    const { facts, usages } = run().scenario('grows_on');
    const holders = usages.flatMap((usage) => usage.holders ?? []);
    expect(holders).toContain(`meter.outputs, a list of ${facts.length} tensors`);
    expect(facts.freed).toBe(true);
  });

  test('names the holder of gradients, which have no stack', () => {
    const site = run().scenario('in_gradients').lists.at(-1)?.sites[0];
    expect(site?.stack).toEqual([]);
    expect(site?.heldBy).toMatch(/^gradients, a list of \d+ tensors$/);
  });

  test('lists a card that fills within a second several times, and again when it fails', () => {
    const lists = run()
      .scenario('fills_the_card')
      .messages.filter(({ cudaIndex }) => cudaIndex === 1);
    const moments = lists.flatMap(({ sites }) => sites?.moment ?? []);
    // On PyTorch 2.3, a failure is heard on the first card but not on this one.
    const version = run().messages.find(({ agent }) => agent)?.agent?.version;
    expect(moments.slice(-3)).toEqual([
      'sample',
      'sample',
      version?.startsWith('2.3.') ? 'sample' : 'failure',
    ]);
  });

  test("sends no key of the job's, runs none of its code and keeps nothing of it alive", () => {
    expect(JSON.stringify(run().messages)).not.toContain('secret');
    expect(run().scenario('among_hostile_objects').facts.touched).toBe(0);
    expect(run().scenario('holds_nothing').facts).toEqual({ survivors: 0, gc: false });
  });

  test('turns stacks off again', () => {
    expect(run().scenario('stops_growing').facts.lists).toBeLessThan(12);
    expect(run().scenario('loads_and_then_trains').facts.on).toBe(false);
  });

  test('says so where PyTorch cannot record stacks', () => {
    expect(run().scenario('as_before_2_1').problems).toEqual(['PyTorch before 2.1 records no stacks']);
  });

  test("leaves the job's own history to it, and says so", () => {
    for (const name of ['own_history', 'own_history_later']) {
      const { facts } = run().scenario(name);
      expect(facts.recorded).toBe(facts.kept);
    }
    const { lists, problems } = run().scenario('own_history');
    expect(lists).toEqual([]);
    expect(problems).toEqual([expect.stringContaining('memory history itself')]);
  });
}

function describeTrace(run: () => Scenarios): void {
  const scalingOf = (name: string) =>
    run()
      .scenario(name)
      .messages.findLast(({ scaling }) => scaling)?.scaling;
  const peakAt = (name: string, scale: number) =>
    Math.max(
      ...(scalingOf(name)?.points ?? []).map(({ fixedBytes, batchBytes }) => fixedBytes + scale * batchBytes),
    );

  test('gives the peak of a batch ten times as large, or a tenth as large, and then stops recording', () => {
    const [small, large] = [run().scenario('trains').facts, run().scenario('trains_on_more').facts];
    expect(peakAt('trains', 10) / Number(large.peak)).toBeCloseTo(1, 1);
    expect(peakAt('trains_on_more', 0.1) / Number(small.peak)).toBeCloseTo(1, 1);
    expect(scalingOf('trains')?.trace?.changes.length).toBeGreaterThan(20);
    expect(small.recording).toBe(false);
  });

  test('traces again when a job that was evaluating starts to train', () => {
    expect(peakAt('evaluates_first', 1) / Number(run().scenario('evaluates_first').facts.peak)).toBeCloseTo(
      1,
      1,
    );
  });

  test('projects the layers that a first step did not reach', () => {
    expect(scalingOf('dies_half_way')).toMatchObject({ complete: false, projected: true });
    const share = peakAt('dies_half_way', 1) / Number(run().scenario('dies_half_way').facts.activationBytes);
    expect(share).toBeGreaterThan(1);
    expect(share).toBeLessThan(1.25);
  });

  test("leaves the job's own history alone, and takes turns with the agent's stacks", () => {
    const own = run().scenario('records_history');
    expect([own.facts.recording, scalingOf('records_history')]).toEqual([true, undefined]);
    expect(own.problems).toContainEqual(expect.stringContaining('no step was traced'));
    const { lists, problems } = run().scenario('leaks_at_once');
    expect(lists.at(-1)?.sites[0]?.heldBy).toMatch(/^kept/);
    expect([scalingOf('leaks_at_once')?.complete, problems]).toEqual([true, []]);
  });
}

/** Holds the agent to its promises on one release of PyTorch, from 2.1 on. */
export function describeAgentOnPyTorch(install: () => string): void {
  let [jobs, alone, withStacks, traced] = [] as unknown as [Scenarios, Scenarios, Scenarios, Scenarios];
  beforeAll(async () => {
    const python = install();
    [jobs, alone, withStacks, traced] = await Promise.all([
      runScenarios(python, ['counting', 'leaking', 'guest']),
      runScenarios(python, ['guest'], { agent: false }),
      runScenarios(python, ['allocations'], { env: { GPUSCOPE_ALLOCATIONS: '1' } }),
      runScenarios(python, ['tracing', 'guest:compiled,failure'], { env: { GPUSCOPE_BATCH_SIZE: '4' } }),
    ]);
  }, SETUP_MS);

  describe('counters', () => describeCounters(() => jobs));
  describe('stacks', () => describeLeaks(() => jobs));
  describe('the trace of a step', () => describeTrace(() => traced));

  test.each(['compiled', 'failure'])('a job whose steps are traced gets the same results: %s', (name) => {
    // With a hook before it, the compiler skips the optimiser's wrapper where it would have broken the graph.
    const factsIn = (run: Scenarios) => ({ ...run.scenario(name).facts, breaks: null });
    expect(factsIn(traced)).toEqual(factsIn(alone));
    expect(traced.scenario(name).problems).toEqual([]);
  });

  test('with stacks from the start, it lists a peak that no reading saw, a failure and the end', () => {
    const { lists } = withStacks.scenario('peaks_between_readings');
    const at = (moment: string) => linesOf(lists.findLast((list) => list.moment === moment));
    const site = (mark: string, mib: number) => [marked('allocations.py', mark), mib * MIB];
    expect(at('peak')).toEqual([site('activations', 300), site('weights', 20)]);
    expect(at('failure')).toEqual([site('inputs', 40), site('weights', 20)]);
    expect(at('end')).toEqual([site('weights', 20)]);
  });

  test.each(['surroundings', 'failure', 'compiled', 'scripted', 'profiled', 'interrupted', 'spawned'])(
    'a job sees no difference: %s',
    (name) => {
      expect(jobs.scenario(name).facts).toEqual(alone.scenario(name).facts);
      expect(jobs.scenario(name).problems).toEqual([]);
    },
  );

  test('it prints nothing', () => {
    const lines = ({ stderr }: Scenarios) => new Set(stderr.replaceAll(/\d+/g, '').split('\n'));
    expect(lines(jobs)).toEqual(lines(alone));
  });

  test('it counts compiled steps, and follows a spawned worker to its exit', () => {
    expect(jobs.scenario('compiled').last?.steps).toBe(10);
    const { pid } = jobs.scenario('spawned').messages[0] ?? {};
    const peaks = jobs.messages
      .filter((message) => message.pid !== pid)
      .map(({ usage }) => usage?.peakLiveBytes);
    expect(peaks).toContain(14 * MIB);
  });
}
