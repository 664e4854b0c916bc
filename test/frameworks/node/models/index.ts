import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { classifierModel } from './classifier.js';
import { encoderFiles } from './encoder.js';
import { llamaModel } from './llama.js';

/** Each model's path in the folder. */
export const MODELS = { llama: 'llama.gguf', classifier: 'classifier.onnx', encoder: 'encoder' };

/** Writes the tiny models that the jobs load. They are well formed, and have learnt nothing. */
export function writeModels(folder: string): void {
  const write = (path: string, content: Buffer | string) => {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  };
  write(MODELS.llama, llamaModel());
  write(MODELS.classifier, classifierModel());
  for (const [name, content] of Object.entries(encoderFiles())) write(join(MODELS.encoder, name), content);
}
