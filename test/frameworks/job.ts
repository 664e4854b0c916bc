import type { OomCause } from '../../lib/index.js';

/** What is true of a job, known from how it was written. A field that is left out is not scored. */
export interface Truth {
  /** Whether live memory grows without bound. */
  leak: boolean;
  /** The variable or attribute that keeps the leaked memory. The line that allocates it is marked `LEAK` in the source. */
  holder?: string;
  /** Why the job runs out of memory. Left out for a job that ends well. */
  oomCause?: OomCause;
  /** The largest batch that fits, found by running the job at each size; 0 when none does. */
  largestBatchSize?: number;
  /** Other alarms that the job deserves. Any alarm that the truth does not give is a false one. */
  alarms?: string[];
}

/** A program on a real framework, written with no thought of gpuscope. */
export interface Job {
  /** Unique in the suite, such as `pytorch/small-leak` or `tfjs/leaking-route`. */
  name: string;
  /** The program's path. */
  file: string;
  args?: string[];
  /** `cuda` runs on the stand-in, or on a real card; `cpu` is a framework's CPU back end, which no card sees. */
  backend: 'cuda' | 'cpu';
  truth: Truth;
}
