import { COUNTERS } from '../samples/row.js';
import { isReading, meaningOf, mentionsHost } from '../vocabulary/meaning.js';
import type { RowFormat } from './format.js';

/** Anyone's own table, unless it is a weather station's or a host's, which has a temperature or memory too. */
export const ownTable: RowFormat = {
  kind: 'rows',
  recognises: (names) =>
    names.some((name) => meaningOf(name)?.aboutGpu) ||
    COUNTERS.every((counter) => names.some((name) => meaningOf(name)?.role === counter)) ||
    (!mentionsHost(names) &&
      names.some((name) => /mem|util|mib|alloc.{0,40}[mg]b/i.test(name) && isReading(meaningOf(name)))),
};
