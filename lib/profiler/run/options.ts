import type { Readable, Writable } from 'node:stream';
import * as v from 'valibot';
import { ANALYSIS_RULES, type AnalysisOptions } from '../../analysis/analysis.js';
import { EXPLAIN_OOM_RULES } from '../../analysis/detectors/out-of-memory/scanner.js';
import type { Finding, FindingCode } from '../../model/finding.js';
import { type GateFailure, type Gates } from '../../model/gates.js';
import type { ExplainOomOptions } from '../../model/oom.js';
import {
  aBoolean,
  aFunction,
  anObject,
  aString,
  either,
  integerBetween,
  oneOf,
  rule,
  type Rules,
} from '../../model/options.js';
import type { Report } from '../../model/report.js';
import { SAMPLING_RULES, type SamplingOptions } from '../../model/sampling.js';
import { OPEN_RULES, type OpenOptions } from '../open.js';

/** Where one of the job's standard streams goes. `'pipe'` collects output in the result; a number is a descriptor. */
export type RunStdio = 'inherit' | 'ignore' | 'pipe' | number;

/** The job, as `onSpawn` gets it. A stream is null unless its `stdio` is `'pipe'`. */
export interface RunningJob {
  pid: number;
  stdin: Writable | null;
  stdout: Readable | null;
  stderr: Readable | null;
  /** Signals the command's own process, and not what it has started. The default is SIGTERM. */
  kill(signal?: NodeJS.Signals): void;
}

/** Options of `run`. `pids` adds processes to the job, such as a server that the command talks to. */
export interface RunOptions<Code extends string = string>
  extends
    SamplingOptions,
    AnalysisOptions<Code>,
    Pick<OpenOptions, 'library' | 'devices'>,
    ExplainOomOptions {
  /** The job's working folder. Default: ours. */
  cwd?: string;
  /** The job's whole environment, to which `GPUSCOPE_EVENTS` and the agents' variables are added. Default: ours. */
  env?: Record<string, string | undefined>;
  /** For all three streams, or for each. Default `'inherit'`. The end of standard error is read, wherever it goes. */
  stdio?: RunStdio | readonly [RunStdio, RunStdio, RunStdio];
  /** Attaches agents to the job's Python processes, and to the command if it is Node. Default true. */
  agent?: boolean;
  /** Keeps every allocation's stack from the start, which also shows what the peak was made of. Default false. */
  allocations?: boolean;
  /** Also writes a recording to this file. */
  recordTo?: string;
  /** Lets `recordTo` replace a file. Default false. */
  overwrite?: boolean;
  /** Conditions that the run must meet. */
  gates?: Gates;
  /** Ends the job and all that it started, by SIGTERM and, 5 s later, SIGKILL. The report still comes. */
  signal?: AbortSignal;
  /** Ends it likewise after this long, with exit code 124. */
  timeoutMs?: number;
  /** How long the driver may take to start. Default 60 s. */
  driverTimeoutMs?: number;
  /** Called once the job has started. Output that it does not begin to read at once is only collected. */
  onSpawn?: (job: RunningJob) => unknown;
  /** Called as each finding opens, and again if it becomes more severe. One that is later withdrawn leaves the report. */
  onFinding?(finding: Finding<Code | FindingCode>): unknown;
}

/** What `run` gives. */
export interface RunResult<Own extends string = FindingCode> {
  /** The job's own, or 128 plus the number of the signal that killed it. 124 after `timeoutMs`. After a success, 1 if a gate failed. */
  exitCode: number;
  /** The signal that killed the job, if one did. One that has no name has its number, as in `SIG35`. */
  signal: NodeJS.Signals | `SIG${number}` | null;
  /** Whether `timeoutMs` ended it, and whether `signal` did. */
  timedOut: boolean;
  aborted: boolean;
  report: Report<Own>;
  /** Empty when every gate passed. */
  gateFailures: GateFailure[];
  /** The last 16 MiB of the job's output with `stdio: 'pipe'`; otherwise null. */
  stdout: string | null;
  stderr: string | null;
}

const aStdio = either(oneOf(['inherit', 'ignore', 'pipe']), integerBetween(0));

export const RUN_RULES: Rules<RunOptions> = {
  ...SAMPLING_RULES,
  ...ANALYSIS_RULES,
  ...EXPLAIN_OOM_RULES,
  library: OPEN_RULES.library,
  devices: OPEN_RULES.devices,
  timeoutMs: OPEN_RULES.timeoutMs,
  driverTimeoutMs: OPEN_RULES.timeoutMs,
  onSpawn: aFunction,
  onFinding: aFunction,
  cwd: aString,
  env: anObject,
  stdio: either(aStdio, rule('an array of three of those', v.pipe(v.array(aStdio.schema), v.length(3)))),
  agent: aBoolean,
  allocations: aBoolean,
  recordTo: aString,
  overwrite: aBoolean,
  // Which codes they may name depends on the detectors.
  gates: anObject,
};
