// Refuses a log that several machines wrote, where nothing in a row says which one did.
import { GpuscopeError } from '../../../model/errors.js';
import { quote } from '../warnings.js';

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
