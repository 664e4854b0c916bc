import type { Severity } from '../../model/finding.js';
import { aBoolean, checkOptions, integerBetween, type Rules } from '../../model/options.js';

/** How text is laid out. */
export interface TextOptions {
  /** Terminal columns, from 40. Default 80. */
  width?: number;
  /** Whether to use ANSI colours. Default false. */
  color?: boolean;
  /** Whether a report gives all of its evidence, advice, tables and notes. Default false: about one screen. */
  verbose?: boolean;
}

// An `import` would load everything that node:util loads lazily.
const { styleText } = process.getBuiltinModule('node:util');

export const LEAST_TEXT_WIDTH = 40;

const TEXT_RULES: Rules<TextOptions> = {
  width: integerBetween(LEAST_TEXT_WIDTH),
  color: aBoolean,
  verbose: aBoolean,
};

/** Colours text. Paint last: escape codes have no width, and `printable` would spell them out. */
export type Paint = (text: string) => string;

export type Palette = Record<'bold' | 'dim' | 'good' | Severity, Paint>;

export function palette(color: boolean): Palette {
  const paint =
    (...formats: Extract<Parameters<typeof styleText>[0], string>[]): Paint =>
    (text) =>
      // The caller has decided on colour, and the text may not be for standard output.
      color && text.trim() !== '' ? styleText(formats, text, { validateStream: false }) : text;
  return {
    bold: paint('bold'),
    dim: paint('dim'),
    good: paint('green'),
    info: paint('cyan'),
    warning: paint('bold', 'yellow'),
    critical: paint('bold', 'red'),
  };
}

export interface Style {
  width: number;
  paint: Palette;
}

/** Checks the options of `caller`, and fills in their defaults. */
export function styleOf(caller: string, options: TextOptions): Style {
  checkOptions(caller, options, TEXT_RULES);
  return { width: options.width ?? 80, paint: palette(options.color ?? false) };
}
