import type { OomCause } from '../../lib/index.js';

/** What is true of a job, known from how it was written. A field that is left out is not scored. */
export interface Truth {
  /** Whether live memory grows without bound. */
  leak: boolean;
  /** Nothing that the run shows can settle `leak`, so saying "undecided" is right too. */
  undecidable?: true;
  /** The variable or attribute that keeps the leaked memory. The line that allocates it is marked `LEAK` in the source. */
  holder?: string;
  /** Why the job runs out of memory. Left out for a job that ends well. */
  oomCause?: OomCause;
  /** The largest batch that fits, found by running the job at each size; 0 when none does. */
  largestBatchSize?: number;
  /** It ends by holding memory of which under a tenth is live, and a finding should say so. */
  holdsIdleCache?: true;
  /** Other alarms that the job deserves. Any alarm that the truth does not give is a false one. */
  alarms?: string[];
  /** Alarms that would be true, but that a report may leave out. */
  optionalAlarms?: string[];
}

/** The cards that a job needs. */
export interface Hardware {
  /** Default 1. */
  cards?: number;
  /** Of each card. Default 8 GiB. */
  memoryBytes?: number;
  /** What a stranger's process holds on the first card, from before the job starts. */
  neighbourBytes?: number;
}

/** A program on a real framework, written with no thought of gpuscope. */
export interface Job {
  /** Unique in the suite, such as `pytorch/small-leak` or `tfjs/leaking-route`. */
  name: string;
  /** The program's path, from test/frameworks. Python runs a `.py` file, and Node any other. */
  file: string;
  args?: string[];
  /** The interpreter's own arguments, such as `-m torch.distributed.run`. */
  launcher?: string[];
  env?: Record<string, string>;
  /** Given to the program as `--batch-size N`, and to gpuscope likewise. */
  batchSize?: number;
  /** `cuda` runs on the stand-in, or on a real card; `cpu` is a framework's CPU back end, which no card sees. */
  backend: 'cuda' | 'cpu';
  hardware?: Hardware;
  /** A Node program that runs inside `monitor.profile`, in place of under `gpuscope run`. */
  inProcess?: boolean;
  /** Left out of the short round that CI runs. */
  fullRoundOnly?: boolean;
  truth: Truth;
}

/** Jobs that share a folder, an installation and a list of known failures. */
export interface Family {
  /** Its folder in test/frameworks, which holds `known-failures.json`. */
  folder: string;
  jobs: Job[];
  install(): unknown;
}
