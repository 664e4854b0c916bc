const NUMERIC = /\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?/;
const FROM_DATE =
  /[\p{L}\ufffd]{3} [\p{L}\ufffd\d ]{5,12} \d\d:\d\d:\d\d(?: [AP]M)?(?: [A-Z]{3,5}| [+-]\d\d)?(?: \d{4}(?= |[:,\]]))?/u;
const PREFIXED = new RegExp(`^\\[?(${NUMERIC.source}|${FROM_DATE.source})\\]?(,|:| -)? +(\\S.*)$`, 'u');
const QUERY_HEADER = /^(?:[a-z_]+, )*[a-z_]+\.[a-z_.]+(?: \[|,|$)/;
const QUERY_ROW = /^\d[\d.]*(?: (?:%|W|MiB|MHz))?, |^\d[\d.]* (?:%|W|MiB|MHz)$/;

/**
 * `echo "$(date) $(nvidia-smi --query-gpu=...)"` glues a time to the first line of output. This makes it a
 * cell of its own before a row, or a line of its own before a header. Other lines stay as they are.
 */
export function separateStamp(text: string): string[] {
  const [, stamp = '', joint, rest = ''] = PREFIXED.exec(text) ?? [];
  if (QUERY_HEADER.test(rest)) return [stamp, rest];
  return joint !== ',' && QUERY_ROW.test(rest) ? [`${stamp}, ${rest}`] : [text];
}
