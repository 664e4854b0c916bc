import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const KEPT_CHARACTERS = 4000;

/**
 * @param {string} text
 * @returns {unknown}
 */
export function parseJson(text) {
  return JSON.parse(text);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {string} name */
export function pythonScript(name) {
  return fileURLToPath(new URL(`python/${name}`, import.meta.url));
}

/**
 * Runs a program to its end. One that cannot start has a null `exitCode`, and the reason in `stderr`.
 * @param {string[]} command
 * @param {number} [timeoutMs]
 * @returns {Promise<{ exitCode: number | null, stdout: string, stderr: string }>}
 */
export function runProgram([program = '', ...args], timeoutMs) {
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'], timeout: timeoutMs });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += String(text)));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += String(text)));
  return new Promise((resolve) => {
    child.on('error', (error) => resolve({ exitCode: null, stdout: '', stderr: error.message }));
    child.on('close', (exitCode) => resolve({ exitCode, ...output }));
  });
}

/** A Python script that answers calls in turn, through python/serve.py. */
export class PythonServer {
  #child;
  #replies;
  #ended;
  #stderr = '';

  /**
   * @param {string} python
   * @param {string} script
   * @param {NodeJS.ProcessEnv} [env] more variables
   * @param {string[]} [wrapper] a command that runs Python
   */
  constructor(python, script, env, wrapper = []) {
    const [program, ...args] = [...wrapper, python, pythonScript(script)];
    const child = (this.#child = spawn(program, args, { env: { ...process.env, ...env } }));
    child.stderr.on('data', (text) => (this.#stderr = (this.#stderr + String(text)).slice(-KEPT_CHARACTERS)));
    // A broken pipe means that it has died, which the call reports.
    child.stdin.on('error', () => undefined);
    this.#replies = marked(createInterface({ input: child.stdout })[Symbol.asyncIterator]());
    /** @type {Promise<string>} */
    const ended = new Promise((resolve) => {
      child.on('error', (error) =>
        resolve(`Cannot run ${python} (${error.message}). Name one with --python.`),
      );
      child.on('close', (code, signal) =>
        resolve(`${script} ended (${signal ?? code ?? ''}):\n${this.#stderr}`),
      );
    });
    this.#ended = ended;
  }

  /**
   * @param {string} name
   * @param {Record<string, unknown>} [args]
   * @returns {Promise<unknown>}
   */
  async call(name, args = {}) {
    this.#child.stdin.write(`${JSON.stringify([name, args])}\n`);
    const line = await Promise.race([this.#replies.next(), this.#ended]);
    if (typeof line === 'string' || line.done) throw new Error(await this.#ended);
    const { value, error } = /** @type {{ value?: unknown, error?: string }} */ (parseJson(line.value));
    if (error) throw new Error(error);
    return value;
  }

  /**
   * Keeps a workload that runs until the next request going for as long as `observe` takes.
   * @template Result
   * @param {string} name
   * @param {() => Promise<Result>} observe
   */
  async during(name, observe) {
    const [, result] = await Promise.all([
      this.call(name),
      observe().then(async (observed) => {
        await this.call('rest');
        return observed;
      }),
    ]);
    return result;
  }

  async close() {
    this.#child.stdin.end();
    await this.#ended;
  }
}

/** @param {AsyncIterable<string>} lines */
async function* marked(lines) {
  for await (const line of lines) if (line.startsWith('reply ')) yield line.slice('reply '.length);
}
