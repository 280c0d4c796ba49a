import { expect } from 'vitest';
import { gitIn } from './git.ts';
import { scratch } from './product.ts';
import { project } from './suites.ts';

/** A project whose files are committed on main, with a build cache of its own. */
export function committed(written, files = {}) {
  const ignored = 'results\nevents.jsonl\nbuild\nmodels\n.venv\n';
  const suite = project(written, { '.gitignore': ignored, ...files });
  const repository = gitIn(suite.cwd);
  const base = repository.commit();
  const cache = scratch();
  const within = (options = {}) => ({
    ...options,
    env: { TOKENDYNO_BUILDS: cache, ...options.env },
  });
  return {
    ...suite,
    ...repository,
    base,
    cache,
    within,
    at: (server) => `${server}@${base.slice(0, 7)}`,
    against: (flags = [], options = {}) =>
      suite.run(['--against', 'main', ...flags], within(options)),
    plan: (flags = [], options = {}) =>
      suite.ask('plan', ['--against', 'main', ...flags], within(options)),
  };
}

export async function expectRefusal(pending, message) {
  const { code, stderr } = await pending;
  expect(stderr.replace(/\s+/g, ' ')).toMatch(message);
  expect(code).toBe(2);
}
