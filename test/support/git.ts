import { execFileSync } from 'node:child_process';

/** Makes the folder a repository. `commit` takes all that is there, and returns the SHA. */
export function gitIn(cwd) {
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], {
      cwd,
      encoding: 'utf8',
    }).trim();
  git('init', '-qb', 'main');
  const commit = () => {
    git('add', '-A');
    git('commit', '-qm', 'change', '--allow-empty');
    return git('rev-parse', 'HEAD');
  };
  return { git, commit };
}
