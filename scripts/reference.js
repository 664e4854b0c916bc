// Generates the API reference, which a release carries in docs/api/.
import { Application } from 'typedoc';
import { ENTRY_POINTS } from './entry-points.js';

const application = await Application.bootstrapWithPlugins({
  options: 'typedoc.json',
  entryPoints: Object.values(ENTRY_POINTS).map((source) => `lib/${source}`),
  out: 'docs/api',
});
const project = await application.convert();
if (!project) throw new Error('TypeDoc could not read the source.');
// TypeDoc names a module after its file; users know it by what they import.
for (const module of project.children ?? []) {
  const [name] =
    Object.entries(ENTRY_POINTS).find(([, source]) => source === `${module.name}/index.ts`) ?? [];
  module.name = name ?? 'gpuscope';
}
await application.generateOutputs(project);
