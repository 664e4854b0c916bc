import { StringDecoder } from 'node:string_decoder';
import { EXPLAIN_OOM_RULES, OomScanner } from '../analysis/detectors/out-of-memory/scanner.js';
import { openSource } from '../files/input/source.js';
import { TextInput } from '../files/input/text.js';
import type { ExplainOomOptions, OomExplanation } from '../model/oom.js';
import { checkOptions } from '../model/options.js';

/**
 * `explainOom` for a log of any size, in any encoding that `replay` reads. `-` is standard input.
 * Without an explanation, there may be a hint.
 */
export async function explainLog(
  path: string,
  options: ExplainOomOptions,
): Promise<{ explanation: OomExplanation | null; hint: string | null }> {
  checkOptions('explain', options, EXPLAIN_OOM_RULES);
  const source = await openSource(path);
  try {
    const scanner = new OomScanner();
    const text = new StringDecoder();
    for await (const piece of new TextInput(source).pieces()) {
      if (piece) scanner.push(text.write(piece));
    }
    scanner.push('\n');
    const explanation = scanner.explain(options);
    return { explanation, hint: explanation ? null : scanner.hint() };
  } finally {
    source.close();
  }
}
