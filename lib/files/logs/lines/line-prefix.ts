import { splitText } from '../columns/cells.js';

const PREFIX =
  /^(?:[^|+#]{0,24}\d\d:\d\d:\d\d(?:[^|#]{0,19}?[^|#\s])??|\[?1\d{9}(?:\.\d{1,9})?\]?|0:) +(?=[|+][-=]{8}|\| |#|ID\b)/;
const MONITOR_HEADER = /^#\s*(?:gpu|Entity)\s/i;
const MONITOR_UNITS = /^#\s*Idx\s|^ID(?:\s\D*)?$/;

/** Takes off what `ts`, `docker logs -t` or `srun --label` puts before every line of a tool's output. */
export class LinePrefix {
  /** Until a table's border has come with a prefix, bars after a time may be someone's own separators. */
  #hasTable = false;

  /** In the header of dmon and its kin, the prefix's words become columns, since the rows keep theirs. */
  strip(text: string): string {
    const [prefix] = PREFIX.exec(text) ?? [];
    if (!prefix) return text;
    const rest = text.slice(prefix.length);
    if (MONITOR_HEADER.test(rest)) {
      const names = splitText(prefix, ' ').map((word) => (/\d:\d|^1\d{9}/.test(word) ? 'time' : '-'));
      return `${names.join(' ')} ${rest.slice(1)}`;
    }
    this.#hasTable ||= rest.startsWith('+');
    return MONITOR_UNITS.test(rest) || (this.#hasTable && /^[|+]/.test(rest)) ? rest : text;
  }
}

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
