import { onMachine, percent, type Section } from './harness.js';

const SLOW_CALL_MS = 20;
const WARM_UP_MS = 500;
const MEASURED_MS = 2000;

function sample(delayMs: number) {
  return onMachine({ cards: 8, callCostsUs: 'published' }, async (machine) => {
    const monitor = await machine.open();
    if (delayMs > 0) machine.inject({ effect: 'delay', calls: 'memory', device: 3, delayMs });
    const signal = AbortSignal.timeout(WARM_UP_MS + MEASURED_MS);
    const fromMs = machine.startMs + machine.elapsedMs + WARM_UP_MS;
    const named: number[] = [];
    let readings = 0;
    for await (const batch of monitor.batches({ intervalMs: 1, metrics: ['memoryUsedBytes'], signal })) {
      const column = batch.devices[0]?.memoryUsedBytes;
      readings += batch.timeMs.filter(
        (timeMs, row) => timeMs > fromMs && Number.isFinite(column?.[row]),
      ).length;
      named.push(...batch.warnings.flatMap(({ code, devices }) => (code === 'slow-card' ? devices : [])));
    }
    return { readings, named };
  });
}

export const slowCard: Section = async function* () {
  const [healthy, { readings, named }] = [await sample(0), await sample(SLOW_CALL_MS)];
  const share = readings / healthy.readings;
  yield {
    work: `The others' rate at 1 kHz while GPU 3's memory calls take ${SLOW_CALL_MS} ms, published call costs`,
    result: `${percent(share)} of their rate beside a healthy card; warns of GPU ${named.join(', ') || 'none'}`,
    target: '95%, and names it',
    met: share >= 0.95 && named.join() === '3',
  };
};
