/** A piece of code this long does not fit across a phone. */
export const LONGEST_PIECE = 32;

/** Splits code or a path where a line may break: at its punctuation, and in a very long name at its underscores. */
export function breakablePieces(code: string): string[] {
  return code
    .split(/(?<=[/\\=,(])(?=[^)/\\])|(?<=[\w)])(?=\.[A-Za-z_]\w{5})/)
    .flatMap((piece) => (piece.length > LONGEST_PIECE ? piece.split(/(?<=[^_]_)(?!_)/) : piece));
}
