// Scripts shorten a run of labelled values by saying a part once. This says it again for each value.

const VALUE = String.raw`[\d.]{1,20}(?: ?(?:[KMGT]i?B|[MG]\b|%))?`;
/** As in `GPU memory (allocated/reserved): 1 / 2 GB`. */
const NAMES_THEN_VALUES = new RegExp(
  String.raw`\b((?:[a-z]{1,12} ){0,3})\(?([a-z_]{2,20}(?: ?/ ?[a-z_]{2,20}){1,4})\)?(?: \(([KMG]i?B)\))? ?[:=] {0,9}(${VALUE}(?: ?/ ?${VALUE}){1,4})`,
  'gi',
);
/** As in Megatron's `memory (MB) | allocated: 1.5 | reserved: 2`. */
const UNIT_FIRST = /memory \(([KMG]i?B)\) ?[|:-]/i;
const BARE_SIZE = /\b(?:allocated|reserved|cached|used|free|total) ?[:=] ?[\d.]{1,20}(?= ?(?:[|,;]|$))/gi;
/** Names that follow their values with no punctuation, to the end of the line: `2GB allocated 3GB reserved`. */
const VALUES_THEN_NAMES =
  /(?:[\d.]{1,20} ?[KMGT]i?B (?:allocated|reserved|cached|used|free|total) ?){2,6}\.?$/i;
/** What would mislead, and is taken out. */
const UNTELLING = [
  // `[3 GB, 5 GB]` names no cards or moments.
  new RegExp(String.raw`\[${VALUE}(?:, ?${VALUE}){1,255}\]`, 'g'),
  /(?:cuda|gpu)[ _.](?:is[ _])?available(?:\(\))? ?[:=] ?(?:true|false)/gi,
  // What follows is a plan.
  /\b(?:can|could|will|would) (?:use|take|need)\b.*/gi,
  // A progress bar's share is no load.
  /\d{1,3}%\|[^|a-z]{0,300}\|/gi,
  // The other rows of torch.cuda.memory_summary() are parts and counts.
  /(?:\| {1,9}\d{1,9} \w{1,3} {1,9}){4}\|/g,
  // What `grep` leaves of `nvidia-smi -q` is one process's.
  /^Used GPU Memory {5,}:.*/g,
];
/** Frameworks that print the allocator's figures under names of their own. */
const FRAMEWORKS: [RegExp, string][] = [
  // DeepSpeed's see_memory_usage().
  [/\bMA (\S+ GB) +Max_MA \S+ GB +CA (\S+ GB) .*/, 'GPU allocated: $1, reserved: $2'],
  // YOLO's epoch and GPU_mem, before its losses.
  [/^\d+\/\d+ +([\d.]+G)(?: +(?:[\d.e-]+|nan)){4}.*/, 'GPU reserved: $1'],
  // The first column of torch.cuda.memory_summary().
  [/\| (Allocated|GPU reserved) memory +\| +(\d+ \w+) +\|.*/, '; $1: $2'],
];

function pairUp(
  text: string,
  start: string,
  nameList: string,
  unit: string | undefined,
  valueList: string,
): string {
  const names = nameList.split('/');
  const values = valueList.split('/').map((value) => value.trim());
  if (names.length !== values.length) return text;
  const lastUnit = unit ?? /[^\d.]*$/.exec(valueList)?.[0] ?? '';
  return values
    .map((value, at) => `${start}${names[at]?.trim() ?? ''}: ${value}${/\d$/.test(value) ? lastUnit : ''}`)
    .join(', ');
}

/** The line with a name before each value, and a unit after it. */
export function spelledOut(printed: string): string {
  const plain = FRAMEWORKS.reduce((text, [theirs, usual]) => text.replace(theirs, usual), printed);
  const line = UNTELLING.reduce((text, part) => text.replace(part, ';'), plain).replace(
    VALUES_THEN_NAMES,
    (pairs) => pairs.replace(/(?<=[a-z]) (?=\d)/gi, ', '),
  );
  const [, unit] = UNIT_FIRST.exec(line) ?? [];
  if (unit) return line.replace(BARE_SIZE, `$& ${unit}`);
  return /[a-z] ?\/ ?[a-z]/i.test(line) ? line.replace(NAMES_THEN_VALUES, pairUp) : line;
}
