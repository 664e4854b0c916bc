import type { LogFormat } from './format.js';
import { gpustat } from './gpustat.js';
import { jsonRecords } from './json.js';
import { dcgmi, dmon, pmon } from './monitors.js';
import { ownTable } from './own-table.js';
import { smiCsv } from './smi-csv.js';
import { smiQueryText, smiQueryXml } from './smi-query.js';
import { smiTableRows } from './smi-table-rows.js';
import { smiTable } from './smi-table.js';
import { trainingLog } from './training-log.js';
import { wandb } from './wandb.js';
import { gpuZ, hwinfo } from './windows-sensors.js';

/** Every format that is read. Of those that fit a file, the first counts. */
export const FORMATS: readonly LogFormat[] = [
  smiTable,
  smiQueryXml,
  smiQueryText,
  gpustat,
  jsonRecords,
  trainingLog,
  smiTableRows,
  hwinfo,
  gpuZ,
  wandb,
  dcgmi,
  pmon,
  dmon,
  smiCsv,
  ownTable,
];

export const ROW_FORMATS = FORMATS.filter((format) => format.kind === 'rows');
