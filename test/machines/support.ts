import { setTimeout as sleep } from 'node:timers/promises';
import { checkUp } from '../../lib/profiler/checkup.js';

export * from '../live/support.js';

/** The codes of what `doctor` notes on a machine. */
export async function doctorCodes(machine) {
  return (await checkUp({ library: machine.library })).notes.map(({ code }) => code);
}

/** A report on the whole machine for about this long. `during` runs once the baseline has been read. */
export async function reportOn(monitor, durationMs, options = {}, during = () => undefined) {
  const { report } = await monitor.profile(() => Promise.all([sleep(durationMs), during()]), options);
  return report;
}

export const codesOf = (notes) => notes.map(({ code }) => code);
