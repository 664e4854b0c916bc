import { GpuscopeError } from '../../model/errors.js';
import { quote } from './warnings.js';

export const LOG_COMMAND =
  'nvidia-smi --query-gpu=timestamp,index,memory.used,memory.total,utilization.gpu --format=csv -l 1 > gpu.csv';

/** Tools whose files look like a log that we read, and are not: how each is recognised, and why not. */
const UNREAD_TOOLS: [RegExp, string][] = [
  [
    /^"?(?:os\W{1,3}cpu\W{1,3}gpu\W{1,3}ram\W{1,3}kernel|fps\W{1,3}frametime\W{1,3}cpu_load)\b/i,
    'MangoHud, which does not state its units',
  ],
  [/^"?00\W.{0,40}Hardware monitoring log v/i, 'MSI Afterburner, which gpuscope does not read'],
  [
    /^"?timestamp\W.{0,100}\bduration\W{1,3}emissions\W/i,
    'CodeCarbon, which writes one row for a whole run, and no samples',
  ],
  [
    // eslint-disable-next-line no-control-regex -- A screen is known by the codes that move its cursor.
    /\x1b\[\?1049h|\x1b\[(?:\d*;?\d*H|2J).{0,40}Every \d|^Every \d.{0,200}\x1b\[[\d;]+[GHd]/,
    'watch or another full-screen program, which writes only the characters that changed on the screen',
  ],
];

/** Throws if a line, with its terminal codes, shows that the file is from one of those tools. */
export function refuseUnreadTool(line: string, lineNumber: number): void {
  const [, tool] = UNREAD_TOOLS.find(([sign]) => sign.test(line)) ?? [];
  if (tool)
    throw new GpuscopeError('BAD_INPUT', `Line ${lineNumber} is from ${tool}. Log with: ${LOG_COMMAND}`);
}

/** What pdsh, srun or docker compose puts before a line of nvidia-smi's CSV, table or dmon. */
const MACHINE_PREFIX =
  /^([\w.-]{1,64})(?::| +\|) +(?:\d{4}\/\d\d\/\d\d [\d:.]+, |\d[^:]{0,200}, \d+ (?:MiB|%)|\| NVIDIA-SMI |# ?(?:gpu|Date) )/;
/** What a loop over hosts echoes before each one's output. */
const MACHINE_LINE =
  /^\W{0,40}(?:(?:host(?:name)?|node|machine|server)[:= ]{1,3}([\w.-]{1,64})|([\w-]{0,30}(?:node|host|server|machine|dgx)[\w.-]{1,40}))\W{0,40}$/i;
/** A name that is no machine's, such as a step's number, does not come again. */
const LEAST_LINES_OF_A_MACHINE = 2;

export function refuseLabelledMachines(lines: string[]): void {
  const counts = new Map<string, number>();
  for (const [, given, name = given] of lines.map(
    (line) => MACHINE_PREFIX.exec(line) ?? MACHINE_LINE.exec(line) ?? [],
  ))
    if (name) counts.set(name, (counts.get(name) ?? 0) + 1);
  const [first, second] = [...counts].flatMap(([name, count]) =>
    count >= LEAST_LINES_OF_A_MACHINE && !/^gpu\d$/i.test(name) ? name : [],
  );
  if (first && second) throw severalMachines(`Lines are marked ${quote(first)} and ${quote(second)}`);
}

export function severalMachines(evidence: string, otherwise = ''): GpuscopeError {
  return new GpuscopeError(
    'BAD_INPUT',
    `${evidence}, as when several machines write to one log. Give each machine a file of its own, or log the uuid column.${otherwise}`,
  );
}
