/** A program's base name, without its folder or its arguments, which may hold secrets. */
export function programName(command: string): string | null {
  // Windows paths have blanks in them, but end in a known way.
  const [, executable] = /^(?!\/)((?:(?!\s[-/]).){1,500}?\.exe)(?:\s|$)/i.exec(command) ?? [];
  const path = executable ?? command.split(/\s/, 1)[0] ?? '';
  // nvidia-smi keeps the end of a long command. Unless that is a bare path, it is part of the arguments.
  const isPath = path === command && /[/\\]/.test(path) && !/[=,:@?]/.test(path);
  if (command.startsWith('...') && executable === undefined && !isPath) return null;
  const name = path.slice(Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\')) + 1);
  return name === '' ? null : name.slice(0, 255);
}
