import sax from 'sax';
import type { TextReader } from './format.js';
import type { QueryFields } from './smi-query.js';

const ROOT = /<nvidia_smi_log>/;
const DOCUMENT_START = /<\?xml|<nvidia_smi_log>/;
/** nvidia-smi nests five deep. The parser's cost grows with the depth. */
const MOST_DEPTH = 32;
const LONGEST_TEXT = 4096;
/** So that the depth is checked often, even where a document is one line. */
const PIECE_LENGTH = 1024;

/** Reads `nvidia-smi -q -x`. A loop writes one document after another, and a damaged one is left at the damage. */
export class XmlReader implements TextReader {
  readonly #fields: QueryFields;
  #parser: sax.SAXParser | null = null;

  constructor(fields: QueryFields) {
    this.#fields = fields;
  }

  read(line: string): boolean {
    let isRead = /^\s*<(?:\?xml|!DOCTYPE)/.test(line);
    for (const part of line.split(/(?=<\?xml|<nvidia_smi_log>)/)) {
      if (DOCUMENT_START.test(part)) this.end();
      if (ROOT.test(part)) this.#parser = this.#start();
      for (let at = 0; at < part.length; at += PIECE_LENGTH)
        this.#parser?.write(part.slice(at, at + PIECE_LENGTH));
      isRead ||= this.#parser !== null || part.includes('</nvidia_smi_log>');
    }
    return isRead;
  }

  end(): void {
    this.#fields.endCard(false);
    this.#parser = null;
  }

  #start(): sax.SAXParser {
    const fields = this.#fields;
    const parser = sax.parser(true);
    const path: string[] = [];
    let text: string | null = null;
    // The parser goes on to the end of the piece that it was given.
    const isOver = (): boolean => this.#parser !== parser;
    parser.onerror = () => this.end();
    parser.ontext = (more) => {
      if (text !== null) text = (text + more).slice(0, LONGEST_TEXT);
    };
    parser.onopentag = ({ name, attributes }) => {
      if (path.push(name) > MOST_DEPTH) this.end();
      text = '';
      if (name === 'gpu' && !isOver())
        fields.beginCard(typeof attributes.id === 'string' ? attributes.id : '');
    };
    parser.onclosetag = (name) => {
      path.pop();
      if (isOver()) return;
      if (name === 'gpu') fields.endCard(true);
      else if (text !== null) fields.field(path.at(-1) ?? '', name, text.trim());
      text = null;
      if (path.length === 0) this.end();
    };
    return parser;
  }
}
