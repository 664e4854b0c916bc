import { createContext, Script } from 'node:vm';
import { GpuscopeError, messageOf } from '../../../model/errors.js';
import { printable } from '../../../model/printable.js';

/** For one batch of lines, which a sound pattern matches in a millisecond or so. */
const BATCH_LIMIT_MS = 2000;
/** Over the whole file, in CPU time: some hundred times what a sound pattern takes, which keeps the cost linear. */
const MOST_MS_PER_CHARACTER = 0.005;

function compile(pattern: string | RegExp): RegExp {
  // Python spells a named group (?P<name>...).
  const source = typeof pattern === 'string' ? pattern.replaceAll('(?P<', '(?<') : pattern.source;
  try {
    return new RegExp(source, `${typeof pattern === 'string' ? '' : pattern.flags.replace(/[dgy]/g, '')}dg`);
  } catch (cause) {
    throw new GpuscopeError(
      'BAD_OPTION',
      `${printable(messageOf(cause))}. Give the pattern as a JavaScript regular expression.`,
      { cause },
    );
  }
}

function cpuMs(): number {
  return process.cpuUsage().user / 1000;
}

/** A user's regular expression, which may backtrack for years. Only a script's time limit can stop one that does. */
export class TimedPattern {
  readonly groupNames: string[];
  readonly #expression: RegExp;
  readonly #script = new Script('work()');
  readonly #scope = createContext({ work: null as unknown });
  #leftMs = BATCH_LIMIT_MS;

  constructor(pattern: string | RegExp) {
    this.#expression = compile(pattern);
    // The empty alternative matches at once, and a match lists every group.
    const { source, flags } = this.#expression;
    this.groupNames = Object.keys(new RegExp(`|${source}`, flags).exec('')?.groups ?? {});
  }

  /** Each line's matches. */
  matchAll(lines: string[], firstLineNumber: number): RegExpExecArray[][] {
    let matches: RegExpExecArray[][] = [];
    this.#scope.work = () => {
      matches = lines.map((line) => [...line.matchAll(this.#expression)].filter(([text]) => text !== ''));
    };
    const startMs = cpuMs();
    try {
      this.#script.runInContext(this.#scope, { timeout: BATCH_LIMIT_MS });
    } catch (cause) {
      throw tooSlow(firstLineNumber, cause);
    }
    this.#leftMs +=
      lines.reduce((sum, line) => sum + line.length + 1, 0) * MOST_MS_PER_CHARACTER - (cpuMs() - startMs);
    if (this.#leftMs < 0) throw tooSlow(firstLineNumber);
    return matches;
  }
}

function tooSlow(lineNumber: number, cause?: unknown): GpuscopeError {
  return new GpuscopeError(
    'BAD_OPTION',
    `The pattern takes too long, from line ${lineNumber} on. Start it with fixed text, and avoid a repeat inside a repeat, such as (\\d+)+.`,
    { cause },
  );
}
