// Jobs with nothing wrong. Each outlasts the time that a leak or a starved card needs to be suspected.
import { show } from '../units.js';
import { expectFinding } from './findings.js';

/**
 * @import { Report } from 'gpuscope'
 * @import { Judge } from '../judge.js'
 * @import { Step } from '../rig.js'
 */

/** Alarms that may be true of the machine, whatever the workload does. */
const ABOUT_THE_MACHINE = [
  'other-process',
  'memory-pressure',
  'power-limit',
  'thermal-limit',
  'device-fault',
];

/**
 * @param {Judge} judge
 * @param {string} name
 * @param {Report} report
 */
function expectNoAlarm(judge, name, report) {
  judge.keep({ report });
  const alarms = report.findings.filter(({ severity }) => severity !== 'info');
  const said = alarms.map(({ code, summary }) => `${code}: ${summary}`).join(' ');
  const samples = report.devices[0]?.samples ?? 0;
  if (alarms.length > 0 && alarms.every(({ code }) => ABOUT_THE_MACHINE.includes(code))) {
    judge.notShown(name, `the only alarms are about the machine, and may be true. ${said}`);
  } else {
    judge.expect(name, alarms.length === 0 && samples > 0, said || `none in ${samples} samples`);
  }
}

/** @type {Step} */
export const cache = {
  name: 'cache',
  limitSeconds: 60,
  async run(rig, judge) {
    const finish = await rig.record(await rig.monitor());
    const workload = await rig.workload();
    await workload.call('load_model');
    const truth = /** @type {{ allocatedBytes: number, reservedBytes: number }} */ (
      await workload.call('fill_cache', { seconds: 18 })
    );
    judge.keep({ truth });
    judge.figure(
      "PyTorch's pool",
      `${show(truth.reservedBytes, 'bytes')}, of which ${show(truth.allocatedBytes, 'bytes')} is live`,
    );
    const report = await finish();
    expectNoAlarm(judge, "the allocator's plateau raises no alarm", report);
    expectFinding(judge, 'it is explained as a cache', report, 'memory-cached');
  },
};

/** @type {Step} */
export const training = {
  name: 'training',
  limitSeconds: 60,
  async run(rig, judge) {
    const finish = await rig.record(await rig.monitor());
    const workload = await rig.workload();
    await workload.call('load_model');
    judge.keep({ truth: await workload.call('train', { seconds: 25 }) });
    expectNoAlarm(judge, 'a steady training loop raises no alarm', await finish());
  },
};
