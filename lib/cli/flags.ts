// Flags that several commands share.
import { type Command, InvalidArgumentError, Option } from 'commander';
import { messageOf } from '../model/errors.js';
import {
  aString,
  checkValue,
  describedAs,
  integerBetween,
  numberBetween,
  type Rule,
} from '../model/options.js';
import { SAMPLING_RULES } from '../model/sampling.js';
import { parseDurationMs } from '../model/units.js';
import type { OpenOptions } from '../profiler/open.js';

/** Makes a flag's parser, whose complaints commander prints with the flag's name. */
export function parsedBy<Value>(parse: (text: string) => Value, rule?: Rule): (text: string) => Value {
  return (text) => {
    try {
      const value = parse(text);
      if (rule) checkValue('It', value, rule);
      return value;
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
}

/** Commander keeps only the last of a repeated flag. Instead, lists add up, and two different values are refused. */
export function keepRepeatedFlags(command: Command): void {
  for (const option of command.options.filter(({ required }) => required)) {
    const parse = option.parseArg?.bind(option) ?? parsedBy(String, aString);
    option.argParser((text, earlier: unknown) => {
      const value = parse(text, undefined) as unknown;
      if (command.getOptionValueSource(option.attributeName()) !== 'cli' || value === earlier) return value;
      if (Array.isArray(earlier) && Array.isArray(value)) return [earlier, value].flat() as unknown[];
      throw new InvalidArgumentError('The flag was already given another value. Give it once.');
    });
  }
}

export function commaList(text: string): string[] {
  return text.split(',').map((item) => item.trim());
}

export function wholeNumber(least: number, most?: number): (text: string) => number {
  return parsedBy((text) => (/^\d+$/.test(text) ? Number(text) : NaN), integerBetween(least, most));
}

function inMilliseconds(rule: Rule): Rule {
  return describedAs(`${rule.allowed} milliseconds`, rule);
}

export interface LiveFlags {
  devices?: OpenOptions['devices'];
}

export function devicesFlag(): Option {
  return new Option(
    '--devices <list>',
    "cards by index or UUID, or 'visible' for those in CUDA_VISIBLE_DEVICES",
  ).argParser((text) =>
    text === 'visible' ? text : commaList(text).map((item) => (/^\d+$/.test(item) ? Number(item) : item)),
  );
}

export function jsonFlag(): Option {
  return new Option('--json', 'print JSON, and nothing else, on standard output');
}

export function verboseFlag(): Option {
  return new Option('--verbose', 'print all evidence and advice, the tables and every note');
}

/** Its value is in milliseconds. */
export function intervalFlag(description = 'time between samples (default: 100ms)'): Option {
  return new Option('--interval <duration>', description).argParser(
    parsedBy(parseDurationMs, inMilliseconds(SAMPLING_RULES.intervalMs)),
  );
}

/** Its value is in milliseconds, and fits a timer. */
export function durationFlag(
  description = 'stop after this long (default: at Ctrl-C)',
  name = 'duration',
): Option {
  return new Option(`--${name} <duration>`, description).argParser(
    parsedBy(parseDurationMs, inMilliseconds(numberBetween(1, 2 ** 31 - 1))),
  );
}
