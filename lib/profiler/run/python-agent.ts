import { delimiter } from 'node:path';
import { packageFile } from '../../model/package-files.js';

/** A PYTHONPATH on which each Python process finds the agent's `sitecustomize` first. That then runs the job's own. */
export function pythonPathWithAgent(pythonPath: string | undefined): string {
  const agent = packageFile('dist', 'python-agent.zip');
  // An empty entry would put the working folder on the path.
  return pythonPath ? `${agent}${delimiter}${pythonPath}` : agent;
}
