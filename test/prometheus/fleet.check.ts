import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Registry } from 'prom-client';
import { expect, it, onTestFinished } from 'vitest';
import { GIB, MIB } from '../../lib/model/units.js';
import { registerMetrics } from '../../lib/output/prometheus/index.js';
import { agentRun } from '../output/allocations.js';
import { machineFor } from '../profiler/machines.js';
import { serve, sourceOf, startServer } from './scrape.js';

const HOSTILE = 'a"} 1\nup{b="\\';

/** Prometheus on the shipped files. Only the targets and the intervals differ, so that the wait is short. */
async function prometheusFor(targets: string[]) {
  const folder = mkdtempSync(join(tmpdir(), 'gpuscope-prometheus-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  cpSync('deploy', folder, { recursive: true });
  writeFileSync(join(folder, 'targets.yml'), JSON.stringify([{ targets }]));
  const config = join(folder, 'prometheus.yml');
  writeFileSync(config, readFileSync(config, 'utf8').replaceAll('_interval: 15s', '_interval: 1s'));
  const flags = [
    `--config.file=${config}`,
    `--storage.tsdb.path=${folder}/data`,
    '--web.listen-address=127.0.0.1:0',
  ];
  const { address } = await startServer('prometheus', flags, {}, /"Listening on" address=(\S+)\s/);
  const api = async (path: string) => (await (await fetch(`http://${address}/api/v1/${path}`)).json()).data;
  const query = async (expression: string) =>
    (await api(`query?query=${encodeURIComponent(expression)}`)).result;
  return { api, query };
}

it("passes promtool's checks of the config, the rules and the exposition", async () => {
  execFileSync('promtool', ['check', 'config', 'deploy/prometheus.yml']);
  execFileSync('promtool', ['test', 'rules', 'test/prometheus/alerts.test.yml']);
  const machine = machineFor({
    cards: [{ name: HOSTILE, processes: [{ name: HOSTILE, memoryBytes: GIB }] }],
  });
  // dcgm-exporter's own names break the linter's rules; the check below has Prometheus parse those.
  const { get } = await serve(machine, ['--no-dcgm']);
  const input = await (await get('/metrics')).text();
  expect(input).toContain('gpuscope_device_info');
  expect(spawnSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' })).toMatchObject({
    status: 0,
    stderr: '',
  });
});

it("passes promtool's check of the allocators' series", async () => {
  const registry = new Registry();
  const handle = registerMetrics(sourceOf(agentRun('evaluate', { allocator: HOSTILE })), registry, {
    findings: false,
  });
  onTestFinished(handle.stop);
  await handle.ready;
  const input = await registry.metrics();
  expect(input).toMatch(/^gpuscope_allocator_reserved_bytes\{.*\} 5368709120$/m);
  expect(spawnSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' })).toMatchObject({
    status: 0,
    stderr: '',
  });
});

it('fires the leak alert for the one machine of two that leaks, and fills the board', async () => {
  const job = { pid: 5_000_001, utilizationPercent: 90 };
  const ramp = { shape: 'ramp', from: 2 * GIB, perSecond: 200 * MIB } as const;
  const [leaking, healthy] = await Promise.all([
    serve(
      machineFor({ cards: [{ memoryTotalBytes: 80 * GIB, processes: [{ ...job, memoryBytes: ramp }] }] }),
    ),
    serve(machineFor({ cards: [{ name: HOSTILE, processes: [{ ...job, memoryBytes: 6 * GIB }] }] })),
  ]);
  const { api, query } = await prometheusFor([leaking.address, healthy.address]);
  await expect.poll(() => query('up == 1'), { interval: 500 }).toHaveLength(2);
  expect(await query(`DCGM_FI_DEV_FB_USED{instance="${healthy.address}"}`)).toMatchObject([
    { metric: { modelName: 'a"} 1\\x0aup{b="\\', simulated: 'true' }, value: [expect.any(Number), '6144'] },
  ]);

  const firing = async () => (await api('alerts')).alerts.filter(({ state }) => state === 'firing');
  await expect.poll(firing, { interval: 500 }).toMatchObject([
    {
      labels: { alertname: 'GpuMemoryLeak', instance: leaking.address, pid: '5000001' },
      annotations: { summary: expect.stringMatching(/grows by [\d.]+MiB\/s in PID 5000001\.$/) },
    },
  ]);

  const board = JSON.parse(readFileSync('deploy/grafana.json', 'utf8'));
  const selectors = board.templating.list.flatMap(
    ({ query }) => /^label_values\((.*), \w+\)$/.exec(query)?.[1] ?? [],
  );
  const expressions = board.panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
  // What dcgm-exporter's own board reads.
  const theirs = ['GPU_TEMP', 'POWER_USAGE', 'SM_CLOCK', 'GPU_UTIL', 'FB_USED'].map(
    (field) => `DCGM_FI_DEV_${field}{instance=~"$instance", gpu=~"$gpu"}`,
  );
  expect(selectors).toHaveLength(2);
  expect(expressions.length).toBeGreaterThan(10);
  for (const expression of [...selectors, ...expressions, ...theirs]) {
    expect(await query(expression.replace(/\$(instance|gpu)/g, '.*')), expression).not.toHaveLength(0);
  }
});
