// Runs a program of node-llama-cpp's inside monitor.profile, as a harness does.
//   node profile.js GPUSCOPE_INDEX REPORT RECORDING PROGRAM [ARGS...]
import { writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';

// The program is left with the arguments that it would have had alone.
const [, library, reportFile, recordTo] = process.argv.splice(1, 4);
const { open } = await import(pathToFileURL(library).href);

const monitor = await open({ devices: 'visible' });
try {
  monitor.track(await import('node-llama-cpp'));
  await monitor.profile(() => import(pathToFileURL(process.argv[1]).href), {
    recordTo,
    overwrite: true,
    onReport: (report) => writeFileSync(reportFile, JSON.stringify(report)),
  });
} finally {
  await monitor.close();
}
