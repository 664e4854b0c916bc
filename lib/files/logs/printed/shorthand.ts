// Scripts shorten a run of labelled values by saying a part once. This says it again for each value.

const VALUE = String.raw`[\d.]{1,20}(?: ?(?:[KMGT]i?B|[MG]\b|%))?`;
/** As in `GPU memory (allocated/reserved): 1 / 2 GB`. */
const NAMES_THEN_VALUES = new RegExp(
  String.raw`\b((?:[a-z]{1,12} ){0,3})\(?([a-z_]{2,20}(?: ?/ ?[a-z_]{2,20}){1,4})\)? ?[:=] {0,9}(${VALUE}(?: ?/ ?${VALUE}){1,4})`,
  'gi',
);
/** As in Megatron's `memory (MB) | allocated: 1.5 | reserved: 2`. */
const UNIT_FIRST = /memory \(([KMG]i?B)\) ?[|:-]/i;
const BARE_SIZE = /\b(?:allocated|reserved|cached|used|free|total) ?[:=] ?[\d.]{1,20}(?= ?(?:[|,;]|$))/gi;
/** Names that follow their values with no punctuation, to the end of the line: `2GB allocated 3GB reserved`. */
const VALUES_THEN_NAMES =
  /(?:[\d.]{1,20} ?[KMGT]i?B (?:allocated|reserved|cached|used|free|total) ?){2,6}\.?$/i;
/** What would mislead: `[3 GB, 5 GB]` names no cards or moments, and `cuda available: True` says nothing of what follows. */
const UNTELLING = new RegExp(
  String.raw`\[${VALUE}(?:, ?${VALUE}){1,255}\]|(?:cuda|gpu)[ _.](?:is[ _])?available(?:\(\))? ?[:=] ?(?:true|false)`,
  'gi',
);

function pairUp(text: string, start: string, nameList: string, valueList: string): string {
  const names = nameList.split('/');
  const values = valueList.split('/').map((value) => value.trim());
  if (names.length !== values.length) return text;
  const [lastUnit = ''] = /[^\d.]*$/.exec(valueList) ?? [];
  return values
    .map((value, at) => `${start}${names[at]?.trim() ?? ''}: ${value}${/\d$/.test(value) ? lastUnit : ''}`)
    .join(', ');
}

/** The line with a name before each value, and a unit after it. */
export function spelledOut(printed: string): string {
  const line = printed
    .replace(UNTELLING, ';')
    .replace(VALUES_THEN_NAMES, (pairs) => pairs.replace(/(?<=[a-z]) (?=\d)/gi, ', '));
  const [, unit] = UNIT_FIRST.exec(line) ?? [];
  if (unit) return line.replace(BARE_SIZE, `$& ${unit}`);
  return /[a-z] ?\/ ?[a-z]/i.test(line) ? line.replace(NAMES_THEN_VALUES, pairUp) : line;
}
