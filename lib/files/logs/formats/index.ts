import type { LogFormat } from './format.js';
import { gpustat } from './gpustat.js';
import { smiQueryText } from './smi-query.js';
import { smiQueryXml } from './smi-xml.js';
import { wandbEvents } from './wandb.js';

/** The formats that one line gives away, and that have a file to themselves. */
export const FORMATS: readonly LogFormat[] = [smiQueryXml, smiQueryText, gpustat, wandbEvents];
