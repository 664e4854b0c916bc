import { expect, test } from 'vitest';
import { codesOf, doctorCodes, firstThat, GIB, machineOf, monitorOf, reportOn, start } from './support.js';

const cards = [0, 1].map(() => ({ processes: [{ memoryBytes: GIB }] }));
const allRead = ({ devices }) =>
  devices.every(({ memoryUsedBytes, processes }) => memoryUsedBytes === GIB && processes?.length === 1);
const isOpen = (machine) => machine.callCount({ calls: 'init' }) > machine.callCount({ calls: 'shutdown' });

test('a card that is reset is read again through a new handle, and its Xids are heard', async () => {
  const { machine, monitor } = await start({ cards });
  const batches = monitor.batches({ intervalMs: 20 });
  await batches.next();
  machine.card(1).reset();
  await firstThat(batches, ({ events }) =>
    events.some(({ device, value }) => device === 1 && value === 'ok'),
  );
  await firstThat(batches, ({ events }) => {
    machine.card(1).raiseXid(13);
    return events.some(({ kind }) => kind === 'xid');
  });
  expect(allRead(await monitor.snapshot())).toBe(true);
});

test('after a reload every monitor reads again, through a new initialisation', async () => {
  const { machine, monitor } = await start({ cards });
  const idle = await monitorOf(machine);
  const stream = monitor.snapshots({ intervalMs: 20 });
  await stream.next();
  machine.atomically(() => {
    machine.reloadDriver();
    machine.setDriverState('not-loaded');
  });
  await expect.poll(() => machine.callCount({ calls: 'init' }), { timeout: 20_000 }).toBe(2);
  machine.setDriverState('ok');
  await firstThat(stream, (snapshot) => allRead(snapshot) && machine.callCount({ calls: 'init' }) > 2);
  expect(allRead(await idle.snapshot())).toBe(true);
  expect(machine.activity().shutdownsUnderCalls).toBe(0);
});

test('a reload is survived by a monitor that takes only snapshots, and by one that opens after it', async () => {
  const { machine, monitor } = await start({ cards });
  machine.reloadDriver();
  expect((await monitor.snapshot()).devices[0].status).toBe('error');
  expect(allRead(await monitor.snapshot())).toBe(true);
  const other = await start({ cards });
  other.machine.reloadDriver();
  expect(allRead(await (await monitorOf(other.machine)).snapshot())).toBe(true);
});

test('NVML is shut down by the last monitor, and never under a call', async () => {
  const { machine, monitor } = await start({ cards });
  const last = await monitorOf(machine);
  await monitor.close();
  expect(allRead(await last.snapshot())).toBe(true);
  const hang = machine.inject({ effect: 'hang', calls: 'temperature', device: 0 });
  await last.snapshot();
  await last.close();
  expect(isOpen(machine)).toBe(true);
  hang.clear();
  await expect.poll(() => isOpen(machine), { timeout: 20_000 }).toBe(false);
  expect(machine.activity().shutdownsUnderCalls).toBe(0);
  expect(allRead(await (await monitorOf(machine)).snapshot())).toBe(true);
});

test('cards that are not selected are not opened, and the others keep their CUDA ordinals', async () => {
  const machine = machineOf({ cards: 3 });
  for (const wanted of [1, machine.card(1).uuid, machine.card(1).uuid.slice(0, 12)]) {
    const monitor = await monitorOf(machine, { devices: [wanted] });
    expect((await monitor.snapshot()).devices).toMatchObject([{ index: 1, cudaIndex: 1, status: 'ok' }]);
  }
  expect(machine.callCount({ device: 0 }) + machine.callCount({ device: 2 })).toBe(0);
  const mixed = await start({ cards: [{ name: 'Fast' }, { name: 'Slow' }] }, { devices: [1] });
  expect(mixed.monitor.devices[0].cudaIndex).toBeNull();
});

test.each([
  ['its field', {}, { recoveryAction: 'reset' }, []],
  ['every call', { version: '535.104.05' }, {}, [{ effect: 'fail', error: 'reset-required', device: 0 }]],
  ['one call', { version: '535.104.05' }, {}, [{ effect: 'fail', error: 'reset-required', calls: 'memory' }]],
])('a card that asks for a reset through %s is one critical fault', async (_, driver, card, faults) => {
  const { machine, monitor } = await start({ driver, cards: [card], faults });
  const { findings } = await reportOn(monitor, 300);
  expect(findings).toMatchObject([
    {
      severity: 'critical',
      evidence: { fault: 'reset-required', action: 'reset' },
      summary: expect.stringContaining('needs a reset'),
    },
  ]);
  expect(findings[0].advice[0]).toMatch(/monitor.*gpuscope/);
  expect(await doctorCodes(machine)).toContain('reset-required');
  for (const fault of machine.faults) fault.clear();
  machine.card(0).reset();
  await firstThat(
    monitor.snapshots({ intervalMs: 20 }),
    ({ devices: [now] }) => now.status === 'ok' && !now.recoveryAction,
  );
});

test('one pause is a gap, and no alarm', async () => {
  const { machine, monitor } = await start({ cards });
  const report = await reportOn(monitor, 0, {}, async () => {
    const stream = monitor.snapshots({ intervalMs: 20 });
    await stream.next();
    const hang = machine.inject({ effect: 'hang', calls: 'memory', blocksDriver: true });
    await firstThat(stream, ({ devices }) => devices[0].status === 'stalled');
    hang.clear();
    await firstThat(stream, allRead);
  });
  expect(report.findings).toEqual([]);
  expect(codesOf(report.disturbances)).toContain('gap');
  expect(codesOf(report.disturbances)).not.toContain('device-fault');
});

test('doctor names a lost card, and a pause that is over', async () => {
  const pause = { effect: 'delay', calls: 'temperature', device: 1, delayMs: 2000, times: 1 };
  const machine = machineOf({ cards: [{ status: 'lost' }, {}], faults: [pause] });
  expect(await doctorCodes(machine)).toEqual(['card-lost', 'card-stalled']);
});
