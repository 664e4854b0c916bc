// JavaScript cannot see a closure's variables or a private field. V8's inspector can, from inside the process and with no port.
import type { Session } from 'node:inspector';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

/** Where values pass between this code and the inspector, which names them only by id. */
const EXCHANGE_KEY = 'gpuscope.inspector';
const EXCHANGE = `globalThis.process[globalThis.Symbol.for('${EXCHANGE_KEY}')]`;

/** Names and their values. */
export type Variables = [string, unknown][];

interface Property {
  name: string;
  value?: { objectId?: string };
}

interface Exchange {
  value?: unknown;
  reached?: (closure: object, readers: Record<string, () => unknown>) => void;
}

export class Inspector {
  readonly #session: Session;
  readonly #exchange: Exchange = {};

  /** Throws where Node has no inspector, and where someone is debugging. */
  constructor() {
    const inspector = createRequire(process.execPath)('node:inspector') as typeof import('node:inspector');
    if (inspector.url() !== undefined) throw new Error('A debugger may be attached.');
    this.#session = new inspector.Session();
    this.#session.connect();
  }

  /** A function's captured variables, innermost first, and an object's private fields. */
  hiddenIn(owner: object): { variables: Variables; fields: Variables } {
    this.#exchange.value = owner;
    const { result } = this.#post('Runtime.evaluate', { expression: `${EXCHANGE}.value`, silent: true }) as {
      result: Property['value'];
    };
    const { internalProperties = [], privateProperties = [] } = this.#properties(result);
    const scopeList = internalProperties.find(({ name }) => name === '[[Scopes]]');
    const scopes = (scopeList ? this.#properties(scopeList.value).result : []).map(
      ({ value }) => this.#value(value) as { description: string; object: object } | undefined,
    );
    return {
      variables: scopes.flatMap((scope) =>
        scope && /^(Closure|Block|Module|Script|Local)/.test(scope.description)
          ? Object.entries(scope.object)
          : [],
      ),
      fields: privateProperties.map(({ name, value }) => [name, this.#value(value)]),
    };
  }

  /**
   * Calls back with the variables in scope when the job next runs a line. `names` are those to try besides the captured
   * ones. The breakpoint's condition does the reading and is always false: a pause could wait on another session for ever.
   */
  onLine(
    { file, line, column }: { file: string; line: number; column: number },
    names: string[],
    onVariables: (variables: Variables) => void,
  ): void {
    this.#exchange.reached = (closure, readers) => {
      this.#exchange.reached = () => undefined;
      const locals = Object.entries(readers).flatMap(([name, read]): Variables => {
        try {
          return [[name, read()]];
        } catch {
          return []; // It is not in scope there.
        }
      });
      onVariables([...locals, ...this.hiddenIn(closure).variables]);
    };
    const readers = names.map((name) => `${name}: () => ${name}`).join();
    this.#post('Debugger.enable', {});
    this.#post('Debugger.setBreakpointByUrl', {
      url: pathToFileURL(file).href,
      lineNumber: line - 1,
      columnNumber: column - 1,
      condition: `${EXCHANGE}.reached(() => {}, { ${readers} }), false`,
    });
  }

  /** Also takes the breakpoint off, and lets go of every object that it has seen. */
  close(): void {
    this.#session.disconnect();
    if (Reflect.get(process, Symbol.for(EXCHANGE_KEY)) === this.#exchange)
      Reflect.deleteProperty(process, Symbol.for(EXCHANGE_KEY));
    this.#exchange.value = undefined;
  }

  #properties(owner: Property['value']) {
    return this.#post('Runtime.getProperties', { objectId: owner?.objectId, ownProperties: true }) as {
      result: Property[];
      internalProperties?: Property[];
      privateProperties?: Property[];
    };
  }

  #value(remote: Property['value']): unknown {
    if (remote?.objectId === undefined) return undefined;
    const functionDeclaration = `function () { ${EXCHANGE}.value = this; }`;
    this.#post('Runtime.callFunctionOn', { objectId: remote.objectId, functionDeclaration, silent: true });
    return this.#exchange.value;
  }

  /** A session in the same thread answers before `post` returns. */
  #post(method: string, parameters: object): unknown {
    Object.defineProperty(process, Symbol.for(EXCHANGE_KEY), { value: this.#exchange, configurable: true });
    const answers: unknown[] = [];
    this.#session.post(method, parameters, (error, answer) => answers.push(error ?? answer));
    const [answer = new Error(`${method} gave no answer.`)] = answers;
    if (answer instanceof Error) throw answer;
    return answer;
  }
}
