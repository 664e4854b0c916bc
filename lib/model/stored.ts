// What the schemas of stored batches and reports share. Each message completes "It must be ...".
import * as v from 'valibot';
import type { Maybe } from './metrics.js';
import type { Note } from './note.js';
import { pathOf } from './options.js';

/** Reads a value out of parsed JSON. */
export type Schema<Value> = v.GenericSchema<unknown, Value>;

/** A schema for every field of a type, so that a new field cannot be dropped on reading. */
export type Fields<Shape> = { [Field in keyof Shape]-?: Schema<Shape[Field]> };

export const isMaybe = (value: unknown): boolean => value === null || Number.isFinite(value);

export const number = v.custom<number>(Number.isFinite, 'a number');
export const maybeNumber = v.custom<Maybe>(isMaybe, 'a number or null');
export const count = v.custom<number>(
  (value) => Number.isInteger(value) && Number(value) >= 0,
  'a whole number',
);
export const text = v.string('a string');
export const maybeText = v.nullable(v.string('a string or null'));
export const boolean = v.boolean('true or false');

export function choice<const Value extends string>(...choices: Value[]): Schema<Value> {
  return v.picklist(choices, `one of ${choices.join(', ')}`);
}

export function listOf<Value>(item: Schema<Value>): Schema<Value[]> {
  return v.array(item, 'an array');
}

/** Keeps just the named fields, so that a later release may add others without a new version. */
export function shape<Shape>(fields: Fields<Shape>): Schema<Shape> {
  const schema: Schema<unknown> = v.object(fields, ({ path }) => (path ? 'present' : 'an object'));
  return schema as Schema<Shape>;
}

export const notes = listOf(
  shape<Note>({
    code: text,
    message: text,
    devices: listOf(count),
    pids: listOf(count),
    advice: v.optional(listOf(text)),
  }),
);

/** The value, or the first thing that is wrong with it, such as `devices[0].name must be a string`. */
export function readStored<Value>(
  schema: Schema<Value>,
  stored: unknown,
): { value: Value } | { fault: string } {
  const { success, output, issues } = v.safeParse(schema, stored, { abortEarly: true });
  if (success) return { value: output };
  const [{ path = [], message }] = issues;
  return { fault: `${pathOf(path.map(({ key }) => key)).slice(1) || 'it'} must be ${message}` };
}
