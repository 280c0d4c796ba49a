/** A repository whose suite starts the fake engine, for tests that are about a workflow and not an engine. */

import { join } from 'node:path';
import { ROOT } from '../product.ts';
import { ENGINE, project } from '../suites.ts';
import { hostOnGitHub } from './repository.ts';

export const stepOf = (workflow) => workflow.jobs.start.steps[0];
export const example = (name) => join(ROOT, 'examples', name, 'workflow.yml');
export const SLOWER = { threshold: { 'e2e_ms.p50': '200%' } };

const launching = (ms) => `TOKEN_MS=${ms} exec ${ENGINE}`;

/** The workflow is played as it is written, but for its suite's path and what an event's `edit` changes. */
export async function fakeProject(workflow, more, usual) {
  const suite = { servers: { s: { command: 'sh serve.sh' } }, ...more };
  const made = project(suite, { 'serve.sh': launching(10), '.gitignore': 'events.jsonl' });
  const hosted = await hostOnGitHub(made.cwd, workflow, { suite: 'suite.yaml', ...usual });
  return { ...made, ...hosted, suite, slowTo: (ms) => made.write('serve.sh', launching(ms)) };
}
