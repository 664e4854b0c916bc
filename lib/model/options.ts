import * as v from 'valibot';
import { GpuscopeError } from './errors.js';

/** What one option may be. `allowed` completes the sentence "It must be ...". */
export interface Rule {
  allowed: string;
  /** @internal Left out of the declarations, so that a user's compiler needs no valibot. */
  schema: v.GenericSchema;
}

/** One rule for each option of a type, so that a new option cannot go unchecked. */
export type Rules<Options> = Record<keyof Options, Rule>;

/** @internal A rule within the schema keeps its own wording. */
export function rule(allowed: string, schema: v.GenericSchema): Rule {
  return { allowed, schema: v.message(schema, allowed) };
}

export function satisfying(allowed: string, test: (value: unknown) => boolean): Rule {
  return { allowed, schema: v.custom(test, allowed) };
}

/** The same test, with one message for every way of failing it. */
export function describedAs(allowed: string, original: Rule): Rule {
  return satisfying(allowed, (value) => v.is(original.schema, value));
}

export function numberBetween(least: number, most = Infinity): Rule {
  return rule(
    most === Infinity ? `a number of at least ${least}` : `a number from ${least} to ${most}`,
    v.pipe(v.number(), v.finite(), v.minValue(least), v.maxValue(most)),
  );
}

export function integerBetween(least: number, most = Infinity): Rule {
  return rule(
    most === Infinity ? `a whole number of at least ${least}` : `a whole number from ${least} to ${most}`,
    v.pipe(v.number(), v.integer(), v.minValue(least), v.maxValue(most)),
  );
}

export function oneOf(choices: readonly string[]): Rule {
  return rule(`one of ${choices.join(', ')}`, v.picklist(choices));
}

export function arrayOf(item: Rule, { nonEmpty = false } = {}): Rule {
  return rule(
    `${nonEmpty ? 'a non-empty' : 'an'} array, each item ${item.allowed}`,
    v.pipe(v.array(item.schema), v.minLength(nonEmpty ? 1 : 0)),
  );
}

export function either(...rules: Rule[]): Rule {
  const union = v.union(rules.map(({ schema }) => schema));
  return satisfying(rules.map(({ allowed }) => allowed).join(', or '), (value) => v.is(union, value));
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export const aBoolean = rule('true or false', v.boolean());
export const aFunction = rule('a function', v.function());
export const anyString = rule('a string', v.string());
export const aString = rule('a non-empty string', v.pipe(v.string(), v.minLength(1)));
export const aFiniteNumber = satisfying('a finite number', Number.isFinite);
export const anObject = satisfying('an object', isObject);
export const aSignal = satisfying('an AbortSignal', (value) => value instanceof AbortSignal);
export const aPid = integerBetween(1, 2 ** 32 - 1);
export const pidList = arrayOf(aPid);

/** An object with these options and no others. Undefined means the default. */
export function optionsOf(rules: Record<string, Rule>, required: readonly string[] = []): Rule {
  const entries = Object.entries(rules).map(
    ([name, { schema }]) => [name, required.includes(name) ? schema : v.optional(schema)] as const,
  );
  const options = v.objectWithRest(
    Object.fromEntries(entries),
    // An unknown option fails here, with the known ones as its message.
    v.undefined(Object.keys(rules).join(', ')),
    ({ path }) => rules[String(path?.[0].key)]?.allowed ?? anObject.allowed,
  );
  return { allowed: anObject.allowed, schema: v.pipe(anObject.schema, options) };
}

function show(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 60));
  if (typeof value === 'function') return 'a function';
  if (Array.isArray(value)) {
    const items = value.slice(0, 16).map((item) => (Array.isArray(item) ? '[...]' : show(item)));
    return `[${items.join(', ')}]`;
  }
  return typeof value === 'object' && value !== null ? 'an object' : String(value);
}

/** Such as `.cards[0].name`. */
export function pathOf(keys: readonly unknown[]): string {
  return keys.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join('');
}

function describeIssue(name: string, { type, path, message, input }: v.GenericIssue): string {
  const keys = path?.map(({ key }) => key) ?? [];
  const depth = keys.findLastIndex((key) => typeof key === 'string');
  const [owner, option] = [name + pathOf(keys.slice(0, depth)), String(keys[depth])];
  if (type === 'undefined') {
    const meant = message.split(', ').find((known) => known.toLowerCase().startsWith(option.toLowerCase()));
    return `${owner} has no option ${show(option)}.${meant ? ` Did you mean ${meant}?` : ''} It takes: ${message}.`;
  }
  const subject = depth < 0 ? name : `Option ${option} of ${owner}`;
  const items = 'an array, each item '.repeat(keys.length - 1 - depth);
  return `${subject} must be ${items}${message}; got ${show(input)}.`;
}

/** Throws `BAD_OPTION` unless the value meets the rule. */
export function checkValue(name: string, value: unknown, expected: Rule): void {
  const { issues } = v.safeParse(expected.schema, value);
  if (!issues) return;
  // A misspelt option explains a missing one.
  const issue = issues.find(({ type }) => type === 'undefined') ?? issues[0];
  throw new GpuscopeError('BAD_OPTION', describeIssue(name, issue));
}

/** Building one costs more than checking with it, and a service may call `profile` on each request. */
const builtRules = new WeakMap<object, Rule>();

/** Throws `BAD_OPTION` for an unknown, invalid or missing option of `caller`. */
export function checkOptions(
  caller: string,
  options: unknown,
  rules: Record<string, Rule>,
  required?: readonly string[],
): void {
  checkValue(`The options of ${caller}`, options, anObject);
  const rule = (required ? undefined : builtRules.get(rules)) ?? optionsOf(rules, required);
  if (!required) builtRules.set(rules, rule);
  checkValue(caller, options, rule);
}

/** The options that `rules` covers, for handing on to the function that they belong to. */
export function pickOptions<Options extends object>(
  options: NoInfer<Options>,
  rules: Rules<Options>,
): Options {
  return Object.fromEntries(
    Object.entries(options).filter(([name]) => Object.hasOwn(rules, name)),
  ) as Options;
}
