import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { open } from '../../../lib/index.js';
import { GIB, MIB } from '../../../lib/model/units.js';
import { installPyTorch, PYTHON } from '../pytorch/install.js';
import { simulateMachine } from '../simulated-machine.js';
import { buildStandin } from './build.js';

const CONTEXT_BYTES = 300 * MIB;
const USABLE_BYTES = 8 * GIB - 128 * MIB;

beforeAll(() => {
  installPyTorch();
  buildStandin();
}, 1_800_000);

/** Runs code on real PyTorch, which gives its answer to `tell` and then lives until the test ends. */
async function onPyTorch(code, hardware = {}, env = {}) {
  const machine = simulateMachine({ backend: 'cuda', hardware });
  const monitor = await open({ library: machine.env.GPUSCOPE_NVML });
  const program = `import json, sys, time, torch\ntell = lambda *values: print(json.dumps(values), flush=True)\n${code}\nsys.stdin.read()`;
  const running = promisify(execFile)(PYTHON, ['-c', program], {
    env: { ...process.env, ...machine.env, ...env },
  });
  onTestFinished(async () => {
    running.child.kill();
    await monitor.close();
    await machine.close();
  });
  const told = new Promise((resolve) => running.child.stdout.once('data', resolve));
  const answer = JSON.parse(String(await Promise.race([told, running])));
  return { answer, pid: running.child.pid, cards: async () => (await monitor.snapshot()).devices };
}

test('CUDA and NVML agree on which card is which, under CUDA_VISIBLE_DEVICES', async () => {
  const { answer, pid, cards } = await onPyTorch(
    `block = torch.empty(2**30, dtype=torch.uint8, device='cuda:0')
tell(*(f'GPU-{torch.cuda.get_device_properties(n).uuid}' for n in range(torch.cuda.device_count())))`,
    { cards: 3 },
    { CUDA_VISIBLE_DEVICES: '2,0' },
  );
  const [first, second, third] = await cards();
  expect(answer).toEqual([third.uuid, first.uuid]);
  expect(third.processes).toMatchObject([{ pid, memoryBytes: GIB + CONTEXT_BYTES }]);
  expect([first.processes, second.processes]).toEqual([[], []]);
});

test('a context has a cost, which asking for the free memory incurs', async () => {
  const { answer, cards } = await onPyTorch('tell(*torch.cuda.mem_get_info(), torch.cuda.memory_reserved())');
  expect(answer).toEqual([USABLE_BYTES - CONTEXT_BYTES, USABLE_BYTES, 0]);
  expect((await cards())[0].memoryUsedBytes).toBe(CONTEXT_BYTES);
});

const TRY_3_GIB = `
try:
    torch.empty(3 * 2**30, dtype=torch.uint8, device='cuda')
except RuntimeError as error:
    message = str(error)`;

test.each(['False', 'True'])(
  "a neighbour shows in cudaMemGetInfo and in PyTorch's error, with expandable_segments:%s",
  async (expandable) => {
    const { answer } = await onPyTorch(
      `free, _ = torch.cuda.mem_get_info()${TRY_3_GIB}\ntell(free, message)`,
      { neighbourBytes: 6 * GIB },
      { PYTORCH_CUDA_ALLOC_CONF: `expandable_segments:${expandable}` },
    );
    expect(answer).toEqual([
      USABLE_BYTES - 6 * GIB - CONTEXT_BYTES,
      expect.stringMatching(/1\.58 GiB is free\. Process \d+ has 6\.00 GiB .* this process has 300\.00 MiB/),
    ]);
  },
);

test('a card with no room for a context refuses one', async () => {
  const { answer } = await onPyTorch(`${TRY_3_GIB}\ntell(message)`, {
    neighbourBytes: USABLE_BYTES - 100 * MIB,
  });
  expect(answer[0]).toContain('CUDA error: out of memory');
});

test('kernels take time, which the host waits for, and their card reads busy while they run', async () => {
  const { answer, cards } = await onPyTorch(
    `x = torch.ones(8, device='cuda:1')
torch.cuda.synchronize(1)
start = time.monotonic()
for _ in range(10):
    x += 1
x[0].item()
tell(time.monotonic() - start)
while True:
    x += 1`,
    { cards: 2 },
    { STANDIN_KERNEL_US: '20000' },
  );
  expect(answer[0]).toBeGreaterThan(0.199);
  await expect.poll(async () => (await cards()).map((card) => card.utilizationPercent)).toEqual([0, 100]);
});
