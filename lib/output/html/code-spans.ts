// Summaries and advice are plain strings, ours or a user's detector's, so their code is known by its shape.

const NAME = String.raw`[A-Za-z_$][\w$]*`;
// Lengths are bounded wherever a match can fail late, which keeps the search linear.
const ARGUMENTS = String.raw`\((?!e?s\))(?:[^()]|\([^()]{0,100}\)){0,200}\)`;
const FIELD = String.raw`[a-z_]\w*(?:\.\w+)*`;
const INDEX = String.raw`\[[^\s[\]]{1,100}\]`;
/** Ends before the punctuation of the sentence. */
const VALUE = String.raw`(?:'[^']{0,100}'|"[^"]{0,100}"|[^\s;()]{0,300}[^\s;(),.:])`;
const FLAG = String.raw`--?[A-Za-z][\w-]*(?:=${VALUE})?`;
/** What may follow a flag, and is no word of the sentence. */
const SETTING = String.raw`(?:'[^']{1,200}'|"[^"]{1,200}"|\d+(?:\.\d+)?[A-Za-z]{0,3}|none|off|on(?! (?:the|an?|each|every|GPUs?)\b)|[a-z]+(?:\d|[._,]\w)\w*(?:[.,]\w+)*|[A-Z_]{3,}(?:,[A-Z_]+)*)(?![\w-])`;
const FLAGS = String.raw`(?: ${FLAG}(?: ${SETTING})?)`;
const PATH = String.raw`[^\s;,()'"]{0,1000}[\w*/\\]`;

/** Where several match at one place, the first wins. */
const SHAPES = [
  String.raw`gpuscope (?:snapshot|watch|record|run|fit|analyze|explain|compare|serve|doctor|demo)\b${FLAGS}*`,
  String.raw`(?:nvidia-(?:smi|bug-report\.sh)|compute-sanitizer)${FLAGS}*`,
  String.raw`(?:python3?|node)${FLAGS}+`,
  String.raw`dmesg(?: \| grep(?: -\w+)? \w+)?`,
  String.raw`${FLAG}(?: ${SETTING})?`,
  // A file and its line, and a path.
  String.raw`(?:[A-Z]:)?[\p{L}\w./\\@+~-]{1,1000}\.[a-z]{1,5}:\d+(?::\d+)?`,
  String.raw`(?:(?:~|\.{1,2})?/(?=[\w.])|[A-Z]:\\)${PATH}`,
  // A list of columns.
  String.raw`${FIELD}(?:,${FIELD})+`,
  // A string, an object, and an option with its value.
  String.raw`'[\w.:/-]{1,40}'(?!\w)`,
  String.raw`\{ ?${NAME}: [^{}]{1,100}\}`,
  String.raw`[a-z]\w*: (?:true|false|'[\w.-]{1,40}')(?!\w)`,
  String.raw`[a-z][a-z\d]*_\w+: \d+(?!\w)`,
  // Names that are joined, called, indexed or set. `isCode` sorts out those that are only words.
  String.raw`(?:await (?=\w+[.(]))?\.?${NAME}(?:\.${NAME}|${ARGUMENTS}|${INDEX})*(?:=${VALUE}|(?<=_\w{1,40}):\d+)?`,
];
const CANDIDATES = new RegExp(
  String.raw`\x60([^\x60]+)\x60|(?<![\p{L}\w./\\@+~$)-])(?:${SHAPES.join('|')})`,
  'gu',
);

/** Prose that is shaped like code. */
const WORDS =
  /^(?:e\.g|i\.e|(?:Node|TensorFlow|Transformers)\.js|llama\.cpp|macOS|vLLM|[id]GPUs?|cu[A-Z]+|[km][A-Z]h?)$/;
/** Products are written like classes, so a class is known by its last word. */
const CLASS = /^(?:[A-Z][a-z\d]+)+(?:Parallel|Loader|Session|Error|Exception|Strategy|Scaler|Config)$/;

function isCode(candidate: string): boolean {
  if (WORDS.test(candidate)) return false;
  return (
    /[^A-Za-z\d]|^[a-z]+[A-Z]|^(?:PYTHONPATH|dmesg|b?float(?:16|32))$/.test(candidate) ||
    CLASS.test(candidate)
  );
}

export interface TextSpan {
  text: string;
  isCode: boolean;
}

/** Splits a sentence into prose and code. Nothing is lost but the backticks around code. */
export function codeSpans(sentence: string): TextSpan[] {
  const spans: TextSpan[] = [];
  let end = 0;
  for (const { 0: candidate, 1: quoted, index } of sentence.matchAll(CANDIDATES)) {
    if (!isCode(candidate)) continue;
    const between = sentence.slice(end, index);
    const previous = spans.at(-1);
    // Two settings in a row are one command line.
    if (between === ' ' && previous?.text.includes('=') && /^\w+=/.test(candidate))
      previous.text += ` ${candidate}`;
    else spans.push({ text: between, isCode: false }, { text: quoted ?? candidate, isCode: true });
    end = index + candidate.length;
  }
  return [...spans, { text: sentence.slice(end), isCode: false }].filter(({ text }) => text !== '');
}
